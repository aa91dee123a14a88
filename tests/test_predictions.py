"""Intervals, prediction sets and domain flags, and the manual's page on them."""

import json
import re
import shlex
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, Rows
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from workbench import ROLES, by_sample, model, op, out_of_fold, pls, rmse, spectra

STACK = [{"branch": [["SNV", pls(2)], [pls(3)]]}, {"merge": "predictions"}, {"model": "Ridge"}]


@pytest.fixture
def data(tmp_path):
    return spectra().write(tmp_path / "data.csv")


def half_width(predicted, target="y"):
    lower, middle, upper = (predicted.numbers(f"{target}_{end}") for end in ("lower", "pred", "upper"))
    np.testing.assert_allclose(upper - middle, middle - lower)
    return (upper - middle)[0]


def conformal(errors, level):
    """The error of rank `level * (n + 1)`."""
    return np.quantile(np.abs(errors), level, method="weibull")


def outside(predicted):
    return np.array(predicted.texts("outside_domain")) == "true"


def test_an_interval_comes_from_the_nested_errors_of_samples(outfold, data):
    train, candidates = spectra(), [PLSRegression(count, scale=False) for count in range(1, 13)]

    def search(train, held):
        best = min(candidates, key=lambda candidate: rmse(train, out_of_fold(candidate, train)))
        return best.fit(train.x, train.y).predict(held.x)

    errors = by_sample(train, out_of_fold(search, train) - train.y)
    run = outfold.run(data, pipeline=[pls((1, 12))], **ROLES)
    selected = run.oof.numbers("y_pred") - run.oof.numbers("y")
    for level in (0.5, 0.9, 0.95):
        assert half_width(outfold.predict(run.model, data, interval=level)) == pytest.approx(conformal(errors, level))
    assert conformal(selected, 0.95) != pytest.approx(conformal(errors, 0.95))


def test_each_target_has_its_own_interval_and_a_lone_candidate_needs_no_nesting(outfold, tmp_path):
    train = spectra()
    train.write(tmp_path / "two.csv", z=50 * train.y**2)
    run = outfold.run("two.csv", pipeline=[pls(4)], nested="off", **ROLES | {"target": ["y", "z"]})
    predicted = outfold.predict(run.model, "two.csv", interval=0.8)
    for target in "yz":
        errors = run.oof.numbers(f"{target}_pred") - run.oof.numbers(target)
        assert half_width(predicted, target) == pytest.approx(conformal(errors, 0.8))


def test_a_large_group_counts_as_one_unit(outfold, tmp_path):
    train = spectra(samples=60)
    number = np.array([int(sample[1:]) for sample in train.sample])
    train.y[number >= 18] += 1
    train.write(tmp_path / "groups.csv", lot=np.minimum(number, 18))
    run = outfold.run("groups.csv", pipeline=[pls(4)], target="y", sample="id", group="lot")
    errors = np.abs(run.oof.numbers("y_pred") - run.oof.numbers("y"))
    weights = np.where(np.arange(60) < 18, 1, 1 / 42)
    low, high = np.quantile(errors, [0.68, 0.7 * 20 / 19], weights=weights, method="inverted_cdf")

    assert low <= half_width(outfold.predict(run.model, "groups.csv", interval=0.7)) <= high + 1e-12
    assert not low <= conformal(errors, 0.7) <= high
    assert half_width(outfold.predict(run.model, "groups.csv", interval=0.95)) > high
    refusal = outfold.refusal("predict", run.model, "groups.csv", interval=0.96)
    assert (refusal["code"], "needs 24 held-out units" in refusal["message"]) == ("too_few_units", True)


def test_a_set_holds_the_predicted_class_and_each_that_is_likely_enough(outfold, tmp_path):
    train, classes = spectra(60), ["high", "low", "mid"]
    labels = np.array(["low", "mid", "high"])[np.digitize(train.y, [-1.3, -0.7])]
    train.but(y=labels).write(tmp_path / "classes.csv")
    run = outfold.run("classes.csv", pipeline=[model("PLSDA", n_components=3)], **ROLES)
    least = 1 - conformal([1 - float(row[f"y_prob_{row['y']}"]) for row in run.oof], 0.9)

    predicted = pl.DataFrame(outfold.json("predict", run.model, "classes.csv", interval=0.9))
    for name in classes:
        expected = (predicted[f"y_prob_{name}"] >= least) | (predicted["y_pred"] == name)
        assert predicted[f"y_set_{name}"].to_list() == expected.to_list()
    assert predicted.select(pl.sum_horizontal("^y_set_.*$")).to_series().max() > 1
    assert "outside_domain" not in outfold("predict", run.model, "classes.csv", interval=0.9, domain="off").stderr


