import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy import ndarray

from . import _display, _frames, _json, _labels, _native
from ._frames import Array
from ._handle import Closable
from ._inputs import ROLES, Inputs, is_named
from ._native import model_predict_array
from ._progress import Watcher
from ._runtime import HostOptions, Runtime
from ._table import Table
from .errors import OutfoldError, refused

if TYPE_CHECKING:
    from ._run import Explanation


class Model(Closable):
    """A fitted pipeline, from `Run.model` or `load`. It never changes, and threads may share it."""

    def __init__(self, handle: _native.Handle, runtime: Runtime) -> None:
        self._handle, self._runtime = handle, runtime
        description = self.describe()
        self._input, self._origin = description["input"], description["origin"]
        #: The names of what it predicts.
        self.targets: list[str] = self._input["targets"]
        #: A classifier's labels, in the order of its probabilities.
        self.classes: Array | None = None
        if classes := self._input.get("classes"):
            is_text = self._input.get("classes_are_text")
            self.classes = np.array(classes, object) if is_text else _labels.as_written(classes)

    def predict(
        self,
        data: Any,
        *,
        sample: Any = None,
        interval: float | None = None,
        domain: bool | None = None,
        memory_mb: int | None = None,
        threads: int | None = None,
    ) -> Any:
        """Predicts new data: array in, array out, and table in, `Table` out.

        An array has the training features in their order, and a flat one is a single row. The result has the shape
        `(n,)`, or `(n, targets)` for several targets. A classifier gives its labels.

        A path, a data frame or a dict of sources gives a row for each sample, with `sample`, `<target>_pred`, any
        class probabilities and the domain flags. So does an array with `sample`, `interval` or `domain=True`.

        Args:
            sample: The column of sample ids if it is not the training data's, or an id for each row.
            interval: Adds a prediction interval of this coverage, such as 0.9. A classifier gives sets of classes.
            domain: Whether a table flags the samples that are unlike the training data. The default is on.
            memory_mb: A lone file is read a part at a time, in about this much memory. The default is 256.
            threads: The default is one for each core. It never changes a result.
        """
        if sample is None and interval is None and not domain and memory_mb is None:
            classes, found = self.classes, None
            # This is the whole path of a row that is ready, so it does nothing else.
            if type(data) is ndarray:
                found = model_predict_array(self._handle, data, threads, classes is not None)
            if found is None and not is_named(data := _frames.record_as_table(data)):
                found = self._predict_converted(data, threads, classes is not None)
            if found is not None:
                return found if classes is None else classes.take(found)
        inputs = self._inputs(data, {"sample": sample}, None, threads)
        column = None if sample is None else inputs.spec["sample"]
        given = {"sample": column, "interval": interval, "domain": domain, "memory_mb": memory_mb, "threads": threads}
        options = without_none(given)
        if not isinstance(data, str | os.PathLike):
            batch, notes = _native.model_predict(self._handle, inputs.handles(), options)
        elif self._runtime.has_hosts:
            batch, notes = _native.model_predict(self._handle, [], options | {"file": os.path.expanduser(data)})
        else:
            batch, notes = _native.model_predict_file(self._handle, options | {"file": os.path.expanduser(data)})
        return Table(self._with_labels(batch), notes)

    def predict_proba(self, data: Any, *, sample: Any = None, threads: int | None = None) -> Array:
        """A classifier's probabilities: a row for each row of `predict`, and a column for each of its `classes`."""
        if self.classes is None:
            raise refused("invalid_option", "the model predicts numbers, which have no probabilities", "Use `predict`.")
        if sample is None and not is_named(data := _frames.record_as_table(data)):
            return self._predict_converted(data, threads, False)
        table = self.predict(data, sample=sample, domain=False, threads=threads)
        return np.column_stack([table[f"{self.targets[0]}_prob_{name}"] for name in self._input["classes"]])

    def _predict_converted(self, data: Any, threads: int | None, pick: bool) -> Array:
        found = model_predict_array(self._handle, _frames.to_matrix(data), threads, pick)
        assert found is not None
        return found

    def explain(
        self, data: Any = None, *, labels: Any = None, progress: Watcher = None, **options: Any
    ) -> "Explanation":
        """What the model relies on, as tables.

        A linear model has `coefficients`, and PLS has `vip`. The training data adds each feature's `importance`, and
        new data adds the `contributions` to each prediction.

        Args:
            labels: The labels table of the training data, if it had one.
            options: Roles that were arrays in training, such as `target=y`, and `method`, `repeats`, `bands`, `seed`
                and `threads`.
        """
        from ._run import Explanation

        roles = {role: options.pop(role) for role in ROLES if role in options}
        inputs = self._inputs(data, roles, labels, options.get("threads"))
        if roles.get("sample") is not None and "target" not in roles:
            options["sample"] = inputs.spec.get("sample")
        handle = _native.model_explain(self._handle, inputs.handles(), without_none(options))
        return Explanation(handle, self._runtime, progress)._wait_or_close()

    def _inputs(self, data: Any, roles: dict[str, Any], labels: Any, threads: int | None) -> Inputs:
        sample = roles.get("sample")
        inputs = Inputs(
            f"{self._role_names} {sample if isinstance(sample, str) else ''}", threads, self._input["sources"]
        )
        inputs.spec = without_none({"target": self.targets, "sample": self._input.get("sample")})
        if data is not None:
            inputs.add(_frames.record_as_table(data), roles, labels, role="training" if "target" in roles else "source")
        return inputs

    @cached_property
    def _role_names(self) -> str:
        return _json.dumps([self._input.get(key) for key in ("sample", "routed_by", "tags", "targets")])

    def _with_labels(self, batch: _native.Batch) -> _native.Batch:
        if self.classes is None:
            return batch
        return _labels.restore(batch, self.targets[0], self._input["classes"], self.classes)

    def save(self, path: str | os.PathLike[str], *, allow_code: bool = False) -> None:
        """Writes the model file, whole or not at all. State that can run code, such as a pickle, needs `allow_code`."""
        if self._runtime.has_hosts:
            self.to_bytes(allow_code=allow_code)
        _native.model_save(self._handle, os.path.expanduser(path))

    def to_bytes(self, *, allow_code: bool = False) -> bytes:
        """The content of its model file."""
        content = _native.model_to_bytes(self._handle)
        if self._runtime.has_hosts and not (allow_code or self._runtime.allow_code):
            _refuse_code(content, self._runtime.objects.pickled)
        return content

    def describe(self) -> dict[str, Any]:
        """Its `origin`, the `input` that it takes and its `reducer`."""
        return _native.model_describe(self._handle)

    def bundle(self) -> dict[str, Any]:
        """The manifest of its file."""
        return _native.model_bundle(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle can run code anyway.
        options: HostOptions = {**self._runtime.options, "allow_imports": self._runtime.allow_imports}
        return _unpickle, (self.to_bytes(allow_code=True), options, self.classes)

    def _facts(self) -> list[tuple[str, str]]:
        origin = self._origin
        rows = [("Pipeline", origin["pipeline"]), ("Predicts", ", ".join(self.targets))]
        if self.classes is not None:
            rows.append(("Classes", ", ".join(self._input["classes"])))
        rows.append(("Sources", ", ".join(source["name"] for source in self._input["sources"])))
        for label, key in ("Nested score", "nested_score"), ("Selection score", "cv_score"):
            if origin.get(key) is not None:
                rows.append((label, f"{origin['metric']} {_display.cell(origin[key])}"))
        return rows

    def __repr__(self) -> str:
        return _display.text([f"<outfold.Model {self._origin['pipeline']} predicts {', '.join(self.targets)}>"])

    def _repr_html_(self) -> str:
        return _display.grid(self._facts(), "left")


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _refuse_code(content: bytes, reasons: list[str]) -> None:
    """The library knows which formats can run code, and a reader without hosts checks that first."""
    try:
        Runtime({}).call(lambda runtime: _native.model_from_bytes(runtime, content), allow_code=False).close()
    except OutfoldError as error:
        if error.code == "code_not_allowed":
            for reason in reasons:
                error.add_note(reason)
            raise


def load(source: str | os.PathLike[str] | bytes, **options: Unpack[HostOptions]) -> Model:
    """Reads and checks a model file, or its bytes. No code from it runs.

    scikit-learn, XGBoost and LightGBM trust the arrays of their own steps, so a forged file can corrupt memory there.
    Load a file from an unknown author with `allow_imports=False`, which refuses such steps.

    Args:
        allow_code: Accept state that can run code when it is loaded, such as a pickle. Only for files that you trust.
        allow_imports: Packages besides scikit-learn that the model's operators may come from. False allows none.
        controllers, adapters, artifact_store: The hosts that the model was trained with.
    """
    check_keywords("load", options, HostOptions.__annotations__)
    runtime = Runtime(options)

    def read(handle: _native.Handle) -> _native.Handle:
        if isinstance(source, bytes | bytearray | memoryview):
            return _native.model_from_bytes(handle, bytes(source))
        return _native.model_load(handle, os.path.expanduser(source))

    return Model(runtime.with_missing_controllers(lambda: runtime.call(read, runtime.allow_code)), runtime)


def check_keywords(function: str, given: Any, known: Any) -> None:
    for name in given:
        if name not in known:
            import difflib

            nearest = "".join(f". Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{nearest}")


def _unpickle(content: bytes, options: HostOptions, classes: Array | None) -> Model:
    trusting: HostOptions = {**options, "allow_code": True}
    model = load(content, **trusting)
    model.classes, model._runtime.allow_code = classes, options.get("allow_code", False)
    model._runtime.options = options
    return model
