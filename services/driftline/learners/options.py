"""Each learner's options, importable without loading any kernel."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from driftline.config.base import Settings
from driftline.errors import ConfigError
from driftline.records.schema import Schema, Task


class Options(Settings):
    """What every learner takes."""

    # The learner's class, as `module:name`. It is imported only when it is chosen.
    implementation: ClassVar[str]
    takes_target: ClassVar[bool] = True

    kind: str
    seed: int = Field(default=0, ge=0, lt=2**63, description="Same seed and records, same model.")

    def check_fit(self, schema: Schema) -> None:
        """Raises ConfigError if these options cannot serve these features and this target."""
        schema.with_target()


MIN_WINDOW = 64


class RuleOptions(Options):
    """What OGA and L2GP both take."""

    window: int = Field(
        default=2048,
        ge=MIN_WINDOW,
        le=65536,
        description="Examples in the short memory; the long one holds up to eight times as many. "
        "More finds finer rules, but costs time and is slower to adapt.",
    )
    max_rules: int | None = Field(
        default=None,
        ge=1,
        le=4096,
        description="More rules fit more detail and are harder to read. Default: 32 from the short "
        "memory, or 64 from the long one. With l2gp and two classes, 1 is the single tree of its "
        "paper.",
    )


class OgaOptions(RuleOptions):
    """An online genetic algorithm that evolves a small set of weighted rules."""

    implementation = "driftline.learners.oga.learner:Oga"

    kind: Literal["oga"] = "oga"


class L2gpOptions(RuleOptions):
    """Genetic programming that evolves weighted trees of logic over arithmetic."""

    implementation = "driftline.learners.l2gp.learner:L2gp"

    kind: Literal["l2gp"] = "l2gp"


Strategy = Literal["weighted_mode", "weighted_median", "weighted_mean", "local_linear"]
Adaptation = Literal["k", "sigma", "none"]
Weighting = Literal["equal", "inverse_distance", "linear", "gaussian", "exponential"]
Neighbours = Annotated[int, Field(ge=1, le=1024)]

# The default comes first.
_STRATEGIES: dict[Task, tuple[Strategy, ...]] = {
    "classification": ("weighted_mode",),
    "ordinal": ("weighted_median", "weighted_mode"),
    "regression": ("local_linear", "weighted_mean"),
}
_KERNELS = ("gaussian", "exponential")
MAX_STORED_VALUES = 50_000_000
# armga compares its rules by two bitsets each, which this holds to 500 MB.
_MAX_RULE_BITS = 2_000_000_000


class IblStreamsOptions(Options):
    """Answers from the nearest stored cases, and keeps those that are still true."""

    implementation = "driftline.learners.iblstreams.learner:IblStreams"

    kind: Literal["iblstreams"] = "iblstreams"
    max_cases: int = Field(
        default=5000,
        ge=MIN_WINDOW,
        le=1_000_000,
        description="Cases kept. Time grows in proportion.",
    )
    prediction: Strategy | None = Field(
        default=None,
        description="Default: weighted_mode for classification, weighted_median for an ordinal "
        "target, local_linear for regression.",
    )
    weighting: Weighting = Field(
        default="gaussian", description="How a neighbour's vote falls with its distance."
    )
    adaptation: Adaptation | None = Field(
        default=None,
        description="What follows the stream. Default: sigma if the weighting has one, else k.",
    )
    k: Neighbours | Literal["auto"] = Field(
        default=50, description="Neighbours that vote, at first. `auto` is 4 for each feature."
    )
    min_k: Neighbours = Field(default=4, description="Adaptation keeps k at or above this.")
    max_k: Neighbours = Field(default=64, description="Adaptation keeps k at or below this.")
    sigma: Annotated[float, Field(ge=1e-6, le=1e6)] | Literal["auto"] = Field(
        default="auto",
        description="The kernel's first width, where a feature's range is about 1. `auto` gives "
        "each event its own: a multiple, 0.5 at first, of the distance to its 12 nearest cases.",
    )
    initial_width: int = Field(
        default=100,
        ge=0,
        lt=2**63,
        description="Examples stored as they come, before editing and the drift test begin.",
    )
    relevance: bool = Field(
        default=True,
        description="Weigh features, and a case's age, by how well they predict. If false, every "
        "feature counts alike and age not at all.",
    )

    @field_validator("k", "sigma", mode="wrap")
    @classmethod
    def _name_both_choices(
        cls, value: object, read: ValidatorFunctionWrapHandler, field: ValidationInfo
    ) -> object:
        """In one error, where pydantic gives one for each member of the union."""
        try:
            return read(value)
        except ValidationError:
            valid = {"k": "a whole number from 1 to 1024", "sigma": "a number from 1e-6 to 1e6"}
            raise ValueError(f"must be auto or {valid[str(field.field_name)]}") from None

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if self.min_k > self.max_k:
            raise ValueError("min_k is above max_k")
        if self.adaptation == "sigma" and self.weighting not in _KERNELS:
            raise ValueError("adaptation: sigma needs weighting: gaussian or exponential")
        return self

    @property
    def adapted(self) -> Adaptation:
        return self.adaptation or ("sigma" if self.weighting in _KERNELS else "k")

    def strategy(self, task: Task) -> Strategy:
        return self.prediction or _STRATEGIES[task][0]

    def k_range(self, features: int) -> tuple[int, int, int]:
        """The least k, the first and the most."""
        k = min(4 * features, 1024) if self.k == "auto" else self.k
        if self.adapted != "k":
            return k, k, k
        return self.min_k, min(max(k, self.min_k), self.max_k), self.max_k

    def check_fit(self, schema: Schema) -> None:
        task, features = schema.with_target().target.task, len(schema.features)
        if self.strategy(task) not in _STRATEGIES[task]:
            fitting = next(each for each, valid in _STRATEGIES.items() if self.prediction in valid)
            raise ConfigError(
                f"prediction: {self.prediction} is for the task {fitting}, and this one is {task}. "
                f"Change the task, or use {' or '.join(_STRATEGIES[task])}."
            )
        if self.max_cases * features > MAX_STORED_VALUES:
            raise ConfigError(
                f"With {features:,} features, max_cases can be at most "
                f"{MAX_STORED_VALUES // features:,}."
            )


class EnsembleOptions(Options):
    """Boosted trees, OGA, L2GP and IBLStreams in one model, combined by their recent loss.

    Its `seed` is added to each member's.
    """

    implementation = "driftline.learners.ensemble.learner:Ensemble"

    kind: Literal["ensemble"] = "ensemble"
    oga: OgaOptions = Field(
        default_factory=OgaOptions,
        description="That member's. With `--set`, as in `oga.max_rules=16`.",
    )
    l2gp: L2gpOptions = Field(
        default_factory=L2gpOptions,
        description="That member's. With `--set`, as in `l2gp.window=512`.",
    )
    iblstreams: IblStreamsOptions = Field(
        default_factory=IblStreamsOptions,
        description="That member's. With `--set`, as in `iblstreams.k=20`.",
    )

    def members(self) -> list[Options]:
        """The members' options, with this seed added to each one's own."""
        members = self.oga, self.l2gp, self.iblstreams
        return [each.model_copy(update={"seed": each.seed + self.seed}) for each in members]


class ArmgaOptions(Options):
    """Association rules over a sliding window, and recommendations from them. No target."""

    implementation = "driftline.learners.armga.learner:Armga"
    takes_target = False

    kind: Literal["armga"] = "armga"
    window: int = Field(
        default=10_000,
        ge=1,
        le=1_000_000,
        description="Events that rules are counted over. More finds rarer rules, and adapts later.",
    )
    search: Literal["genetic", "apriori"] = Field(
        default="genetic",
        description="`apriori` is exact, and stops with an error where it would take too long.",
    )
    significance: float = Field(
        default=0.01,
        gt=0,
        le=1,
        description="The most likely that a search reports any chance rule. 1 turns the test off.",
    )
    min_count: int = Field(
        default=5, ge=1, le=1_000_000, description="Events that must hold all of a rule's items."
    )
    max_antecedent: int = Field(default=3, ge=1, le=6, description="Items on a rule's left side.")
    max_rules: int = Field(
        default=200,
        ge=1,
        le=100_000,
        description="Rules kept, fittest first. Times `window`, at most 2 billion.",
    )
    min_novelty: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="Share of a rule's events that no fitter rule of the same consequent may "
        "explain. 0 keeps every variant of a finding.",
    )
    max_recommendations: int = Field(default=5, ge=1, le=100, description="Items in a prediction.")
    intervals: int = Field(
        default=4, ge=2, le=64, description="A numeric feature is cut into at most this many."
    )

    def check_fit(self, schema: Schema) -> None:
        if schema.target:
            raise ConfigError(
                f"armga has no target. Leave it out, or make {schema.target.name!r} a feature."
            )
        if self.window * self.max_rules > _MAX_RULE_BITS:
            raise ConfigError(
                f"With a window of {self.window:,}, max_rules can be at most "
                f"{_MAX_RULE_BITS // self.window:,}."
            )
        if self.window * (features := len(schema.features)) > MAX_STORED_VALUES:
            raise ConfigError(
                f"With {features:,} features, window can be at most "
                f"{MAX_STORED_VALUES // features:,}."
            )
