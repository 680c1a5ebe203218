"""Each learner's options, importable without loading any kernel."""

from typing import Literal

from pydantic import Field

from driftline.records.settings import Settings


class OgaOptions(Settings):
    """An online genetic algorithm that evolves a small set of weighted rules."""

    kind: Literal["oga"] = "oga"
    seed: int = Field(default=0, ge=0, lt=2**63, description="Same seed and records, same model.")
    window: int = Field(
        default=2048,
        ge=64,
        le=65536,
        description="Examples kept. More finds finer rules, but costs time and is slower to adapt.",
    )
    max_rules: int = Field(
        default=32, ge=1, le=4096, description="More rules fit more detail and are harder to read."
    )


LearnerOptions = OgaOptions
