"""Fitted estimators as bytes that hold no code."""

import hashlib
import importlib
import io
import json
import pickle
from collections.abc import Iterator, Sequence
from typing import Any
from zipfile import ZipFile, ZipInfo

from ..errors import OutfoldError, refused
from ._names import find_class, is_allowed

SCHEMA = "schema.json"
# Older protocols name functions in other fields than those that are checked here.
OLDEST_PROTOCOL = 2

# What skops may load beyond its own list and the estimators of allowed packages, by the loader that may load it.
# A name that ends in a dot stands for the classes, or the functions, that this one module defines.
TRUSTED = {
    "DTypeNode": ["numpy.dtype"],
    "DictNode": ["builtins.dict", "collections.OrderedDict", "sklearn.utils._bunch.Bunch"],
    "TypeNode": ["builtins.dict", "collections.OrderedDict"],
    "TreeNode": ["sklearn.tree._tree.Tree"],
    "SparseMatrixNode": [
        f"scipy.sparse._{form}.{form}_{kind}" for form in ("csr", "csc", "coo") for kind in ("matrix", "array")
    ],
    "FunctionNode": [
        *(f"numpy.{name}" for name in ("mean", "median", "min", "max", "sum", "asarray")),
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
        "sklearn.cluster._kmeans._kmeans_single_elkan",
        "sklearn.cluster._kmeans._kmeans_single_lloyd",
        "sklearn.feature_selection._mutual_info.",
        "sklearn.feature_selection._univariate_selection.",
        "sklearn.metrics._classification.",
        "sklearn.metrics._ranking.",
        "sklearn.metrics._regression.",
    ],
    "ObjectNode": [
        "lightgbm.basic.Booster",
        "scipy.interpolate._bsplines.BSpline",
        "sklearn._loss.loss.",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.cluster._bisect_k_means._BisectingTree",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
        "sklearn.gaussian_process.kernels.",
        "sklearn.metrics._dist_metrics.",
        "sklearn.metrics._scorer.",
        "sklearn.model_selection._split.",
        "sklearn.multiclass._ConstantPredictor",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neural_network._stochastic_optimizers.",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "xgboost.core.Booster",
    ],
}
ALWAYS_ALLOWED = ["builtins", "collections", "numpy", "scipy"]


class NeedsCode(Exception):
    """Only a pickle can hold this state."""


def dumps(state: Any) -> bytes:
    """In the format of skops. XGBoost's and LightGBM's models are in their own formats within it."""
    skops = _skops()
    try:
        data = _canonical(skops.dumps(state))
    except (TypeError, RecursionError, pickle.PicklingError, AttributeError) as cause:
        raise NeedsCode(f"skops cannot write it ({cause})") from cause
    try:
        # The caller has run all of it already, so every package counts as allowed.
        _audit(data, [node["__module__"].partition(".")[0] for node in _nodes(_schema(data))])
    except OutfoldError as cause:
        raise NeedsCode(cause.message) from cause
    return data


def pickled(state: Any) -> bytes:
    """Unlike pickle's own, this holds lambdas, and the classes of scripts and notebooks."""
    data: bytes = importlib.import_module("cloudpickle").dumps(state)
    return data


def loads(backend: str, data: bytes, packages: Sequence[str]) -> Any:
    if backend == "pickle":
        # The engine gives a pickle to a host only with `allow_code`.
        return pickle.loads(data)
    if backend != "skops":
        raise refused("unknown_backend", f"scikit-learn's state cannot be `{backend}`", "Use the file as it was saved.")
    try:
        return _skops().loads(data, trusted=_audit(data, packages))
    except OutfoldError:
        raise
    except Exception as cause:
        hint = "Load it with the versions of the packages that saved it."
        raise refused("damaged_model", f"an estimator's state cannot be read: {cause!r}", hint, "bundle") from cause


def _audit(data: bytes, packages: Sequence[str]) -> list[str]:
    """The names that skops must be told to trust. Nothing is imported but from the lists and the allowed packages."""
    schema = _schema(data)
    if schema["protocol"] < OLDEST_PROTOCOL:
        raise refused("untrusted_type", "the state is in an old format of skops", "Use the file as it was saved.")
    untrusted: list[str] = _skops().get_untrusted_types(data=data)
    for loader, module, name in sorted({(n["__loader__"], n["__module__"], n["__class__"]) for n in _nodes(schema)}):
        full = f"{module}.{name}"
        # A vectorizer can be told to read files.
        if module.startswith("sklearn.feature_extraction") and name.endswith("Vectorizer"):
            raise _untrusted(full)
        if full not in untrusted or _is_listed(loader, module, name, packages):
            continue
        if loader != "ObjectNode":
            raise _untrusted(full)
        try:
            find_class(full, packages)
        except OutfoldError as cause:
            if cause.code == "package_not_allowed":
                raise
            raise _untrusted(full) from cause
    return untrusted


def _is_listed(loader: str, module: str, name: str, packages: Sequence[str]) -> bool:
    listed = TRUSTED.get(loader, []) if is_allowed(module, [*packages, *ALWAYS_ALLOWED]) else []
    if f"{module}." in listed:
        found = vars(importlib.import_module(module)).get(name)
        return getattr(found, "__module__", None) == module and isinstance(found, type) == (loader == "ObjectNode")
    return f"{module}.{name}" in listed


def _untrusted(name: str) -> OutfoldError:
    hint = "A model file may hold estimators, their numbers and a fixed list of helpers. Use it as it was saved."
    return refused(
        "untrusted_type", f"`{name}` is not among the types that load without running code", hint, "security"
    )


def _schema(data: bytes) -> Any:
    with ZipFile(io.BytesIO(data)) as archive:
        return json.loads(archive.read(SCHEMA))


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("__loader__"), str):
        yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _nodes(member)


def _canonical(data: bytes) -> bytes:
    """Without the addresses, random names and times that skops writes, so that equal models give equal files."""
    schema, members, written = _schema(data), {}, io.BytesIO()
    with ZipFile(io.BytesIO(data)) as archive:
        for node in _nodes(schema):
            node.pop("__id__", None)
            if "file" in node:
                content = archive.read(node["file"])
                node["file"] = f"{hashlib.sha256(content).hexdigest()[:32]}.{node['file'].rpartition('.')[2]}"
                members[node["file"]] = content
    with ZipFile(written, "w") as archive:
        for name, content in {SCHEMA: json.dumps(schema, separators=(",", ":")).encode(), **members}.items():
            archive.writestr(ZipInfo(name), content)
    return written.getvalue()


def _skops() -> Any:
    try:
        return importlib.import_module("skops.io")
    except ImportError as cause:
        message = "saving or loading scikit-learn's estimators needs skops"
        raise refused("missing_package", message, "Run: pip install 'outfold[sklearn]'") from cause
