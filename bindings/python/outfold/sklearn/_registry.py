"""What each name in a job stands for: one of the caller's objects, or a class of an allowed package."""

import difflib
import inspect
import re
from typing import Any

import joblib
from sklearn import model_selection
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer

from ..errors import refused
from . import _libraries, _names

Params = dict[str, Any]
LONGEST_LABEL = 200


class Registry:
    def __init__(self, packages: list[str]) -> None:
        #: Allowed besides scikit-learn.
        self.packages = packages
        self.objects: dict[str, Any] = {}
        #: None stands for scikit-learn's scorer of that name.
        self.scorers: dict[str, Any] = {}
        #: The parameters of each object's name, where it takes no others.
        self.parameters: dict[str, list[str]] = {}
        #: The classes that a pipeline may name without their controller.
        self.offered: dict[str, type] = {}

    @property
    def allowed(self) -> list[str]:
        return ["sklearn", *self.packages]

    def is_all_libraries(self) -> bool:
        """Whether each name means the same in any process that has the same versions."""
        # A scorer object's name leaves its options out.
        return (
            _libraries.are_libraries(self.packages)
            and all(map(_libraries.is_plain, self.objects.values()))
            and all(scorer is None for scorer in self.scorers.values())
        )

    def offer(self, wanted: str | None = None) -> bool:
        """Offers the allowed packages' estimators, and the `wanted` one. Whether that is anything new of use."""
        before, self.offered = self.offered, self.offered or _names.catalogue(self.allowed)
        if wanted is None or wanted in before:
            return not before
        if (
            wanted not in self.offered
            and "." in wanted
            and not wanted.startswith(("sklearn.", "nirs4all.", "outfold."))
        ):
            self.offered[wanted] = _names.find_class(wanted, self.allowed)
        if wanted in self.offered and _names.kind_of(self.offered[wanted]) is not None:
            return True
        self.offered = before
        return False

    def nearest(self, name: str) -> list[str]:
        """The allowed estimator that a name may be a misspelling of."""
        return difflib.get_close_matches(name, _names.catalogue(self.allowed), 1, cutoff=0.8)

    def add_estimator(self, given: Any) -> tuple[str, Params]:
        """A name and parameters that stand for an estimator or its class. Simple ones read as if they were named."""
        cls = given if isinstance(given, type) else type(given)
        name = cls.__name__ if cls.__module__.startswith("sklearn.") else _names.public_name(cls)
        estimator: Any = given if given is cls else clone(given)
        params = {} if given is cls else _simple_parameters(estimator)
        self.allow(estimator)
        if params is None or self.objects.setdefault(name, cls) is not cls:
            name, params = self.add(estimator), {}
        if (known := _names.parameters(cls)) is not None:
            self.parameters[name] = (
                known if given is cls else [key for key in estimator.get_params() if "__" not in key]
            )
        return name, params

    def add(self, thing: Any) -> str:
        """A name for any object, the same in every run, since it seeds the fits."""
        text = getattr(thing, "__name__", None) or " ".join(re.sub(r" at 0x\w+", "", repr(thing)).split())
        try:
            digest, is_exact = joblib.hash(thing), True
        except Exception:
            # Such as a lambda, which pickle cannot write.
            digest, is_exact = joblib.hash(text), False
        name = f"{text[:LONGEST_LABEL]}#{digest[:8]}"
        while self.objects.setdefault(name, thing) is not thing and not is_exact:
            name += "'"
        return name

    def add_scorer(self, scorer: Any, name: str) -> str:
        self.scorers[name] = scorer
        return name

    def allow(self, estimator: Any) -> None:
        """The caller has imported these, so the run may read its own model back."""
        parts = [] if isinstance(estimator, type) else filter(_names.is_estimator, estimator.get_params().values())
        for part in (estimator, *parts):
            package = (part if isinstance(part, type) else type(part)).__module__.partition(".")[0]
            if package not in self.allowed:
                self.packages.append(package)

    def estimator(self, name: str, params: Params) -> Any:
        """A new, unfitted estimator."""
        found = self.objects.get(name)
        if found is None and "#" in name:
            hint = "Run the search again with that object."
            raise refused("unknown_operator", f"`{name}` was a Python object, which no file can rebuild", hint)
        if any(key.rpartition("__")[2] == "memory" and isinstance(value, str) for key, value in params.items()):
            message = f"`{name}` would read pickles from the folder that `memory` names"
            raise refused("code_not_allowed", message, "Remove `memory`, or set it on the estimator.", "security")
        found = _names.find_class(name, self.allowed) if found is None else found
        values = {key: self._value(value) for key, value in params.items()}
        try:
            if not isinstance(found, type):
                return _with_parameters(clone(found), values)
            direct = {key: _as_taken(found, key, value) for key, value in values.items() if "__" not in key}
            nested = {key: value for key, value in values.items() if key not in direct}
            return _with_parameters(found(**direct), nested)
        except (TypeError, ValueError, AttributeError) as cause:
            raise refused("invalid_parameter", f"{name}: {cause}", "Correct its parameters.") from cause

    def _value(self, value: Any) -> Any:
        """A parameter as Python has it, from its JSON."""
        if isinstance(value, str) and "#" in value and value in self.objects:
            return clone(self.objects[value], safe=False)
        if isinstance(value, list):
            return [self._value(member) for member in value]
        if isinstance(value, dict) and isinstance(value.get("class"), str) and value.keys() <= {"class", "params"}:
            return self.estimator(value["class"], value.get("params") or {})
        if isinstance(value, dict):
            # JSON has only text for keys, also in a `class_weight`.
            return {int(k) if re.fullmatch(r"0|-?[1-9]\d*", k) else k: self._value(v) for k, v in value.items()}
        return value

    def splitter(self, name: str, params: Params) -> Any:
        if name in self.objects:
            return clone(self.objects[name], safe=False)
        if name not in splitter_names():
            raise refused("unknown_splitter", f"scikit-learn has no splitter `{name}`", "Correct the name.")
        return getattr(model_selection, name)(**params)

    def scorer(self, name: str) -> Any:
        return self.scorers.get(name) or get_scorer(name)