def test_intervals_that_would_mislead_are_refused(outfold, data, tecator):
    unnested = outfold.run(data, pipeline=[pls((1, 3))], nested="off", **ROLES)
    refusal = outfold.refusal("predict", unnested.model, data, interval=0.9)
    assert (refusal["code"], "nesting on" in refusal["remediation_hint"]) == ("no_calibration", True)
    released = ROOT / "tests/released/format-1/msc-pls.outfold"
    assert outfold.refusal("predict", released, tecator, interval=0.9)["code"] == "no_calibration"
    for level in (0, 1, 90, "nan"):
        assert outfold.refusal("predict", unnested.model, data, interval=level)["code"] == "invalid_option"


def test_the_model_file_stays_small_and_names_no_sample(outfold, tmp_path):
    spectra(samples=700, channels=16).write(tmp_path / "many.csv")
    run = outfold.run("many.csv", pipeline=[pls(3)], **ROLES)
    calibration = json.loads(zipfile.ZipFile(run.model).read("manifest.json"))["calibration"]
    assert (calibration["n_units"], len(calibration["errors"][0]["quantiles"])) == (700, 500)
    assert b"s123" not in run.model.read_bytes()
    errors = run.oof.numbers("y_pred") - run.oof.numbers("y")
    found = half_width(outfold.predict(run.model, "many.csv", interval=0.9))
    assert found == pytest.approx(conformal(errors, 0.9), rel=0.01)


def test_t2_and_q_are_those_of_scikit_learn_s_principal_components(outfold, tmp_path):
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(10, 48))
    train, new = spectra(), spectra(seed=1)
    x, other = (rng.normal(size=(len(train.y), 10)) @ loadings + 0.05 * rng.normal(size=train.x.shape) for _ in "ab")
    train.but(x=x).write(tmp_path / "train.csv")
    pca = PCA(10).fit(x)
    scores = pca.transform(other)
    t2, q = (scores**2 / pca.explained_variance_).sum(1), ((other - pca.inverse_transform(scores)) ** 2).sum(1)

    run = outfold.run("train.csv", pipeline=[pls(2)], **ROLES)
    predicted = outfold.predict(run.model, new.but(x=other).write(tmp_path / "new.csv"))
    for column, statistic in (("t2_ratio", t2), ("q_ratio", q)):
        limits = by_sample(new, statistic) / predicted.numbers(column)
        np.testing.assert_allclose(limits, limits[0], rtol=1e-4)
        assert np.quantile(statistic, 0.9) < limits[0] < 10 * np.median(statistic)


@pytest.mark.parametrize(
    "pipeline", [["SNV", pls(3)], [op("PCA", n_components=2), "Ridge"], [model("KNeighborsRegressor")], STACK]
)
def test_a_foreign_peak_is_flagged_and_ordinary_samples_are_not(outfold, tmp_path, pipeline):
    everything = spectra(samples=100, channels=200)
    train, new = everything.rows(everything.fold < 2), everything.rows(everything.fold >= 2)
    run = outfold.run(train.write(tmp_path / "train.csv"), pipeline=pipeline, target="y", sample="id")
    new.x[new.sample == new.sample[0], 100:104] += 0.3
    printed = outfold("predict", run.model, new.write(tmp_path / "new.csv"))
    flags = outside(Rows(printed.stdout))
    assert flags[0]
    assert flags[1:].sum() <= 3
    assert f"({flags.sum()} of 60)" in printed.stderr
    assert list(outfold.predict(run.model, "new.csv", domain="off")[0]) == ["sample", "y_pred"]


