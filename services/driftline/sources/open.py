"""From what a user types as SOURCE to a Source."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from driftline.config.base import Validated, validated
from driftline.errors import ConfigError, InputError, suggestion
from driftline.sources.formats.detect import choose_reader, named_reader
from driftline.sources.generators import GENERATORS
from driftline.sources.io.downloads import download, is_url
from driftline.sources.io.origins import File, Origin
from driftline.sources.io.pipes import PipeStoppedError, pipe_at
from driftline.sources.mixing import Mixture, Transition
from driftline.sources.source import Source, SourceChunk

_TRANSITION = r"\+(drift(?::[^+]*)?)\+"
# The last transition splits the spec, so that a chain reads from left to right.
_MIXTURE = re.compile(f"(.+){_TRANSITION}(.+)")
_MAX_TRANSITIONS = 50


def open_source(
    spec: str,
    *,
    rows: int | None = None,
    text_columns: Collection[str] = (),
    follow_until: Event | None = None,
) -> Source:
    """Open a file, a URL, `-`, a generator such as `agrawal:seed=3`, or `A+drift:at=5000+B`.

    `rows` ends the source early. `text_columns` are nominal whatever they look like, and keep
    their spelling: `007` stays apart from `7`. With `follow_until`, a pipe gives its rows as they
    come, until that event is set; otherwise it gives the same blocks as a file.
    """
    if rows is not None and rows < 1:
        raise ConfigError(f"rows must be at least 1, not {rows}.")
    if parts := _MIXTURE.fullmatch(spec):
        if spec.count("+drift") > _MAX_TRANSITIONS:
            raise ConfigError(f"A source may chain at most {_MAX_TRANSITIONS} drifts.")
        transition = settings_from_spec(Transition, parts[2])
        first, second = (open_source(part, text_columns=text_columns) for part in parts.group(1, 3))
        mixture = Mixture(first, transition, second)
        return Source(
            f"{first.name}+{parts[2]}+{second.name}",
            mixture.chunks,
            rows=rows,
            endless=mixture.endless,
            drifts=mixture.drifts,
            paths=[*first.paths, *second.paths],
        )
    if kind := GENERATORS.get(spec.partition(":")[0]):
        generator = settings_from_spec(kind, spec)
        chunks = partial(generator.chunks, rows, text_columns)
        return Source(spec, chunks, rows=rows, endless=True, drifts=generator.drifts)
    origin = _origin(spec, rows, follow_until)

    def read() -> Iterator[SourceChunk]:
        with suppress(PipeStoppedError):
            yield from choose_reader(origin)(origin, rows, text_columns)

    return Source(origin.name, read, rows=rows, paths=origin.paths)


def allow_rereading(spec: str) -> None:
    """Keep any pipe in `spec` on disk. Call before opening a source that is read twice."""
    for part in re.split(_TRANSITION, spec)[::2]:
        if not is_url(part) and (pipe := pipe_at(part)):
            pipe.whole = True


def _origin(spec: str, rows: int | None, follow_until: Event | None) -> Origin:
    if is_url(spec):
        return download(spec, lazily=rows is not None)
    if pipe := pipe_at(spec):
        if follow_until:
            pipe.follow(follow_until)
        return pipe
    if not named_reader(spec) and not Path(spec).exists():
        raise InputError(
            f"{spec} is neither a generator ({', '.join(GENERATORS)}) nor a file that exists."
        )
    return File(Path(spec))


def settings_from_spec(kind: type[Validated], spec: str) -> Validated:
    name, _, listed = spec.partition(":")
    options = {}
    for option in filter(str.strip, listed.split(",")):
        key, equals, value = map(str.strip, option.partition("="))
        if key.lower() not in kind.model_fields:
            raise ConfigError(f"{name} has no option {key!r}. {suggestion(key, kind.model_fields)}")
        if not equals:
            raise ConfigError(f"{name}: write the option as {key}=VALUE.")
        options[key] = value
    return validated(kind, options, name)
