"""A model that keeps learning, and says why it answered, on a Kafka topic."""

from typing import TYPE_CHECKING

from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from driftline.model.late_labels import LateLabels
    from driftline.model.model import Model

__all__ = ["DriftlineError", "LateLabels", "Model"]


def __getattr__(name: str) -> object:
    # Model brings in numba, which `driftline --help` must not wait for.
    if name == "Model":
        from driftline.model.model import Model

        return Model
    if name == "LateLabels":
        from driftline.model.late_labels import LateLabels

        return LateLabels
    raise AttributeError(f"module 'driftline' has no attribute {name!r}")
