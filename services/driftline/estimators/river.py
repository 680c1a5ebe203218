"""River's estimators, for `progressive_val_score` and River's pipelines."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

from river import base

from driftline.api.inputs import type_of_value
from driftline.api.model import Model
from driftline.config.base import validated
from driftline.estimators.common import LabelTexts, new_model
from driftline.learners.registry import DEFAULT_KIND
from driftline.pipeline.spec import ModelSpec
from driftline.records.schema import FeatureType, Schema, Task

Row = Mapping[Any, Any]


class _RiverEstimator(base.Estimator):
    """A Model whose features are those that `learn_one` has met. `model` is None until then."""

    _task: ClassVar[Task]

    def __init__(
        self,
        learner: str = DEFAULT_KIND,
        features: Mapping[Any, FeatureType] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.learner, self.features, self.options = learner, features, options
        self.model: Model | None = None
        self._keys: set[Hashable] = set()
        self._keys_are_text = True
        self._classes = LabelTexts(options)

    def _learn(self, x: Row, label: object) -> None:
        if not self._keys.issuperset(x):
            self._add_features(x)
        if self.model:
            self.model.learn_one(self._named(x), label)

    def _named(self, x: Row) -> dict[str, Any]:
        if self._keys_are_text and type(x) is dict:
            return x
        return {str(key): value for key, value in x.items()}

    def _add_features(self, x: Row) -> None:
        """Go on with the new keys as features, each once a value has shown its type."""
        given = {key: type_of_value(x[key]) for key in x if key not in self._keys}
        given |= {} if self.model else self.features or {}
        if not (new := {key: kind for key, kind in given.items() if kind}):
            return
        types = {str(key): kind for key, kind in new.items()}
        if self.model:
            _widen(self.model, types)
        else:
            self.model = new_model(types, self._task, self.learner, self.options)
        self._keys.update(new)
        self._keys_are_text &= all(type(key) is str for key in new)


def _widen(model: Model, features: dict[str, FeatureType]) -> None:
    spec, schema = model.pipeline.spec, model.schema
    given = dict(schema) | {"features": features | schema.features}
    wider = ModelSpec.of(validated(Schema, given, "Model"), model.options)
    model.pipeline.reconfigure(spec.model_copy(update={"model": wider}))


class RiverClassifier(_RiverEstimator, base.Classifier):
    """A River classifier. Its labels come back as the objects that went in.

    Args:
        learner: which learner.
        features: the types of some features. Any other has that of its first value.
        options: further arguments of `Model`, such as `{"max_rules": 16}`.
    """

    _task = "classification"

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Row, y: Any) -> None:
        self._learn(x, self._classes.text_of(y))

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        if not self.model:
            return None
        answer: Any = self.model.predict_one(self._named(x))
        return None if answer is None else self._classes.label_of(answer)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        shares = self.model.predict_proba_one(self._named(x)) if self.model else {}
        label_of = self._classes.label_of
        return {label_of(name): share for name, share in shares.items()}


class RiverRegressor(_RiverEstimator, base.Regressor):
    """A River regressor, with the arguments of `RiverClassifier`. It answers 0 before any label."""

    _task = "regression"

    def learn_one(self, x: Row, y: Any) -> None:
        self._learn(x, y)

    def predict_one(self, x: Row) -> float:
        return float((self.model and self.model.predict_one(self._named(x))) or 0)
