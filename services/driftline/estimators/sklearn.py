"""scikit-learn's estimators, for `cross_val_score`, pipelines and searches."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from driftline.api.dataframes import feature_types
from driftline.api.inputs import labelled_batch
from driftline.api.model import Model
from driftline.errors import InputError, suggestion
from driftline.estimators.common import LabelTexts, new_model
from driftline.evaluation.cross_validation import fit_table
from driftline.kernels.types import Floats
from driftline.learners.registry import DEFAULT_KIND
from driftline.model.supervised import SupervisedModel
from driftline.records.predictions import Predictions
from driftline.records.schema import MAX_CLASSES, FeatureType, Task


class _SklearnEstimator(BaseEstimator):  # type: ignore[misc]
    """A Model that is made by the first `fit` or `partial_fit`, and then is `model_`."""

    _task: ClassVar[Task]
    model_: Model

    def __init__(
        self,
        learner: str = DEFAULT_KIND,
        features: Mapping[str, FeatureType] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.learner, self.features, self.options = learner, features, options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a table afresh, as `evaluate --folds` does: shuffled, and again if that helps.

        With `time` among the options, the rows are a stream, and are learned once and in order.
        """
        if self.__sklearn_is_fitted__():
            del self.model_
        model, rows, labels = self._prepare(X, y, None)
        if model.pipeline.time_field or model.pipeline.has_history:
            model.learn(rows, labels)
        else:
            table, like = labelled_batch(rows, labels, model.schema), model.pipeline.model
            assert isinstance(like, SupervisedModel)
            random = np.random.default_rng(model.options.seed)
            fitted, _ = fit_table(like, table, np.arange(len(table)), random)
            model.pipeline.replace_model(fitted)
        self.model_ = model
        return self

    def _learn(self, X: Any, y: Any, classes: Any) -> Self:
        model, rows, labels = self._prepare(X, y, classes)
        model.learn(rows, labels)
        self.model_ = model
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _prepare(self, X: Any, y: Any, classes: Any) -> tuple[Model, Any, Any]:
        first = not self.__sklearn_is_fitted__()
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        rows = self._checked(X, first)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(rows, y)
        labels = self._labels(y, classes, first)
        model = self._new_model(rows) if first else self.model_
        return model, model.adopt(rows), labels

    def _labels(self, y: NDArray[Any], classes: Any, first: bool) -> Any:
        return y

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame keeps its dtypes. An array is all numbers, unless `features` says otherwise."""
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        dtype = None if self.features else "numeric"
        if self.features and isinstance(X, list):
            X = np.array(X, object)  # or its numbers would turn into text
        return validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)

    def _new_model(self, rows: Any) -> Model:
        types: dict[str, FeatureType]
        if isinstance(rows, np.ndarray):
            types = {f"x{column}": "numeric" for column in range(rows.shape[1])}
        else:
            types = feature_types(rows)
        for name in (self.features or {}).keys() - types.keys():
            raise InputError(f"features: there is no column {name!r}. {suggestion(name, types)}")
        return new_model({**types, **(self.features or {})}, self._task, self.learner, self.options)

    def _answers(self, X: Any) -> Predictions:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X, reset=False))


class SklearnClassifier(ClassifierMixin, _SklearnEstimator):  # type: ignore[misc]
    """A scikit-learn classifier. Its labels come back in the type that they went in.

    Args:
        learner: which learner.
        features: the types of some columns. Any other has that of its dtype. An array's columns
            are named `x0`, `x1` and so on.
        options: further arguments of `Model`, such as `{"max_rules": 16}`.
    """

    _task = "classification"
    classes_: NDArray[Any]

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more rows, once and in order. Any class may come at any time."""
        return self._learn(X, y, classes)

    def predict(self, X: Any) -> NDArray[Any]:
        answers = self._answers(X)
        return self.classes_[self._places(answers)[answers.raw.astype(np.intp)]]

    def predict_proba(self, X: Any) -> Floats:
        """[row, class], in the order of `classes_`."""
        answers = self._answers(X)
        shares = np.zeros((len(answers), len(self.classes_)))
        shares[:, self._places(answers)] = answers.probabilities
        return shares

    def _places(self, answers: Predictions) -> NDArray[np.intp]:
        return self.classes_.searchsorted(list(map(self._texts.label_of, answers.classes)))

    def _labels(self, y: NDArray[Any], classes: Any, first: bool) -> Any:
        check_classification_targets(y)
        earlier = [] if first else [self.classes_]
        met = unique_labels(y, *earlier, *([] if classes is None else [classes]))
        if len(met) > MAX_CLASSES:
            raise InputError(f"There are {len(met):,} classes, and the limit is {MAX_CLASSES}.")
        texts = LabelTexts(self.options)
        spelled = np.array(list(map(texts.text_of, met.tolist())), object)
        self.classes_ = unique_labels(met, unmet) if (unmet := texts.unmet()) else met
        self._texts = texts
        return spelled[met.searchsorted(y)]


class SklearnRegressor(RegressorMixin, _SklearnEstimator):  # type: ignore[misc]
    """A scikit-learn regressor, with the arguments of `SklearnClassifier`."""

    _task = "regression"

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn more rows, once and in order."""
        return self._learn(X, y, None)

    def predict(self, X: Any) -> Floats:
        return self._answers(X).raw
