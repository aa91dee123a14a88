"""Writes data/: synthetic tables, and what scikit-learn, SciPy and NumPy make of them. It never calls outfold."""

import hashlib
import itertools
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn import metrics
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

Array = NDArray[Any]
Document = dict[str, Any]

DATA = Path(__file__).with_name("data")
SAMPLES, NEW, FOLDS = 24, 3, 4
AXIS = list(range(1100, 1132, 2))
IDS = [f"s{sample:02}" for sample in range(SAMPLES)]
CLASSES = np.array(["barley", "rye", "épeautre"])


def simulate() -> tuple[Array, Array, Array]:
    """Two scans of each sample, and its target and class.

    Spectra are multiples of 2^-12, so f32 holds them exactly. Targets are multiples of 2^-4, so their sums are exact.
    """
    random = np.random.default_rng(0)
    bands = np.exp(-np.square((np.linspace(0, 1, len(AXIS)) - np.array([[0.15], [0.4], [0.65], [0.9]])) / 0.15))
    amounts = random.uniform(0.5, 1.5, (SAMPLES + NEW, len(bands)))
    per_scan = (2 * len(amounts), 1)
    scans = np.repeat(amounts @ bands, 2, axis=0) * random.normal(1, 0.1, per_scan) + random.normal(0, 0.1, per_scan)
    targets = random.normal(10 + amounts @ [4, -3, 1, 0], 0.2)[:SAMPLES]
    thirds = np.argsort(np.argsort(random.normal(targets, 0.5))) * len(CLASSES) // SAMPLES
    return np.round(random.normal(scans, 0.01) * 4096) / 4096, np.round(targets * 16) / 16, CLASSES[thirds]


ALL_SCANS, Y, KIND = simulate()
SCANS, NEW_SCANS = ALL_SCANS[: 2 * SAMPLES], ALL_SCANS[2 * SAMPLES :]
FIRST_SCANS = SCANS[::2]
FOLD = np.arange(SAMPLES) % FOLDS
EVERY = np.full(SAMPLES, True)
SNV = FunctionTransformer(zscore, kw_args={"axis": 1})


def by_sample(per_scan: Array) -> Array:
    return per_scan.reshape(-1, 2, *per_scan.shape[1:])


def rmse(predicted: Array, chosen: Array = EVERY) -> float:
    return float(metrics.root_mean_squared_error(Y[chosen], predicted))


def fitted(model: Any, chosen: Array = EVERY, targets: Array = Y) -> Any:
    return clone(model).fit(SCANS[chosen.repeat(2)], targets[chosen].repeat(2))


def out_of_fold(model: Any, chosen: Array = EVERY, targets: Array = Y, method: str = "predict") -> Array:
    """The predictions for both scans of each chosen sample."""
    x, y, folds = SCANS[chosen.repeat(2)], targets[chosen].repeat(2), PredefinedSplit(FOLD[chosen].repeat(2))
    return by_sample(cross_val_predict(model, x, y, cv=folds, method=method))


def search() -> Document:
    derivative = FunctionTransformer(savgol_filter, kw_args={"window_length": 5, "polyorder": 2, "deriv": 1})
    choices = itertools.product([None, SNV], [None, derivative], [1, 2, 3, 4])
    models = [make_pipeline(*steps, PLSRegression(count, scale=False)) for *steps, count in choices]

    def scores(chosen: Array) -> list[float]:
        return [rmse(out_of_fold(model, chosen).mean(axis=1), chosen) for model in models]

    nested = np.empty(SAMPLES)
    for fold in range(FOLDS):
        inner_best = fitted(models[np.argmin(scores(FOLD != fold))], FOLD != fold)
        nested[FOLD == fold] = by_sample(inner_best.predict(SCANS)).mean(axis=1)[FOLD == fold]
    ranked, best = sorted(scores(EVERY)), models[np.argmin(scores(EVERY))]
    rows = fitted(best).predict(NEW_SCANS)
    return {
        "summary": {"cv_score": ranked[0], "nested_score": rmse(nested), "n_variants": len(models)},
        "leaderboard": {"rank": list(range(1, len(models) + 1)), "rmse": ranked},
        "oof": {"sample": IDS, "fold": FOLD.astype(str), "y": Y, "y_pred": out_of_fold(best).mean(axis=1)},
        "rows": rows,
        "samples": {"sample": ["n0", "n1", "n2"], "y_pred": by_sample(rows).mean(axis=1)},
    }


