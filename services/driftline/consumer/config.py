"""The service's config file. Importing this loads neither Kafka nor any kernel."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, ValidationError, field_validator, model_validator

from driftline.broker.settings import DEFAULT_BROKERS, MAX_TOPIC_LENGTH, TOPIC_NAME, Setting
from driftline.broker.validation import checked
from driftline.config.base import Settings
from driftline.config.history import HistoryOptions
from driftline.config.loader import read_config
from driftline.decoding.keys import KeyFormat
from driftline.errors import ConfigError, MistakeAt
from driftline.history.features import learner_schema
from driftline.http.options import HttpConfig
from driftline.learners.options import OgaOptions
from driftline.learners.registry import LearnerOptions
from driftline.pipeline.join.options import LabelFeed, LabelOptions
from driftline.pipeline.spec import ModelSpec, PipelineSpec
from driftline.records.categories import spelled_as_label
from driftline.records.schema import MAX_FEATURES, FeatureType, Schema
from driftline.serdes.settings import ProtobufConfig, checked_for_registry

MAX_SHARDS = 1024

OwnTopic = Literal["predictions", "rules", "drift", "rejected", "log", "state"]
OWN_TOPICS: tuple[OwnTopic, ...] = get_args(OwnTopic)
SourceTopic = Annotated[
    str, Field(pattern=TOPIC_NAME, max_length=MAX_TOPIC_LENGTH, description="Read, never written.")
]


class InputConfig(Settings):
    """Where events come from: one JSON object, Avro record or Protobuf message each."""

    topic: SourceTopic
    id: str | None = Field(
        default=None,
        min_length=1,
        description="The field that identifies an event, or `$key` for the record's key. Without "
        "it, ids are `partition-offset`; with it, a record that has none is rejected.",
    )
    time: str | None = Field(
        default=None,
        min_length=1,
        description="The field that says when an event happened, read like a `timestamp` feature. "
        "By default, the record's Kafka timestamp.",
    )
    key_format: KeyFormat = Field(
        default="auto",
        description="How `$key` is read: as UTF-8 `text`, as a big-endian `integer` of 4 or 8 "
        "bytes, or as `binary`, in hexadecimal. `auto` takes the first that fits each key. "
        "`registry` is Confluent's wire format.",
    )
    protobuf: ProtobufConfig | None = None
    start: Literal["earliest", "latest"] = Field(
        default="earliest",
        description="Where to begin in a topic that this model has not read, the labels topic too.",
    )
    wrong_format: Literal["stop", "reject"] = Field(
        default="stop",
        description="What to do at ten events or labels in a row that are in a known wire "
        "format and cannot be read, as with a wrong registry or none. Fewer are always rejected.",
    )


class LabelsConfig(LabelFeed):
    """Where labels come from, when they come after their events."""

    topic: SourceTopic
    id: str | None = Field(
        default=None,
        min_length=1,
        description="The field that holds the event's id, or `$key` for the record's key. By "
        "default, the same as `input.id`.",
    )
    key_format: KeyFormat | None = Field(
        default=None, description="By default, the same as `input.key_format`."
    )
    protobuf: ProtobufConfig | None = None


class ChallengerConfig(Settings):
    """A second model, which is scored on the same labels and publishes no predictions."""

    learner: LearnerOptions | None = Field(default=None, description="By default, the model's.")
    features: dict[str, FeatureType] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_FEATURES,
        description="All the features that it reads. By default, the model's.",
    )
    history: HistoryOptions | None = Field(default=None, description="By default, the model's.")


class MetricsConfig(Settings):
    """Where /metrics, /healthz and /readyz are served."""

    host: str = Field(default="127.0.0.1", min_length=1, description="Use 0.0.0.0 in a container.")
    port: int = Field(
        default=9464,
        ge=0,
        le=65535,
        description="0 takes a free port, which the first log line gives.",
    )


class ServiceConfig(Schema):
    """One model on one topic."""

    name: str = Field(
        pattern=TOPIC_NAME,
        max_length=200,
        description="The model's consumer group, and the prefix of its topics.",
    )
    kafka: dict[str, Setting] = Field(
        default={"bootstrap.servers": DEFAULT_BROKERS},
        repr=False,
        description="Any librdkafka settings. `${NAME}` is read from the environment, and "
        "`${file:PATH}` from a file. The service overrides those that its guarantees rest on: "
        "`group.id`, `transactional.id`, `isolation.level`, `auto.offset.reset`, automatic "
        "commits, idempotence, the assignment strategy, end-of-partition notices, delivery reports "
        "and the size of the producer's queue.",
    )
    schema_registry: dict[str, Setting] | None = Field(
        default=None,
        repr=False,
        description="For Avro, Protobuf and JSON Schema in Confluent's wire format: `url`, and any "
        "other settings of confluent-kafka's registry client, such as `basic.auth.user.info`. "
        "`${NAME}` and `${file:PATH}` work as under `kafka`.",
    )
    input: InputConfig
    labels: LabelsConfig | None = None
    learner: LearnerOptions = Field(
        default_factory=OgaOptions, description="The learner and its options. Default: `oga`."
    )
    challenger: ChallengerConfig | None = None
    shards: int = Field(
        default=1,
        ge=1,
        le=MAX_SHARDS,
        description="Independent models, each of which sees the events that hash to it.",
    )
    shard_by: str | None = Field(
        default=None,
        min_length=1,
        description="The field that chooses an event's shard, such as a customer. Default: the id.",
    )
    metrics: MetricsConfig = Field(default_factory=MetricsConfig)
    http: HttpConfig | None = None

    @field_validator("kafka", mode="before")
    @classmethod
    def _check_settings(cls, settings: object) -> object:
        return checked(settings) if isinstance(settings, dict) else settings

    @field_validator("schema_registry", mode="before")
    @classmethod
    def _check_registry_settings(cls, settings: object) -> object:
        return checked_for_registry(settings) if isinstance(settings, dict) else settings

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        key_formats = self.input.key_format, self.label_key_format
        if "registry" in key_formats and not self.schema_registry:
            raise ValueError("schema_registry is needed for key_format: registry")
        if not self.kafka.get("bootstrap.servers"):
            raise ValueError("kafka needs bootstrap.servers")
        if self.input.topic in map(self.topic, OWN_TOPICS):
            raise ValueError(f"input.topic cannot be {self.input.topic}, which this model writes")
        self.learner.check_fit(learner_schema(self).expanded())
        return self

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if self.labels is None:
            return self
        if self.target is None:
            raise ValueError("labels needs a target, and armga has none")
        if self.input.id is None:
            raise ValueError("labels needs input.id, the field by which a label finds its event")
        if self.labels.topic in (self.input.topic, *map(self.topic, OWN_TOPICS)):
            raise ValueError(f"labels.topic cannot be {self.labels.topic}, which has another use")
        self.labels.check_fits(learner_schema(self).with_target())
        given = [spelled_as_label(each) for each in (self.labels.value, self.labels.default)]
        if self.decision and None not in given and self.decision.class_ not in given:
            raise ValueError(self.unknown_class(list(map(str, given))))
        return self

    @model_validator(mode="after")
    def _check_challenger(self) -> Self:
        if self.challenger and self.target is None:
            raise ValueError("challenger needs a target, and armga has none")
        try:
            self.spec.check_challenger()
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise MistakeAt("challenger", problem) from None
        except ConfigError as error:
            raise MistakeAt("challenger", str(error)) from None
        return self

    @property
    def spec(self) -> PipelineSpec:
        """The settings that reach the model as a control in the log."""
        rival = None
        if given := self.challenger:
            features, history = given.features or self.features, given.history or self.history
            schema = Schema(
                features=features,
                target=self.target,
                history=history,
                decision=self.decision,
                explain=self.explain,
            )
            rival = ModelSpec.of(schema, given.learner or self.learner)
        model = ModelSpec.of(self, self.learner)
        return PipelineSpec(model=model, challenger=rival, labels=self.label_options)

    @property
    def source_topics(self) -> list[str]:
        """The topics to read, in the order that decides a tie between timestamps."""
        return [self.input.topic, *([self.labels.topic] if self.labels else [])]

    @property
    def label_id(self) -> str | None:
        return (self.labels.id or self.input.id) if self.labels else None

    @property
    def label_key_format(self) -> KeyFormat:
        return (self.labels and self.labels.key_format) or self.input.key_format

    @property
    def label_options(self) -> LabelOptions | None:
        return self.labels.to_options() if self.labels else None

    @property
    def shard_transactions(self) -> str:
        """The prefix of the shards' transactional ids, which end in their numbers."""
        return f"{self.name}.shard-"

    @property
    def control_transactions(self) -> str:
        """The transactional id of `driftline model`."""
        return f"{self.name}.control"

    def ingesting_shard(self, partition: int) -> int:
        """The shard that reads an input partition. Labels merge with every event, so one does."""
        return 0 if self.labels else partition % self.shards

    def chosen_shards(self, shard: int | None) -> list[int]:
        """What an option `--shard` means."""
        if shard is not None and shard >= self.shards:
            raise ConfigError(
                f"There is no shard {shard}: they are numbered 0 to {self.shards - 1}."
            )
        return list(range(self.shards)) if shard is None else [shard]

    def topic(self, role: OwnTopic) -> str:
        return f"{self.name}.{role}"

    def to_schema(self) -> Schema:
        return Schema(**{key: getattr(self, key) for key in Schema.model_fields})


def load_config(path: Path | str) -> ServiceConfig:
    return read_config(ServiceConfig, path)
