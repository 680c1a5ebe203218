"""A model that keeps learning, and says why it answered, on a Kafka topic."""

from importlib import import_module
from typing import TYPE_CHECKING

from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from driftline.model.associations import AssociationModel
    from driftline.model.late_labels import LateLabels
    from driftline.model.model import Model

__all__ = ["AssociationModel", "DriftlineError", "LateLabels", "Model"]

# These bring in numba, which `driftline --help` must not wait for.
_LAZY = {"AssociationModel": "associations", "LateLabels": "late_labels", "Model": "model"}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f"driftline.model.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'driftline' has no attribute {name!r}")
