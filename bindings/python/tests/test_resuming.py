"""A search with scikit-learn's steps resumes only if the libraries' versions fix its results."""

import functools
import json
import shutil
import time

import numpy as np
import pytest
import scipy
import sklearn
import xgboost
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

import outfold
from outfold.sklearn._controller import Estimators
from outfold.sklearn._translate import translate

X = np.random.default_rng(0).normal(size=(30, 4))


class Mine(SVR):
    pass


@functools.wraps(f_regression)
def disguised(x, y):
    return f_regression(x, y)


def manifests(steps, packages=(), **settings):
    controller = Estimators(list(packages))
    translate({"pipeline": {"value": steps}, **settings}, controller.registry)
    return controller.manifests()


@pytest.mark.parametrize(
    ("steps", "options", "is_resumable"),
    [
        (["SVR"], {"packages": ["xgboost"]}, True),
        ([KFold(3), make_pipeline(SelectKBest(f_regression), FunctionTransformer(np.sqrt), SVR(C=2))], {}, True),
        ([{"model": xgboost.XGBRegressor(), "_grid_": {"missing": [np.nan, 0]}}], {"metric": "neg_max_error"}, True),
        (["SVR"], {"packages": ["lab_models"]}, False),
        ([Mine()], {}, False),
        ([make_pipeline(FunctionTransformer(lambda x: x), SVR())], {}, False),
        ([FunctionTransformer(np.frompyfunc(abs, 1, 1)), SVR()], {}, False),
        ([SelectKBest(disguised), SVR()], {}, False),
        ([{"model": SVR(), "_grid_": {"kernel": ["rbf", functools.partial(np.inner)]}}], {}, False),
        ([SVR()], {"metric": make_scorer(mean_pinball_loss, alpha=0.9)}, False),
    ],
)
def test_only_the_libraries_own_code_is_resumable(steps, options, is_resumable):
    assert {"resumable" in manifest["capabilities"] for manifest in manifests(steps, **options)} == {is_resumable}


def test_the_version_names_each_library():
    version = manifests([xgboost.XGBRegressor()])[0]["controller_version"]
    assert all(library.__version__ in version for library in (sklearn, np, scipy, xgboost))


def test_a_stopped_search_resumes_unless_a_library_has_changed(tmp_path, monkeypatch):
    def run(out, progress=None):
        steps = [{"model": SVR(), "_grid_": {"C": list(range(1, 25))}}]
        options = {"pipeline": steps, "nested": False, "threads": 1, "progress": progress}
        found = outfold.run(X, target=X.sum(axis=1), out=tmp_path / out, **options)
        return found.summary, json.loads((tmp_path / out / "timing.json").read_text())["resumed"]

    def slow_fit(*arguments, fit=SVR.fit, **keywords):
        if (tmp_path / "stopped/.outfold-journal").exists():
            raise InterruptedError
        # A quick search saves nothing.
        time.sleep(0.04)
        return fit(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(SVR, "fit", slow_fit)
        # Progress that takes longer to show than to change must not hold the fits up for good.
        run("stopped", progress=lambda _: time.sleep(0.1))
    shutil.copytree(tmp_path / "stopped", tmp_path / "upgraded")
    (resumed, count), (whole, _) = run("stopped"), run("whole")
    assert count > 0 and resumed["scores"] == whole["scores"]
    monkeypatch.setattr(scipy, "__version__", "99.0")
    assert run("upgraded")[1] == 0
