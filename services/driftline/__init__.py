"""A model that keeps learning, and says why it answered, on a Kafka topic."""

from importlib import import_module
from typing import TYPE_CHECKING

from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from driftline.api.late_labels import LateLabels
    from driftline.api.model import AssociationModel, Model

__all__ = ["AssociationModel", "DriftlineError", "LateLabels", "Model"]

# These bring in numba, which `driftline --help` must not wait for.
_LAZY = {"AssociationModel": "model", "LateLabels": "late_labels", "Model": "model"}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f"driftline.api.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'driftline' has no attribute {name!r}")
