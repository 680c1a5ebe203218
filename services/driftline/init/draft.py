"""A config in the making: settings, the comments that go with them, and notes for the user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from driftline.autoconfig.columns import InferredFeature, Unusable
from driftline.autoconfig.entities import find_entities, find_time, numbers_to_follow
from driftline.autoconfig.leaks import find_leaks, repeated_ids_warning
from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.autoconfig.schema import InferredSchema, holds_only_baskets, listed
from driftline.autoconfig.surprises import CHANGE_RECORDS
from driftline.autoconfig.target import ChosenTarget, default_account
from driftline.broker.settings import ClientSettings, without_secrets
from driftline.config.base import KeyPath, validated
from driftline.consumer.config import ServiceConfig
from driftline.evaluation.setup import learner_options
from driftline.learners.registry import LearnerOptions
from driftline.records.categories import category_text, opposite_of
from driftline.records.schema import Target
from driftline.serdes.settings import ProtobufConfig

_BEST_LEARNER = "ensemble"
_USUAL_WAIT = "7d"
_LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class InitOptions:
    """The options of `driftline init`."""

    kafka: ClientSettings
    registry: ClientSettings
    columns: ColumnChoices
    learner_kind: str | None = None
    assignments: Sequence[str] = ()
    rows: int | None = None
    name: str | None = None
    topic: str | None = None
    id: str | None = None
    labels_topic: str | None = None
    labels_id: str | None = None
    label_value: str | None = None
    # For the sections `input` and `labels`.
    protobuf: dict[str, ProtobufConfig] = field(default_factory=dict)

    @property
    def learner(self) -> LearnerOptions:
        # A bare --set is for the default learner's options.
        best = None if self.assignments else _BEST_LEARNER
        return learner_options(None, self.learner_kind or best, self.assignments)

    def fitted_to(self, sample: TableSample) -> "InitOptions":
        """These options, with armga as the learner if the sample is baskets with no target."""
        decided = self.learner_kind or self.columns.target or self.labels_topic
        if decided or not holds_only_baskets(sample, self.columns):
            return self
        return replace(self, learner_kind="armga")


@dataclass(slots=True)
class Draft:
    """A config's settings, with comments and notes for the user."""

    heading: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    comments: dict[KeyPath, str] = field(default_factory=dict)
    left_out: dict[str, Unusable] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def put(self, section: str, key: str, value: object, comment: str = "") -> None:
        self.settings.setdefault(section, {})[key] = value
        if comment:
            self.comments[section, key] = comment

    def warn(self, warning: str) -> None:
        self.notes.append(f"Warning: {warning}")

    def add_reported_class(self, value: str, wait: str | None) -> None:
        default = opposite_of(category_text(value)) or f"not {value}"
        self.put("labels", "value", value, "what each record means")
        self.put("labels", "default", default, "what silence means")
        basis = "99% of the sampled labels came within this" if wait else "a guess"
        self.put("labels", "wait", wait or _USUAL_WAIT, basis)
        self.warn(
            f"Each record of {self.settings['labels']['topic']} is taken to mean {value!r}, and "
            f"{wait or _USUAL_WAIT} of silence to mean {default!r}. Nothing is learned sooner, so "
            "check labels.wait. If each record holds its label, name the field with --target."
        )

    def complete(self, inference: InferredSchema, options: InitOptions) -> ServiceConfig:
        """Add all but `input` and `labels`, and check the whole as `serve` will."""
        target = inference.schema.target
        topic = self.settings["input"]["topic"]
        # Never the topic's own name, which one of the user's consumer groups may well have.
        subject = safe_name(target.name) if target else "associations"
        self.settings["name"] = options.name or f"{topic[:_LONGEST_NAME]}-{subject}"
        self.comments["name",] = "the consumer group, and the prefix of the model's topics"
        self._add_client("kafka", options.kafka, "")
        self._add_client("schema_registry", options.registry, "REGISTRY_")
        if target and inference.target:
            self._add_target(target, inference.target, inference.task_why)
        for name, reading in inference.readings.items():
            if isinstance(reading, InferredFeature):
                self.put("features", name, reading.type, reading.remark)
        own_id = self.settings["input"].get("id")
        self.left_out |= {name: why for name, why in inference.left_out.items() if name != own_id}
        if target:
            self._add_history(inference, options.columns)
        if inference.sample.updates is not None:
            self.notes.append(CHANGE_RECORDS)
        if named := {n: why for n, why in self.left_out.items() if why is not Unusable.ENVELOPE}:
            self.notes.append(f"Left out: {listed(named)}.")
        changed = options.learner.model_dump(mode="json", exclude_defaults=True)
        self.settings["learner"] = {"kind": options.learner.kind, **changed}
        return validated(ServiceConfig, self.settings, "The config would not be valid")

    def mark_leaks(self, inference: InferredSchema) -> None:
        if inference.target is None:
            return
        if warning := repeated_ids_warning(inference.sample, inference.target.name):
            self.warn(warning)
        for leak in find_leaks(inference.sample, inference.schema.with_target()):
            self.warn(leak.warning(inference.target.name))
            for name in leak.features:
                self.comments["features", name] = "WARNING: gives the target away. Known in time?"

    def _add_history(self, inference: InferredSchema, choices: ColumnChoices) -> None:
        sample = inference.sample
        time = sample.spelling(choices.time) if choices.time else find_time(inference)
        entities = list(map(sample.spelling, choices.entities))
        # A topic's records have Kafka's timestamps, if no others.
        if not entities and (time or sample.from_topic):
            decided = map(sample.spelling, [*choices.nominal, *choices.numeric])
            entities = find_entities(inference, [self.settings["input"].get("id"), *decided])
        if time:
            self.put("input", "time", time, "when each event happened")
            self.settings["history"] = {}
            self.notes.append(f"Event time is {time!r}. --time names another field.")
        if entities:
            followed = numbers_to_follow(inference, entities)
            for name in entities:
                self.put("features", name, "entity", "its counts, means and label rates are kept")
                self.left_out.pop(name, None)
            self.put("history", "of", followed, "the numbers whose mean each entity follows")
            following = f", following {', '.join(map(repr, followed))}" * bool(followed)
            self.notes.append(
                f"Entities: {', '.join(map(repr, entities))}{following}. --entity names others, "
                "and --nominal keeps a field as a plain category."
            )

    def _add_client(self, section: str, settings: ClientSettings, prefix: str) -> None:
        for key, value in without_secrets(settings, prefix).items():
            self.put(section, key, value)
            if value != settings[key]:
                self.notes.append(f"{section}.{key} is not printed: `serve` reads {value}.")

    def _add_target(self, target: Target, chosen: ChosenTarget, task_why: str) -> None:
        self.put("target", "name", target.name, f"{'a guess: ' * chosen.guessed}{chosen.why}")
        self.put("target", "task", target.task, task_why)
        if target.classes:
            self.put("target", "classes", list(target.classes))
        if target.default is not None:
            self.put("target", "default", target.default, "the label of a record that lacks it")
            self.notes.append(
                f"{default_account(target)} If those have no label yet, remove target.default."
            )
        if chosen.why:
            say = self.warn if chosen.guessed else self.notes.append
            say(chosen.account())
        if task_why:
            task = f"The task is {target.task}, because {task_why}"
            self.notes.append(f"{task}. --task changes it.")


def safe_name(text: str) -> str:
    """The text, made fit for a topic's name."""
    return "_".join(re.findall(r"[A-Za-z0-9-]+", text))[: _LONGEST_NAME // 2] or "model"