def splitter_names() -> list[str]:
    classes = ((name, own) for name, own in vars(model_selection).items() if isinstance(own, type))
    needs_rows = ("PredefinedSplit", "TimeSeriesSplit")
    return [name for name, own in classes if hasattr(own, "split") and name not in needs_rows and "Base" not in name]


def _as_taken(cls: type, name: str, value: Any) -> Any:
    """JSON has no tuples, and some parameters must be one."""
    parameter = inspect.signature(cls).parameters.get(name) if isinstance(value, list) else None
    return tuple(value) if parameter and isinstance(parameter.default, tuple) else value


def _with_parameters(estimator: Any, values: Params) -> Any:
    """A list takes the place of a tuple as a tuple."""
    if not values:
        return estimator
    tuples = {key for key, now in estimator.get_params().items() if isinstance(now, tuple)}
    return estimator.set_params(
        **{k: tuple(v) if k in tuples and isinstance(v, list) else v for k, v in values.items()}
    )


def _simple_parameters(estimator: Any) -> Params | None:
    """Those that differ from the defaults, if they are numbers, text or flags, and all that sets it apart."""
    cls = type(estimator)
    if getattr(cls, "__sklearn_clone__", BaseEstimator.__sklearn_clone__) is not BaseEstimator.__sklearn_clone__:
        return None
    try:
        defaults = cls().get_params(deep=False)
    except TypeError:
        return None
    given = estimator.get_params(deep=False).items()
    changed = {key: value for key, value in given if key not in defaults or repr(value) != repr(defaults[key])}
    if (
        "memory" not in changed
        and all(map(is_simple, changed.values()))
        and vars(cls(**changed)).keys() == vars(estimator).keys()
    ):
        return changed
    return None


def is_simple(value: Any) -> bool:
    """Whether it comes back from JSON as it went in."""
    if isinstance(value, float):
        return abs(value) < float("inf")
    return value is None or isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63)
