"""`outfold explain`, beside scikit-learn."""

import io
import shlex
import sys

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from workbench import ROLES, SNV, model, op, pls, spectra, split

ADAPTER = shlex.join([sys.executable, str(ROOT / "examples/adapter/adapter.py")])
STACK = [{"branch": [["SNV", pls(2)], [pls(3)]]}, {"merge": "predictions"}, {"model": "Ridge"}]


def table(outfold, *arguments, **flags):
    return pl.read_csv(io.StringIO(outfold("explain", *arguments, **flags).stdout), schema_overrides={"feature": str})


def linear(coefficients, x, column="y"):
    return coefficients[column][0] + x @ coefficients[column].to_numpy()[1:]


@pytest.fixture
def data(tmp_path):
    return spectra().write(tmp_path / "data.csv")


@pytest.fixture
def measures(tmp_path):
    """`y` needs `a` and `b`, and not `c`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    y = x @ [2, 1, 0] + 0.3 * rng.normal(size=200)
    frame = pl.from_numpy(x, ["a", "b", "c"]).with_columns(y=y, fold=np.arange(200) % 5)
    frame.write_csv(tmp_path / "measures.csv")
    return frame


@pytest.mark.parametrize("scale", [False, True])
def test_pls_coefficients_are_in_the_units_of_the_inputs(outfold, tmp_path, scale):
    (tmp_path / "five.csv").write_text("a,b,y\n1,10,1\n2,30,2\n3,20,3\n4,50,5\n5,40,4\n")
    run = outfold.run("five.csv", pipeline=[pls(2, scale)], target="y", features="a,b")
    coefficients = table(outfold, run.model, table="coefficients")
    assert coefficients["feature"].to_list() == ["(intercept)", "a", "b"]
    np.testing.assert_allclose(coefficients["y"], [0, 0.5, 0.05], atol=1e-12)


def test_coefficients_give_the_predictions_through_linear_steps_for_each_target(outfold, tmp_path):
    train = spectra()
    train.write(tmp_path / "two.csv", z=train.y**2)
    steps = [op("SavitzkyGolay", window_length=7, deriv=1), "StandardScaler", op("PCA", n_components=6)]
    pipeline = [*steps, {"y_processing": "MinMaxScaler"}, pls(3)]
    run = outfold.run("two.csv", pipeline=pipeline, **ROLES | {"target": ["y", "z"]})
    new = spectra(seed=1)
    new.frame().drop("id").write_csv(tmp_path / "new.csv")
    predicted, coefficients = outfold.predict(run.model, "new.csv"), table(outfold, run.model, table="coefficients")

    assert outfold.json("explain", run.model)["coefficients_after"] is None
    assert coefficients["position"][1:].to_list() == list(range(1100, 1196, 2))
    for target in "yz":
        np.testing.assert_allclose(linear(coefficients, new.x, target), predicted.numbers(f"{target}_pred"), atol=1e-9)


def test_coefficients_behind_snv_say_what_they_apply_to(outfold, data):
    run, train = outfold.run(data, pipeline=["SNV", "Detrend", pls(4)], **ROLES), spectra()
    spectra().frame().drop("id").write_csv(outfold.folder / "rows.csv")
    written = outfold("explain", run.model, out="b.csv")
    coefficients = pl.read_csv(outfold.folder / "b.csv")
    predicted = outfold.predict(run.model, "rows.csv").numbers("y_pred")

    np.testing.assert_allclose(linear(coefficients, SNV.transform(train.x)), predicted, atol=1e-9)
    assert outfold.json("explain", run.model)["coefficients_after"] == "SNV"
    assert "output of SNV" in written.stderr
    assert "NOT apply to the raw inputs" in outfold("explain", run.model).stdout


def test_each_category_has_a_coefficient(outfold, measures, tmp_path):
    kinds = np.array(["oak", "ash", "elm"])[np.arange(200) % 3]
    measures.with_columns(kind=kinds, y=pl.col("y") + 5 * (kinds == "elm")).write_csv(tmp_path / "kinds.csv")
    run = outfold.run("kinds.csv", pipeline=["Ridge"], target="y", folds="fold")
    found = dict(table(outfold, run.model, table="coefficients").select("feature", "y").rows())
    assert found["kind=elm"] - found["kind=oak"] == pytest.approx(5, abs=0.2)
    assert found["kind=ash"] - found["kind=oak"] == pytest.approx(0, abs=0.2)


def test_a_classifier_s_coefficients_give_its_scores(outfold, measures, tmp_path):
    labels = np.array(["low", "mid", "top"])[np.digitize(measures["y"], [-1, 1])]
    measures.with_columns(y=labels).write_csv(tmp_path / "classes.csv")
    run = outfold.run("classes.csv", pipeline=["LinearDiscriminantAnalysis"], target="y", folds="fold")
    coefficients, x = table(outfold, run.model, table="coefficients"), measures["a", "b", "c"].to_numpy()
    odds = np.exp(np.column_stack([linear(coefficients, x, name) for name in ("low", "mid", "top")]))
    expected = LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), expected, atol=1e-8)


@pytest.mark.parametrize(("scale", "targets"), [(False, ["y"]), (True, ["y"]), (True, ["y", "z"])])
def test_vip_follows_from_scikit_learn_s_components(outfold, tmp_path, scale, targets):
    train = spectra()
    train.write(tmp_path / "two.csv", z=100 * train.y**2)
    y = np.column_stack([train.y, 100 * train.y**2][: len(targets)])
    fit = PLSRegression(4, scale=scale, tol=1e-24, max_iter=5000).fit(SNV.transform(train.x), y)
    explained = (fit.y_loadings_**2).sum(0) * (fit.x_scores_**2).sum(0)
    expected = np.sqrt(48 * fit.x_weights_**2 @ explained / explained.sum())

    run = outfold.run("two.csv", pipeline=["SNV", pls(4, scale)], **ROLES | {"target": targets})
    np.testing.assert_allclose(table(outfold, run.model, table="vip")["vip"], expected, rtol=1e-6)


def test_importance_is_the_mean_loss_over_all_swaps_within_folds(outfold, measures):
    x, y, fold = measures["a", "b", "c"].to_numpy(), measures["y"].to_numpy(), measures["fold"].to_numpy()
    plain, swapped = [], []
    for held in (fold == one for one in range(5)):
        fit = LinearRegression().fit(x[~held], y[~held])
        errors = fit.predict(x[held]) - y[held]
        changes = (x[held][None] - x[held][:, None]) * fit.coef_
        plain.append(errors)
        swapped.append((errors[:, None, None] + changes)[~np.eye(40, dtype=bool)])
    expected = np.sqrt(np.mean(np.square(swapped), (0, 1))) - np.sqrt(np.mean(np.square(plain)))

    run = outfold.run("measures.csv", pipeline=["LinearRegression"], target="y", folds="fold")
    found = table(outfold, run.model, "measures.csv", table="importance", repeats=40)
    assert found["feature"].to_list() == ["a", "b", "c"]
    np.testing.assert_allclose(found["importance"], expected, rtol=0.03, atol=0.002)


@pytest.mark.parametrize("splitter", ["KFold", "LeaveOneGroupOut"])
def test_a_feature_that_only_names_the_group_has_no_importance(outfold, measures, tmp_path, splitter):
    """A model that saw a group's rows would lose much without `c`, and a swap within a group would leave `b` alone."""
    rng, group = np.random.default_rng(1), np.arange(200) // 20
    b, c, offset = (rng.normal(size=10)[group] for _ in range(3))
    frame = measures.with_columns(b=b, c=c, site=group, y=pl.col("a") + 4 * b + 0.3 * offset).drop("fold")
    frame.write_csv(tmp_path / "sites.csv")
    run = outfold.run("sites.csv", pipeline=[split(splitter), "Ridge"], target="y", group="site")
    a, b, c = table(outfold, run.model, "sites.csv", table="importance")["importance"]
    assert b > a > 0.5
    assert abs(c) < 0.2