def test_a_small_source_and_a_column_in_small_units_are_watched_too(outfold, data, tmp_path):
    rng, ids = np.random.default_rng(0), np.unique(spectra().sample)
    lab = pl.DataFrame({"id": ids, "mass": rng.normal(5000, 900, 40), "ash": rng.normal(0.002, 1e-4, 40)})
    lab.write_csv(tmp_path / "lab.csv")
    run = outfold.run(data, "lab.csv", pipeline=["Ridge"], **ROLES)
    lab[7, "ash"] = 0.004
    lab.write_csv(tmp_path / "odd.csv")
    assert np.flatnonzero(outside(outfold.predict(run.model, data, "lab=odd.csv"))).tolist() == [7]


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_ten_rows_does_not_flag_ordinary_ones(outfold, tmp_path, seed):
    rows = pl.from_numpy(np.random.default_rng(seed).normal(size=(210, 6)), list("abcdey"))
    rows.head(10).write_csv(tmp_path / "few.csv")
    rows.tail(200).write_csv(tmp_path / "new.csv")
    run = outfold.run("few.csv", pipeline=["Ridge"], target="y")
    assert outside(outfold.predict(run.model, "new.csv")).mean() < 0.15


def test_a_refit_keeps_intervals_and_flags(outfold, data):
    run = outfold.run(data, pipeline=["MSC", pls((1, 3))], **ROLES)
    outfold("replay", run.path, data, phase="refit", out="again.outfold")
    again = outfold.predict("again.outfold", data, interval=0.9)
    assert again == outfold.predict(run.model, data, interval=0.9)
    assert list(again[0]) == ["sample", "y_pred", "y_lower", "y_upper", "t2_ratio", "q_ratio", "outside_domain"]


@pytest.mark.parametrize(
    ("name", "target", "unit"),
    [
        ("gasoline", "octane", None),
        ("nirsoil", "Nt", None),
        ("tablets_inst1", "assay", None),
        ("olive_oils_mir", "country", "sample_id"),
    ],
)
def test_held_out_real_spectra_are_seldom_flagged(outfold, real_data, tmp_path, name, target, unit):
    """`-s` prints the shares that are flagged: as measured, and shifted by two channels."""
    table = pl.read_csv(real_data / f"{name}.csv", null_values="NA", infer_schema_length=None)
    axis = [column for column in table.columns if re.fullmatch(r"\D*[\d.]+", column)]
    fold = (table[unit].rank("dense").to_numpy() if unit else np.random.default_rng(0).permutation(len(table))) % 5
    last = model("PLSDA") if unit else pls(5)
    pipeline, plain, shifted = ["SNV", op("SavitzkyGolay", window_length=11, deriv=1), last], [], []
    for held in (fold == one for one in range(5)):
        table.filter(~held).select(target, *axis, *[unit][: bool(unit)]).write_csv(tmp_path / "train.csv")
        run = outfold.run("train.csv", pipeline=pipeline, target=target, sample=[unit][: bool(unit)])
        x = table.filter(held)[axis].to_numpy()
        for flags, values in ((plain, x), (shifted, np.pad(x[:, 2:], ((0, 0), (0, 2)), mode="edge"))):
            pl.from_numpy(values, axis, orient="row").write_csv(tmp_path / "new.csv")
            flags.extend(outside(outfold.predict(run.model, "new.csv")))
    print(name, len(plain), f"{np.mean(plain):.1%}", f"{np.mean(shifted):.1%}")
    assert np.mean(plain) <= 0.05
    assert np.mean(shifted) > 0.6


def test_many_tablets_on_another_instrument_are_flagged(outfold, real_data):
    pipeline = ["SNV", op("SavitzkyGolay", window_length=11, deriv=1), pls(5)]
    run = outfold.run(real_data / "tablets_inst1.csv", pipeline=pipeline, target="assay")
    flagged = outside(outfold.predict(run.model, real_data / "tablets_inst2.csv")).mean()
    print(f"{flagged:.1%}")
    assert flagged > 0.3


def test_the_manual_s_commands_run(outfold, tecator, tmp_path):
    shutil.copy(tecator, tmp_path / "training.csv")
    pl.read_csv(tecator).head(3).drop("fat").write_csv(tmp_path / "new.csv")
    outfold.run("training.csv", pipeline=["SNV", pls((7, 8))], target="fat", out="outfold-run")
    commands = re.findall(r"^outfold .*", (ROOT / "docs/predictions.md").read_text(), re.M)
    assert len(commands) > 3
    for command in commands:
        outfold(*shlex.split(command, comments=True)[1:])
