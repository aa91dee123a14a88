"""What a run writes, and what `predict` makes of it."""

import fcntl
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from workbench import ROLES, pls, spectra

RESULTS = ["leaderboard.csv", "model.outfold", "oof.csv", "report.html", "summary.json"]


@pytest.fixture
def data(tmp_path):
    return spectra().write(tmp_path / "data.csv")


@pytest.fixture
def run(outfold, data):
    return outfold.run(data, pipeline=["MSC", pls((1, 4))], **ROLES)


def test_the_bundled_example_runs_with_only_a_target(outfold, tecator):
    run = outfold.run(tecator, target="fat")
    counts = [run.summary[name] for name in ("n_observations", "n_features", "n_units", "n_failed")]
    assert counts == [215, 100, 215 - 22, 0]
    assert run.summary["nested_score"] < 3
    assert list(run.leaderboard[0])[:5] == ["rank", "variant", "pipeline", "status", "rmse"]
    assert list(run.oof[0]) == ["sample", "fold", "fat", "fat_pred"]
    assert list(outfold.predict(run.model, tecator)[0]) == [
        "sample",
        "fat_pred",
        "t2_ratio",
        "q_ratio",
        "outside_domain",
    ]


def test_results_are_the_same_bytes_for_any_row_order_and_thread_count(outfold, data):
    first = outfold.run(data, target="y", sample="id", threads=1)
    pl.read_csv(data).sample(fraction=1, shuffle=True, seed=1).write_csv(data)
    second = outfold.run(data, target="y", sample="id", threads=3)
    for name in RESULTS:
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes(), name


def test_a_finished_run_is_replaced_only_by_force(outfold, data, run):
    flags = {"pipeline": [pls(2)], "out": run.path, **ROLES}
    assert "--force" in outfold.refusal("run", data, **flags)["remediation_hint"]
    outfold.refusal("run", data, force=True, **flags | {"target": "missing"})
    assert json.loads((run.path / "summary.json").read_text()) == run.summary

    assert outfold.run(data, force=True, **flags).summary["n_variants"] == 1
    assert sorted(path.name for path in run.path.iterdir()) == sorted([*RESULTS, "lineage.json", "timing.json"])


def test_a_users_own_file_is_not_overwritten(outfold, data, tmp_path):
    (tmp_path / "oof.csv").write_text("mine")
    assert outfold.refusal("run", data, out=tmp_path, **ROLES)["code"] == "folder_not_empty"
    assert (tmp_path / "oof.csv").read_text() == "mine"


def test_a_refused_run_leaves_no_folder(outfold, data, tmp_path):
    assert "`y`" in outfold.refusal("run", data, out="new", target="yy")["remediation_hint"]
    assert not (tmp_path / "new").exists()


def test_two_runs_cannot_share_a_folder(outfold, data, tmp_path):
    with open(tmp_path / ".outfold-unfinished", "w") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        assert outfold.refusal("run", data, out=tmp_path, force=True, **ROLES)["code"] == "folder_in_use"


def test_columns_are_found_by_axis_value_and_never_by_position(outfold, data, run, tmp_path):
    table = pl.read_csv(data)
    axis = table.columns[3:]
    expected = outfold.predict(run.model, data)

    table.select(reversed(table.columns)).rename({name: f"{name}.0" for name in axis}).write_csv(tmp_path / "same.csv")
    assert outfold.predict(run.model, "same.csv") == expected

    table.rename({name: str(int(name) + 2) for name in axis}).write_csv(tmp_path / "shifted.csv")
    assert "1100" in outfold("predict", run.model, "shifted.csv", status=2).stderr
    table.drop("1104").write_csv(tmp_path / "short.csv")
    assert "1104" in outfold("predict", run.model, "short.csv", status=2).stderr