def stack() -> Document:
    def fit(chosen: Array) -> Any:
        bases = [("pls", make_pipeline(SNV, PLSRegression(3, scale=False))), ("ridge", Ridge(0.1))]
        model = StackingRegressor(bases, Ridge(1.0), cv=PredefinedSplit(FOLD[chosen]))
        return model.fit(FIRST_SCANS[chosen], Y[chosen])

    oof = np.choose(FOLD, [fit(FOLD != fold).predict(FIRST_SCANS) for fold in range(FOLDS)])
    return {"oof": {"sample": IDS, "y_pred": oof}, "rows": fit(EVERY).predict(NEW_SCANS)}


def classifier() -> Document:
    model = make_pipeline(PCA(4), LinearDiscriminantAnalysis())
    chances = out_of_fold(model, targets=KIND, method="predict_proba").mean(axis=1)
    called, rows = CLASSES[chances.argmax(axis=1)], fitted(model, targets=KIND).predict_proba(NEW_SCANS)
    return {
        "leaderboard": {
            "balanced_accuracy": [metrics.balanced_accuracy_score(KIND, called)],
            "f1": [metrics.f1_score(KIND, called, average="macro")],
            "log_loss": [metrics.log_loss(KIND, chances)],
        },
        "oof": {"kind": KIND, "kind_pred": called},
        "rows": rows.ravel(),
        "samples": {"kind_pred": CLASSES[by_sample(rows).mean(axis=1).argmax(axis=1)]},
    }


def ridge() -> Document:
    model = Ridge(0.1)
    oof = cross_val_predict(model, FIRST_SCANS, Y, cv=PredefinedSplit(FOLD))
    return {
        "oof": {"sample": IDS, "y_pred": oof},
        "rows": clone(model).fit(FIRST_SCANS, Y).predict(NEW_SCANS),
        "largest_oof": {"y_pred": out_of_fold(model).max(axis=1)},
        "largest_samples": {"y_pred": by_sample(fitted(model).predict(NEW_SCANS)).max(axis=1)},
    }


def offset() -> Document:
    """The host's model, with k of 0.02 and 0.5."""
    means = np.array([Y[FOLD != fold].mean() for fold in FOLD])
    oof = {k: means + k * by_sample(SCANS.sum(axis=1)).mean(axis=1) for k in (0.02, 0.5)}
    assert rmse(oof[0.02]) < rmse(oof[0.5])
    return {
        "leaderboard": {"status": ["ok", "ok", "failed"], "rmse": [*map(rmse, oof.values()), None]},
        "oof": {"y_pred": oof[0.02]},
        "rows": Y.mean() + 0.02 * NEW_SCANS.sum(axis=1),
        "location": {"uri": "shelf:mean", "sha256": hashlib.sha256(struct.pack("<d", Y.mean())).hexdigest()},
    }


def matrix(values: Array, dtype: str = "f64") -> Document:
    return {"rows": len(values), "columns": values.shape[1], "values": values.ravel(), "dtype": dtype}


def source(name: str, **axis: Any) -> Document:
    axes = [{"name": "sample", "kind": "sample"}, {"name": "x", **axis}]
    form = {"id": "spectrum", "type_id": "signal", "rank": 2, "axes": axes}
    return {"id": name, "native_representation": form, "granularity": "per_sample_repeated"}


def header(name: str, columns: list[str], rows: list[str]) -> Document:
    return {"feature_set_id": name, "representation_id": "spectrum", "feature_names": columns, "observation_ids": rows}


def lab() -> Document:
    """The first scans, as a provider takes them."""
    nir = source("nir", kind="spectral", size=len(AXIS), coordinates=AXIS)
    schema = {"dataset_id": "lab", "sample_ids": IDS, "sources": [nir], "targets": ["y"]}
    records = [
        {"observation_id": f"{name}a", "sample_id": name, "source_id": "nir", "metadata": {"fold": str(fold)}}
        for name, fold in zip(IDS, FOLD, strict=True)
    ]
    rows = header("nir", [str(at) for at in AXIS], [f"{name}a" for name in IDS])
    return {
        "request": {"schema": schema, "relations": {"records": records}},
        "targets": [{"target_id": "y", "sample_ids": IDS, "values": Y}],
        "buffers": [{"header": rows, "matrix": matrix(FIRST_SCANS)}],
    }


