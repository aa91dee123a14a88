"""scikit-learn's estimators, splitters and scorers as steps, and their place in model files."""

import io
import json
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import outfold
from outfold._objects import BUILT_IN_METRICS
from outfold.sklearn import _store
from outfold.sklearn._groups import grouped_inside

ROOT = Path(__file__).parents[3]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(36, 4))
Y = X @ [1, -1, 0.5, 0] + 0.3 * RANDOM.normal(size=36)
CLASSES = np.array([7, 2, 10])[np.digitize(Y, np.quantile(Y, [0.3, 0.7]))]
# Such ids put the rows in the order that they have here.
IDS = np.array([f"s{row:02}" for row in range(36)])
FOLDS = np.arange(36) % 3


SPLIT_BY_ROW = [
    ensemble.StackingRegressor([("inner", RidgeCV(cv=2))], Ridge(), cv=2),
    ensemble.GradientBoostingRegressor(n_estimators=5, n_iter_no_change=1, validation_fraction=0.3, random_state=0),
]


def run(*steps, x=X, y=Y, **options):
    defaults = {"sample": IDS, "folds": FOLDS, "nested": False, "threads": 1}
    return outfold.run(x, target=y, pipeline=list(steps), **defaults | options)


def assert_predicts_as(found, estimator, x=X, y=Y, **params):
    expected = cross_val_predict(estimator, x, y, cv=PredefinedSplit(FOLDS), params=params)
    np.testing.assert_allclose(found.oof["y_pred"], expected, rtol=1e-7)
    np.testing.assert_allclose(
        found.model.predict(x), clone(estimator).fit(x.copy(), y.copy(), **params).predict(x.copy()), rtol=1e-7
    )


def refusal(*steps, **options):
    with pytest.raises(outfold.OutfoldError) as caught:
        run(*steps, **options)
    return caught.value


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/scikit-learn.md").read_text(), re.DOTALL)
    names = {}
    with joblib.parallel_config(backend="sequential"):
        for example in examples:
            exec(example, names)
    assert len(examples) > 3 and names["search"].nested_score_ > 0


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(copy=False), SVR(C=3)),
        make_pipeline(SelectKBest(f_regression, k=3), PLSRegression(copy=False)),
        KNeighborsRegressor(3),
        GaussianProcessRegressor(),
        ensemble.ExtraTreesRegressor(2, random_state=1),
        ensemble.HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=3),
        ensemble.StackingRegressor([("ridge", Ridge())], Ridge(), cv=2),
        pytest.param(
            MLPRegressor(hidden_layer_sizes=(2,), max_iter=3, random_state=0),
            marks=pytest.mark.filterwarnings("ignore"),
        ),
        XGBRegressor(n_estimators=2),
        LGBMRegressor(n_estimators=2, min_child_samples=3, verbose=-1, n_jobs=1),
        SVC(class_weight={7: 9}),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        LGBMClassifier(n_estimators=2, min_child_samples=3, verbose=-1, n_jobs=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_object_predicts_as_itself_and_is_saved_without_code(estimator):
    y, before = CLASSES if is_classifier(estimator) else Y, pickle.dumps(estimator)
    found = run(estimator, y=y)
    assert pickle.dumps(estimator) == before
    assert_predicts_as(found, estimator, y=y)
    assert {artifact["backend"] for artifact in found.model.bundle()["artifacts"]} == {"skops"}
    loaded = outfold.load(found.model.to_bytes(), allow_imports=["xgboost", "lightgbm"])
    np.testing.assert_array_equal(loaded.predict(X), found.model.predict(X))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found.model)).predict(X), found.model.predict(X))


