"""A model that keeps learning, and says why it answered, on a Kafka topic."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from driftline.errors import DriftlineError

if TYPE_CHECKING:
    from driftline.api.late_labels import LateLabels
    from driftline.api.model import AssociationModel, Model
    from driftline.estimators.river import RiverClassifier as RiverClassifier
    from driftline.estimators.river import RiverRegressor as RiverRegressor
    from driftline.estimators.sklearn import SklearnClassifier as SklearnClassifier
    from driftline.estimators.sklearn import SklearnRegressor as SklearnRegressor

__all__ = ["AssociationModel", "DriftlineError", "LateLabels", "Model"]

# These bring in numba, which `driftline --help` must not wait for.
_LAZY = {"AssociationModel": "model", "LateLabels": "late_labels", "Model": "model"}
# Each estimator's module, and the extra that it needs. `import *` leaves them out.
_EXTRAS = dict.fromkeys(["RiverClassifier", "RiverRegressor"], "river")
_EXTRAS |= dict.fromkeys(["SklearnClassifier", "SklearnRegressor"], "sklearn")


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f"driftline.api.{_LAZY[name]}"), name)
    if extra := _EXTRAS.get(name):
        if not find_spec(extra):
            raise ModuleNotFoundError(f"{name} needs: pip install 'driftline[{extra}]'", name=extra)
        return getattr(import_module(f"driftline.estimators.{extra}"), name)
    raise AttributeError(f"module 'driftline' has no attribute {name!r}")