def test_two_sources_join_by_ids_that_stay_text(outfold, tmp_path):
    ids = ["007", "07", "7", "1e3", "1000", "NA", "9007199254740992", "9007199254740993"]
    base = spectra(samples=8, channels=50, folds=4)
    nir = base.rows(np.unique(base.sample, return_index=True)[1]).but(sample=np.array(ids))
    mir = nir.but(x=np.sqrt(np.abs(nir.x))).frame().drop("y", "fold")
    nir.write(tmp_path / "nir.csv")
    mir.write_csv(tmp_path / "mir.csv")
    extra = mir.head(1).with_columns(id=pl.lit("0007"))
    pl.concat([mir, extra]).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "shuffled.csv")

    tidy = outfold.run("nir.csv", "mir.csv", pipeline=[pls(2)], **ROLES)
    run = outfold.run("nir.csv", "mir=shuffled.csv", pipeline=[pls(2)], **ROLES)

    assert (run.summary["n_samples"], run.summary["n_features"]) == (8, 100)
    assert sorted(run.oof.texts("sample")) == sorted(ids)
    assert run.oof == tidy.oof
    assert "0007" in run.printed
    assert outfold.predict(run.model, "mir.csv", "nir.csv") == outfold.predict(run.model, "nir.csv", "mir.csv")
    assert "mir" in outfold("predict", run.model, "nir.csv", status=2).stderr
    assert "mir" in outfold("predict", run.model, "nir.csv", "mri=mir.csv", status=2).stderr


@pytest.mark.parametrize(("cell", "cause"), [("", "empty"), ("1.2x", "1.2x")])
def test_a_bad_cell_in_a_spectrum_is_refused_with_its_place(outfold, data, cell, cause):
    table = pl.read_csv(data, infer_schema=False)
    table[5, "1110"] = cell
    table.write_csv(data, quote_style="never")
    message = outfold.refusal("run", data, **ROLES)["message"]
    assert all(part in message for part in ("data.csv", "line 7", "1110", cause)), message


def test_folds_that_split_a_sample_are_refused(outfold, tmp_path):
    data = spectra()
    data.fold[np.flatnonzero(data.sample == "s002")[0]] += 1
    assert "s002" in outfold.refusal("run", data.write(tmp_path / "data.csv"), **ROLES)["message"]


def test_a_damaged_model_file_is_refused_with_the_cause(outfold, data, run, tmp_path):
    whole = run.model.read_bytes()

    def complaint(content):
        (tmp_path / "other.outfold").write_bytes(content)
        return outfold("predict", "other.outfold", data, status=2).stderr

    assert "truncated" in complaint(whole[: len(whole) // 2])
    assert "checksum" in complaint(whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    assert "not a model file" in complaint(data.read_bytes())

    with zipfile.ZipFile(run.model) as source, zipfile.ZipFile(tmp_path / "future.zip", "w") as future:
        future.writestr("manifest.json", json.dumps(json.loads(source.read("manifest.json")) | {"format_version": 99}))
    assert "other.outfold: the model file has format version 99" in complaint((tmp_path / "future.zip").read_bytes())


@pytest.mark.parametrize("ids", [["101 001", "101 002", "1001", "7"], ["1.001", "1001", "1,10", "1,1"]])
def test_ids_that_read_as_numbers_are_not_respelt(outfold, tmp_path, ids):
    rows = [f"{name};{row % 2};{row},5;{row * row},25;{row % 3},75" for row, name in enumerate(ids)]
    (tmp_path / "data.csv").write_text("\n".join(["id;fold;y;u;v", *rows]))
    run = outfold.run("data.csv", features="u,v", pipeline=[pls(1)], **ROLES)
    assert sorted(run.oof.texts("sample")) == sorted(ids)


def test_a_spectrum_cut_short_in_a_list_column_is_refused(outfold, tmp_path):
    data = spectra()
    lists = [row[:-1] if at == 6 else row for at, row in enumerate(data.x.tolist())]
    data.frame().select("id", "fold", "y", scan=pl.Series(lists)).write_parquet(tmp_path / "data.parquet")
    assert "row 7, column `scan`: the list has 47" in outfold.refusal("inspect", "data.parquet", **ROLES)["message"]
    assert "scan" in outfold("inspect", "data.parquet", features="scan", **ROLES).stdout


def test_clipping_for_absorbance_is_noted(outfold, tmp_path):
    data = spectra()

    def notes(x):
        run = outfold.run(data.but(x=x).write(tmp_path / "data.csv"), pipeline=["ToAbsorbance", pls(2)], **ROLES)
        return " ".join(run.summary["notes"])

    assert "absorbance already" in notes(data.x - 1)
    assert "absorbance already" not in notes(np.abs(data.x) + 0.1)