def pair() -> Document:
    """Two sources small enough to fuse by eye: `nir` has two scans of s1, and `mir` has two of s2 and none of s3."""
    owners = {"n1": "s1", "n2": "s1", "n3": "s2", "n4": "s3", "m1": "s2", "m2": "s1", "m3": "s2"}
    records = [
        {
            "observation_id": row,
            "sample_id": sample,
            "group_id": "g2" if sample == "s3" else "g1",
            "source_id": "nir" if row.startswith("n") else "mir",
            "tags": ["late"] if row == "n2" else [],
        }
        for row, sample in owners.items()
    ]
    sources = [source(name, kind="feature") for name in ("nir", "mir")]
    schema = {"dataset_id": "pair", "sample_ids": ["s1", "s2", "s3"], "sources": sources}
    nir, mir = np.array([[0.1, 2], [3, 4], [5, 6], [7, 8]]), np.array([[30.0], [10], [20]])
    fused = np.column_stack([nir, np.array([10, 10, (20 + 30) / 2, -1])]).ravel()
    return {
        "request": {"schema": schema, "relations": {"records": records}},
        "targets": [{"target_id": "fat", "sample_ids": ["s3", "s1", "s2"], "values": [None, 1.5, 2.5]}],
        "buffers": [
            {"header": header("nir", ["a", "b"], ["n1", "n2", "n3", "n4"]), "matrix": matrix(nir)},
            {"header": header("mir", ["c"], ["m3", "m2", "m1"]), "matrix": matrix(mir, "f32")},
        ],
        "sources": [{"source_id": name, "feature_set_id": name} for name in ("nir", "mir")],
        "fused_f64": fused,
        "fused_f32": fused.astype(np.float32),
    }


def manifest(kind: str, name: str, **more: str) -> Document:
    return {
        "schema_version": 1,
        "controller_id": f"conformance.{kind}",
        "controller_version": "1",
        "operator_kind": kind,
        "operator_selectors": {"names": [name]},
        "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
        "capabilities": ["deterministic", "emits_predictions", "emits_artifacts"],
        **more,
    }


def write_tables() -> Document:
    """Gives the cells of the Arrow stream."""

    def spectra(values: Array) -> Document:
        return dict(zip(map(str, AXIS), values.T, strict=True))

    roles = {"sample": np.array(IDS), "fold": FOLD, "y": Y, "kind": KIND}
    scans = pl.DataFrame({name: column.repeat(2) for name, column in roles.items()} | spectra(SCANS))
    scans.reverse().write_csv(DATA / "scans.csv")
    new = pl.DataFrame({"sample": np.repeat(["n0", "n1", "n2"], 2)} | spectra(NEW_SCANS))
    new.select(reversed(new.columns)).write_csv(DATA / "new.csv")

    cells: Document = {"name": ["007", None, "épeautre 🌾"], "wide": [0.1, None, -1e300], "narrow": [0.5, 1.5, None]}
    schema = pa.schema({"name": pa.string(), "wide": pa.float64(), "narrow": pa.float32()})
    with pa.ipc.new_stream(DATA / "gaps.arrows", schema) as stream:
        stream.write_table(pa.table(cells, schema), max_chunksize=2)
    return cells


def main() -> None:
    labels = [{"name": "sample", "text": IDS}, {"name": "fold", "text": FOLD.astype(str)}, {"name": "y", "numbers": Y}]
    values = {
        "gaps": write_tables(),
        "x": matrix(FIRST_SCANS),
        "x_f32": matrix(FIRST_SCANS, "f32"),
        "labels": labels,
        "new": matrix(NEW_SCANS),
        "new_f32": matrix(NEW_SCANS, "f32"),
        "roles": {"target": "y", "sample": "sample", "folds": "fold"},
        "manifests": [manifest("regressor", "Offset"), manifest("aggregator", "Largest")],
        "host_only_manifests": [manifest("regressor", "Offset", artifact_policy="host_only")],
    } | {part.__name__: part() for part in (pair, lab, search, stack, classifier, ridge, offset)}
    lines = [f'"{name}": {json.dumps(value, default=lambda array: array.tolist())}' for name, value in values.items()]
    (DATA / "values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
