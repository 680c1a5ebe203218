"""The manual's pages, their code blocks, and the commands in those."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *DOCS, ROOT / "CHANGELOG.md"]
PAGES += [ROOT / folder / "README.md" for folder in ("helm/driftline", "benchmarks/results")]
FENCED = re.compile(r"^ *(```|~~~)(.*?)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def file(self) -> str | None:
        """The one that a first line such as `# lending.yaml` names."""
        named = re.match(r"# (\S+\.(?:py|yaml))\n", self.text)
        return named and named[1]

    @property
    def commands(self) -> list[str]:
        """Each on one line, without its comment."""
        commands, pending = [], ""
        for line in self.text.replace("\\\n", "").splitlines():
            pending += re.sub(r"(^|\s)# .*", "", line) + " "
            if pending.count("'") % 2 == 0:
                commands.append(" ".join(pending.split()))
                pending = ""
        return list(filter(None, commands))


def name_of(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


def text_of(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def prose_of(page: Path) -> str:
    return FENCED.sub("", text_of(page))


def blocks_of(page: Path) -> list[Block]:
    return [Block(language, text) for _, language, text in FENCED.findall(text_of(page))]


def commands_of(page: Path) -> list[str]:
    return [each for block in blocks_of(page) if block.language == "sh" for each in block.commands]


def driftline_arguments(command: str) -> list[str] | None:
    """What driftline is given, also where a pipe or a container stands before it."""
    call = re.search(
        r"(?:^|\| |-- |exec \S+ )driftline ([^>|]*)|docker run .*\$IMAGE:\S+ (.*)", command
    )
    return call and shlex.split(call[1] or call[2])
