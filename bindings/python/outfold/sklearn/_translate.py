"""Replaces the estimators, splitters and scorers in a job by names."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.metrics._scorer import _Scorer
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit, TimeSeriesSplit

from .._objects import BUILT_IN_METRICS
from ..errors import refused
from ._names import is_estimator, kind_of
from ._registry import Registry, is_simple

SPLITS = ("split", "holdout", "inner_cv")
PARAMETERS = ("params", "model_params", "finetune_params", "_grid_", "_zip_")
TRANSFORMS = ("preprocessing", "transform", "y_processing", "y_transform", "feature_augmentation", "concat_transform")


def translate(job: dict[str, Any], registry: Registry) -> dict[str, Any]:
    job, translator = dict(job), _Translator(registry)
    if "value" in job.get("pipeline", {}):
        given = job["pipeline"]["value"]
        job["pipeline"] = {"value": translator.steps([given] if is_estimator(given) else given)}
    if "metric" in job:
        job["metric"] = translator.metric(job["metric"])
    if _is_splitter(job.get("split")):
        written = translator.splitter(job["split"])
        if "host" in written:
            job["split"] = {"kind": "host", "name": written["host"], "params": {}}
        elif params := written.get("params"):
            job["split"] = {"kind": "time_series", "splits": params.pop("n_splits"), **params}
        else:
            job["split"] = {"kind": "leave_one_group_out"}
    return job


def _is_splitter(thing: Any) -> bool:
    return hasattr(thing, "split") and hasattr(thing, "get_n_splits")


class _Translator:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    def steps(self, value: Any, transforms: bool = False, splits: bool = False) -> Any:
        """The flags tell what the nearest keyword asks for."""
        if _is_splitter(value):
            return self.splitter(value) if splits else {"split": self.splitter(value)}
        if is_estimator(value):
            return self._estimator(value, transforms)
        if isinstance(value, list | tuple):
            return [self.steps(member, transforms, splits) for member in value]
        if isinstance(value, Mapping):
            return {key: self._entry(key, value, transforms) for key in value}
        if callable(value):
            message = f"`{getattr(value, '__name__', value)}` is no estimator, so it cannot be a step"
            raise refused("unknown_operator", message, "Wrap a function in scikit-learn's FunctionTransformer.")
        return value

    def _entry(self, key: Any, owner: Mapping[Any, Any], transforms: bool) -> Any:
        if key in PARAMETERS or ("param" in owner and str(key).startswith("_")):
            return self._parameter(owner[key])
        if key == "metric":
            return self.metric(owner[key])
        return self.steps(owner[key], transforms or key in TRANSFORMS, key in SPLITS)

    def _parameter(self, value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if isinstance(value, list | tuple):
            return [self._parameter(member) for member in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: self._parameter(member) for key, member in value.items()}
        if is_simple(value) or isinstance(value, range | os.PathLike):
            return value
        if is_estimator(value):
            self.registry.allow(value)
        return self.registry.add(value)

    def _estimator(self, estimator: Any, transforms: bool) -> dict[str, Any]:
        # Some, such as PLSRegression, both predict and transform.
        kind = "transform" if transforms and hasattr(estimator, "transform") else kind_of(estimator)
        if kind is None:
            message = f"{estimator!r} is no regressor, classifier, transformer or outlier detector"
            raise refused("wrong_operator_kind", message, "Use an estimator that predicts or transforms new rows.")
        name, params = self.registry.add_estimator(estimator)
        return {"class": f"sklearn.{kind}::{name}", "params": params}

    def splitter(self, splitter: Any) -> dict[str, Any]:
        """Those that depend on the order of rows, or on their groups alone, are the engine's to run."""
        splitter = splitter() if isinstance(splitter, type) else splitter
        if isinstance(splitter, PredefinedSplit):
            message = "PredefinedSplit counts rows, and a splitter is given units"
            raise refused("unknown_splitter", message, "Pass `folds=splitter.test_fold` instead.")
        if isinstance(splitter, TimeSeriesSplit):
            if splitter.max_train_size is not None:
                raise refused("unsupported", "TimeSeriesSplit's `max_train_size` is not supported", "Remove it.")
            params = {key: getattr(splitter, key) for key in ("n_splits", "gap", "test_size")}
            return {"class": "TimeSeriesSplit", "params": params}
        if isinstance(splitter, LeaveOneGroupOut):
            return {"class": "LeaveOneGroupOut"}
        return {"host": f"sklearn.splitter::{self.registry.add(splitter)}"}

    def metric(self, metric: Any) -> Any:
        """A scorer's name becomes its column of the leaderboard."""
        if isinstance(metric, str) and metric not in BUILT_IN_METRICS and metric in get_scorer_names():
            name, metric = metric, None
        elif isinstance(metric, _Scorer):
            function = getattr(metric._score_func, "func", metric._score_func)
            name = "neg_" * (metric._sign < 0) + getattr(function, "__name__", "scorer")
            name += "_score" * (name in (*BUILT_IN_METRICS, "rank", "variant", "pipeline", "status", "reason"))
        elif callable(metric):
            message = "a function does not tell whether its higher or its lower values are better"
            raise refused("invalid_metric", message, "Wrap it with sklearn.metrics.make_scorer.")
        else:
            return metric
        return {"host": self.registry.add_scorer(metric, name), "objective": "maximize"}