def test_objects_mix_with_built_in_steps_and_process_targets():
    found = run(
        "StandardScaler", PCA(3), {"preprocessing": PLSRegression(1)}, {"y_processing": PowerTransformer()}, "Ridge"
    )
    assert "sklearn.transform::PCA(n_components=3) > sklearn.transform::PLSRegression" in found.summary["best"]
    found = run("StandardScaler", PCA(3), {"y_processing": PowerTransformer()}, "Ridge")
    expected = make_pipeline(
        StandardScaler(), PCA(3), TransformedTargetRegressor(Ridge(), transformer=PowerTransformer())
    )
    assert_predicts_as(found, expected)
    assert refusal({"y_processing": Normalizer()}, "Ridge").code == "not_invertible"


def test_training_rows_get_what_fit_transform_gives():
    encoder = TargetEncoder(cv=KFold(3))
    assert_predicts_as(
        run(encoder, Ridge(), x=X.round(), allow="split_copies"), make_pipeline(encoder, Ridge()), x=X.round()
    )


def test_an_outlier_detector_is_a_filter():
    x = np.r_[X[:-1], [[30, 30, 30, 30]]]
    found = run({"exclude": ensemble.IsolationForest(n_estimators=10, contamination=0.02)}, "Ridge", x=x)
    assert found.summary["excluded"] == ["s35"]


def test_generators_set_an_objects_parameters():
    chain = make_pipeline(StandardScaler(), Ridge())
    steps = [
        {"model": SVR(epsilon=0.2), "_grid_": {"C": [1, 2]}},
        {"_range_": [1, 2], "param": "n_neighbors", "model": KNeighborsRegressor},
        {"class": chain, "params": {"ridge__alpha": {"_or_": np.array([3.0, 4.0])}}},
        {"model": chain, "_grid_": {"ridge": [SVR(C=5), DecisionTreeRegressor(max_depth=1)]}},
    ]
    expected = [
        *(SVR(epsilon=0.2, C=c) for c in (1, 2)),
        *map(KNeighborsRegressor, (1, 2)),
        *(
            make_pipeline(StandardScaler(), model)
            for model in (Ridge(3), Ridge(4), SVR(C=5), DecisionTreeRegressor(max_depth=1))
        ),
    ]
    errors = [
        metrics.root_mean_squared_error(Y, cross_val_predict(one, X, Y, cv=PredefinedSplit(FOLDS))) for one in expected
    ]
    np.testing.assert_allclose(run(*steps).leaderboard["rmse"], sorted(errors))
    assert "epsilon" in refusal({"model": SVR(), "_grid_": {"epsilom": [1, 2]}}).remediation_hint


@pytest.mark.parametrize(
    ("step", "name", "equal"),
    [
        ({"class": "sklearn.linear_model.Ridge", "params": {"alpha": 2}}, "Ridge", Ridge(2)),
        ({"class": "Ridge", "params": {"positive": True}}, "sklearn.regressor::Ridge", Ridge(positive=True)),
        ("SVR", "sklearn.regressor::SVR", SVR()),
        ("sklearn.svm._classes.SVR", "sklearn.regressor::sklearn", SVR()),
        ("sklearn.regressor::Ridge", "sklearn.regressor::Ridge", Ridge()),
        (
            {
                "class": "BaggingRegressor",
                "params": {"estimator": {"class": "SVR"}, "random_state": 0, "n_estimators": 2},
            },
            "sklearn.regressor::Bagging",
            ensemble.BaggingRegressor(SVR(), 2, random_state=0),
        ),
        (
            {"class": "xgboost.XGBRegressor", "params": {"n_estimators": 2}},
            "sklearn.regressor::xgb",
            XGBRegressor(n_estimators=2),
        ),
    ],
)
def test_a_name_runs_built_in_where_it_can(step, name, equal):
    found = run(step, allow_imports="xgboost")
    assert found.summary["best"].startswith(name)
    assert_predicts_as(found, equal)