def test_bands_find_the_channels_that_matter(outfold, tmp_path):
    train, rng = spectra(), np.random.default_rng(0)
    x = rng.normal(size=train.x.shape)
    x[:, 20:24] += 5 * train.y[:, None]
    train.but(x=x).write(tmp_path / "peak.csv")
    run = outfold.run("peak.csv", pipeline=[model("KNeighborsRegressor")], **ROLES)
    found = table(outfold, run.model, "peak.csv", table="importance", bands=12).sort("importance", descending=True)
    assert len(found) == 12
    assert found.row(0)[:3] == ("1140 to 1146", 1140, 1146)
    assert found["importance"][0] > 10 * found["importance"][1]


@pytest.mark.parametrize(
    ("pipeline", "flags"),
    [(STACK, {}), (["MSC", "example.scaler::StandardScaler", "example.ridge::Ridge"], {"adapter": ADAPTER})],
)
def test_importance_refits_the_folds_of_the_run_for_stacks_and_hosts(outfold, data, pipeline, flags):
    run = outfold.run(data, pipeline=pipeline, **ROLES, **flags)
    summary = outfold.json("explain", run.model, data, bands=3, repeats=1, **flags)
    assert summary["tables"][0] == "importance"
    assert summary["score"] == pytest.approx(run.summary["cv_score"], rel=1e-9)


def test_importance_depends_on_its_seed_alone(outfold, data, tmp_path):
    run = outfold.run(data, pipeline=["MSC", pls(3)], **ROLES)
    pl.read_csv(data).reverse().write_csv(tmp_path / "reversed.csv")
    first = outfold("explain", run.model, data, table="importance", threads=1).stdout
    assert outfold("explain", run.model, "reversed.csv", table="importance", threads=3).stdout == first
    assert outfold("explain", run.model, data, table="importance", seed=1).stdout != first


def test_other_data_gets_the_contributions_that_a_replay_gives(outfold, data, tmp_path):
    run, new = outfold.run(data, pipeline=[pls(3)], **ROLES), spectra(6, seed=1).write(tmp_path / "new.csv")
    summary = outfold.json("explain", run.model, new)
    assert summary["tables"] == ["contributions", "coefficients", "vip"]
    assert "differs from the model's training data" in summary["notes"][0]
    for source in (new, data):
        replayed = outfold("replay", run.model, source, phase="explain").stdout
        assert outfold("explain", run.model, source, table="contributions").stdout == replayed


def test_what_cannot_be_explained_is_refused(outfold, data, tmp_path):
    run = outfold.run(data, pipeline=[model("KNeighborsRegressor")], **ROLES)
    new = spectra(seed=1).write(tmp_path / "new.csv")
    assert outfold.json("explain", run.model)["tables"] == []
    assert outfold.refusal("explain", run.model, table="coefficients")["code"] == "unknown_table"
    assert outfold.refusal("explain", run.model, new, method="importance")["code"].startswith("training_")
    assert outfold.refusal("explain", run.model, data, out=data)["code"] == "output_is_input"
    assert outfold.refusal("explain", run.model, bands=3)["code"] == "invalid_option"
    for flags in ({"repeats": 0}, {"bands": 0}, {"method": "contributions", "seed": 1}):
        assert outfold.refusal("explain", run.model, data, **flags)["code"] == "invalid_option"