def test_names_in_a_file_are_planned_run_and_refitted(tmp_path):
    (tmp_path / "search.yaml").write_text(
        "- {class: sklearn.transform::MinMaxScaler, params: {feature_range: [0, 2]}}\n- SVR\n"
    )
    roles = {"target": Y, "sample": IDS, "folds": FOLDS}
    assert outfold.plan(X, pipeline=tmp_path / "search.yaml", **roles)["n_variants"] == 1
    found = outfold.run(X, pipeline=tmp_path / "search.yaml", threads=1, out=tmp_path / "run", **roles)
    assert_predicts_as(found, make_pipeline(MinMaxScaler((0, 2)), SVR()))
    again = outfold.replay(tmp_path / "run", X, phase="refit", roles=roles, threads=1)
    np.testing.assert_array_equal(again.model.predict(X), found.model.predict(X))


def test_a_name_imports_only_estimators_of_allowed_packages(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lab_models").mkdir()
    (tmp_path / "lab_models/__init__.py").write_text("from pathlib import Path\n")
    (tmp_path / "lab_models/__main__.py").write_text("")
    (tmp_path / "lab_models/deep.py").write_text("from sklearn.svm import SVR\nclass Mine(SVR): pass\n")
    assert refusal("lab_models.deep.Mine").code == "package_not_allowed"
    assert "lab_models" not in sys.modules
    for name in (
        "lab_models.Path",
        "lab_models.__main__.Mine",
        "sklearn.datasets.load_iris",
        "sklearn.conftest.A",
        "SVRR",
    ):
        assert refusal(name, allow_imports="lab_models").code == "unknown_operator"
        assert refusal(f"sklearn.regressor::{name}", allow_imports="lab_models").code == "unknown_operator"
    assert not {"lab_models.__main__", "sklearn.conftest"} & set(sys.modules)
    content = run("lab_models.deep.Mine", allow_imports="lab_models").model.to_bytes()
    with pytest.raises(outfold.SecurityError, match="allow_imports"):
        outfold.load(content)
    np.testing.assert_allclose(outfold.load(content, allow_imports="lab_models").predict(X), SVR().fit(X, Y).predict(X))
    assert (
        refusal({"class": "FeatureAgglomeration", "params": {"memory": str(tmp_path)}}, "Ridge").code
        == "code_not_allowed"
    )
    nested = {"estimator": {"class": "FeatureAgglomeration"}, "estimator__memory": str(tmp_path)}
    assert refusal({"class": "BaggingRegressor", "params": nested}).code == "code_not_allowed"


def test_bad_parameters_end_the_run_and_bad_data_fails_its_candidate():
    assert "alpha" in refusal({"class": "Ridge", "params": {"alhpa": 1}}).remediation_hint
    assert refusal({"class": "Ridge", "params": {"alpha": -1}}).code == "invalid_parameter"
    assert "GradientBoostingRegressor" in refusal("GradientBoostingRegresor").__notes__[0]
    assert refusal(SVR(C=-1), "Ridge").code == "invalid_parameter"
    assert "FunctionTransformer" in refusal(np.sqrt, "Ridge").remediation_hint
    board = run({"_or_": [PCA(2), PCA(9)]}, "Ridge").leaderboard
    assert list(board["status"]) == ["ok", "failed"] and "n_components=9" in board["reason"][1]


def test_a_class_that_a_fold_lacks_keeps_its_column():
    y = np.where(np.arange(36) % 12 == 0, "b", np.where(Y > 0, "a", "c"))
    oof = run(XGBClassifier(n_estimators=2), y=y).oof
    assert not oof["y_prob_b"][FOLDS == 0].any() and oof["y_prob_b"][FOLDS == 1].all()
    assert (oof["y_pred"] == y).mean() > 0.6


def test_weights_reach_every_step_that_takes_them():
    weights = RANDOM.uniform(0.1, 5, 36)
    chain = make_pipeline(StandardScaler(), PCA(), Ridge(9))
    found = run(chain, KNeighborsRegressor(), weight=weights)
    assert_predicts_as(found, chain, standardscaler__sample_weight=weights, ridge__sample_weight=weights)
    assert "cannot use sample weights" in found.leaderboard["reason"][1]


class Witness(RegressorMixin, BaseEstimator):
    """Predicts 1 for a row whose first column it has been fitted on."""

    def fit(self, x, y):
        self.seen_ = x[:, 0]
        return self

    def predict(self, x):
        return np.isin(x[:, 0], self.seen_).astype(float)


@pytest.mark.parametrize("splitter", [KFold(3), KFold(4, shuffle=True), ShuffleSplit(6, test_size=0.5), GroupKFold(2)])
def test_a_splitter_never_splits_a_unit(splitter):
    groups, before = np.arange(36) % 9, repr(splitter)
    options = {"x": np.c_[groups, X], "group": groups, "folds": None}
    found = run(splitter, Witness(), **options)
    assert found.summary["n_folds"] == splitter.get_n_splits() and np.nanmax(found.oof["y_pred"]) == 0
    assert run(Witness(), split=splitter, **options).summary == found.summary and repr(splitter) == before


def test_a_single_split_sets_test_data_aside_and_too_many_folds_are_refused():
    summary = run(ShuffleSplit(1, test_size=6), KFold(3), "Ridge", folds=None).summary
    assert summary["test_score"] > 0 and summary["n_folds"] == 3
    assert refusal(KFold(2), KFold(3), "Ridge", folds=None).code == "invalid_holdout"
    assert re.search("2 units.*n_splits=5", refusal(KFold(5), "Ridge", group=np.arange(36) % 2, folds=None).message)


def test_a_class_weight_in_a_file_names_the_classes():
    found = run({"class": "LogisticRegression", "params": {"class_weight": {"7": 9}}}, y=CLASSES)
    assert_predicts_as(found, LogisticRegression(class_weight={7: 9}), y=CLASSES)


def test_a_frozen_step_is_used_as_it_was_fitted():
    frozen = FrozenEstimator(PCA(2).fit(RANDOM.normal(size=(9, 4))))
    assert_predicts_as(run(frozen, "Ridge"), make_pipeline(frozen, Ridge()))


def test_splitters_that_count_rows_are_run_in_time_or_refused():
    assert refusal(TimeSeriesSplit(), "Ridge", folds=None).code == "missing_times"
    found = run("Ridge", split=TimeSeriesSplit(2), time=-np.arange(36), folds=None)
    assert list(np.isnan(found.oof["y_pred"])) == [False] * 24 + [True] * 12
    assert "test_fold" in refusal(PredefinedSplit(FOLDS), "Ridge").remediation_hint


def test_an_estimators_own_folds_keep_units_whole():
    groups = np.arange(36) % 9
    stack = ensemble.StackingRegressor([("witness", Witness())], Ridge(fit_intercept=False), cv=3)
    # Had the stack's folds parted a group, its top would have learned that 1 means about 5.
    model = run(stack, x=np.c_[groups, X], y=Y + 5, group=groups, folds=None).model
    assert not model.predict(np.c_[groups, X]).any()


@pytest.mark.parametrize("model", SPLIT_BY_ROW, ids=lambda model: type(model).__name__)
def test_splits_that_units_do_not_reach_never_see_a_validation_row(model):
    groups, is_held = np.arange(36) % 9, FOLDS == 0
    first = run(model, group=groups).oof["y_pred"]
    # The fold's targets change, and the features of all its units but one.
    x, y = X + 5 * (is_held & (groups != 0))[:, np.newaxis], Y + 50 * is_held
    second = run(model, x=x, y=y, group=groups).oof["y_pred"]
    np.testing.assert_array_equal(first[groups == 0], second[groups == 0])
    assert (first != second)[~is_held].all()


def test_ridge_still_tunes_by_squared_error_when_its_folds_become_grouped():
    # R2 is undefined on these folds of one row, and the first alpha would win.
    groups, alphas = [0, 0, 1, 2, 3, 4], [1e4, 1e-3]
    x, ridge = X[:6, :1], RidgeCV(alphas)
    with grouped_inside(ridge, x, 3 * x[:, 0], np.array(groups)):
        ridge.fit(x, 3 * x[:, 0])
    assert ridge.alpha_ == 1e-3 and ridge.get_params() == RidgeCV(alphas).get_params()


def test_splits_by_row_number_are_not_given_to_a_step_behind_a_resampler():
    class Resampler(FunctionTransformer):
        def fit_resample(self, x, y):
            return x[::2], y[::2]

    for first, is_grouped in (FunctionTransformer(), True), (Resampler(), False):
        with grouped_inside(chain := make_pipeline(first, RidgeCV(cv=2)), X, Y, FOLDS):
            assert (chain[-1].cv != 2) == is_grouped


def test_a_generator_may_set_a_tuple():
    step = {"model": make_pipeline(MinMaxScaler(), Ridge()), "_grid_": {"minmaxscaler__feature_range": [(0, 9)]}}
    assert_predicts_as(run(step), make_pipeline(MinMaxScaler((0, 9)), Ridge()))


def test_a_scorer_chooses_on_the_classes_as_they_were_given():
    y = np.where(Y > 0.5, "yes", "no")
    steps = {"model": "LogisticRegression", "_grid_": {"C": [0.01, 10]}}
    found = run(steps, y=y, metric=metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no"))
    expected = metrics.fbeta_score(y, found.oof["y_pred"], beta=2, pos_label="no")
    assert found.summary["cv_score"] == pytest.approx(expected) == max(found.leaderboard["fbeta_score"])
    found = run(steps, y=y, metric="roc_auc")
    assert found.summary["cv_score"] == pytest.approx(found.leaderboard["auc"][0])
    found = run("Ridge", metric="neg_mean_absolute_error")
    assert found.summary["cv_score"] == pytest.approx(-found.leaderboard["mae"][0])
    assert "make_scorer" in refusal("Ridge", metric=metrics.mean_absolute_error).remediation_hint
    assert list(BUILT_IN_METRICS) == outfold.contract.schema("job")["$defs"]["Metric"]["enum"]


def test_results_and_files_are_the_same_on_any_back_end():
    steps = PCA(3, svd_solver="randomized"), {"model": ensemble.ExtraTreesRegressor(2), "_grid_": {"max_depth": [2, 3]}}
    state = pickle.dumps(np.random.get_state())
    alone = run(*steps)
    with joblib.parallel_config(backend="threading"):
        threaded = run(*steps, threads=2)
    for other in threaded, run(*steps, threads=2):
        assert other.summary == alone.summary and other.model.to_bytes() == alone.model.to_bytes()
    assert run(*steps, seed=1).summary["cv_score"] != alone.summary["cv_score"]
    assert pickle.dumps(np.random.get_state()) == state


def test_fits_run_in_joblibs_workers_and_their_exceptions_come_back():
    class Whereabouts(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            if y.min() > 50:
                raise KeyError("broken")
            self.place_ = 2 * (os.getpid() != parent) + (threading.current_thread() is not threading.main_thread())
            return self

        def predict(self, x):
            return np.full(len(x), self.place_)

    parent = os.getpid()
    for backend, place in ("loky", 2), ("threading", 1), ("sequential", 0):
        with joblib.parallel_config(backend=backend, n_jobs=2):
            assert set(run(Whereabouts(), threads=None).oof["y_pred"]) == {place}
            with pytest.raises(KeyError, match="broken") as caught:
                run(Whereabouts(), y=Y + 100, threads=None)
        assert "in fit" in str(caught.getrepr(style="native"))


def test_state_that_holds_code_needs_consent_both_ways(tmp_path):
    model = run(FunctionTransformer(lambda x: 2 * x), "Ridge").model
    with pytest.raises(outfold.SecurityError) as caught:
        model.save(tmp_path / "model.outfold")
    assert "<lambda>" in caught.value.__notes__[0] and not list(tmp_path.iterdir())
    model.save(tmp_path / "model.outfold", allow_code=True)
    with pytest.raises(outfold.SecurityError):
        outfold.load(tmp_path / "model.outfold")
    np.testing.assert_array_equal(
        outfold.load(tmp_path / "model.outfold", allow_code=True).predict(X), model.predict(X)
    )


@pytest.mark.parametrize(
    ("loader", "name", "code"),
    [
        ("FunctionNode", "os.getcwd", "untrusted_type"),
        ("FunctionNode", "sklearn.datasets._base.load_iris", "untrusted_type"),
        ("FunctionNode", "sklearn.metrics._regression.validate_params", "untrusted_type"),
        ("TypeNode", "sklearn.neighbors._kd_tree.KDTree", "untrusted_type"),
        ("ObjectNode", "sklearn.utils._testing.TempMemmap", "untrusted_type"),
        ("ObjectNode", f"{CountVectorizer.__module__}.CountVectorizer", "untrusted_type"),
        ("ObjectNode", "xgboost.core.Booster", "package_not_allowed"),
        ("ObjectNode", "colorsys.Anything", "package_not_allowed"),
    ],
)
def test_saved_state_that_names_anything_else_is_refused(loader, name, code):
    with zipfile.ZipFile(io.BytesIO(_store.dumps({"estimator": FunctionTransformer(np.sqrt)}))) as archive:
        schema = json.loads(archive.read("schema.json"))
    module, _, attribute = name.rpartition(".")
    edited = {"__loader__": loader, "__module__": module, "__class__": attribute}
    schema["content"]["estimator"]["content"]["content"]["func"] = edited
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    with pytest.raises(outfold.SecurityError) as caught:
        _store.loads("skops", content.getvalue(), ["sklearn"])
    assert caught.value.code == code


def test_a_reader_may_refuse_all_steps_that_are_not_built_in():
    with pytest.raises(outfold.OutfoldError, match="sklearn.regressor"):
        outfold.load(run(SVR()).model.to_bytes(), allow_imports=False)
    assert len(outfold.load(run("Ridge").model.to_bytes(), allow_imports=False).predict(X)) == 36


def test_the_adapter_gives_the_command_what_python_gets(tmp_path):
    table = np.c_[X.round(), Y, FOLDS]
    rows = [f"{id},{','.join(map(str, row))}" for id, row in zip(IDS, table, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join(["id,a,b,c,d,y,fold", *rows]))
    lightgbm = {"class": "lightgbm.LGBMRegressor", "params": {"n_estimators": 2, "min_child_samples": 3}}
    steps = [
        "TargetEncoder",
        {"_or_": ["SVR", lightgbm, {"class": "RadiusNeighborsRegressor", "params": {"radius": 0}}]},
    ]
    (tmp_path / "search.json").write_text(json.dumps(steps))
    options = {
        "target": "y",
        "sample": "id",
        "folds": "fold",
        "allow": "split_copies",
        "pipeline": tmp_path / "search.json",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    adapter = f"--adapter={sys.executable} -m outfold.sklearn.adapter lightgbm"
    command = [sys.executable, "-m", "outfold", "run", tmp_path / "data.csv", *flags, adapter, "--threads=1"]
    subprocess.run([*command, "--nested=off", f"--out={tmp_path / 'run'}"], check=True, capture_output=True)
    with pytest.warns(UserWarning, match="no neighbors"):
        found = outfold.run(tmp_path / "data.csv", allow_imports="lightgbm", threads=1, nested=False, **options)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["n_failed"] == 1 and summary["scores"] == found.summary["scores"]
    assert (tmp_path / "run/model.outfold").read_bytes() == found.model.to_bytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_runs_estimators_after_its_parent_has_started_workers():
    expected = run(SVR(), threads=2).summary
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_summary).get(60) == expected


def _summary():
    return run(SVR(), threads=2).summary


def test_an_interrupt_stops_fits_in_workers():
    class Endless(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            if len(x) == 23:
                os.kill(parent, signal.SIGINT)
            threading.Event().wait()

        def predict(self, x):
            raise AssertionError

    parent = os.getpid()
    with pytest.raises(KeyboardInterrupt):
        run(Endless(), folds=np.r_[np.zeros(13), np.ones(23)], threads=2)
    assert not multiprocessing.active_children()
