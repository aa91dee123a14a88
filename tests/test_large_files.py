"""A file that is predicted in parts gives what the whole table gives."""

import numpy as np
import polars as pl
import pytest
from workbench import ROLES, model, pls, spectra

STACK = [{"branch": [["SNV", pls(3)], [model("Ridge")]]}, {"merge": "predictions"}, model("Ridge")]
ROWS = 4500


def new_rows(ids):
    base = spectra()
    x = base.x[np.arange(ROWS) % len(base.x)] + np.random.default_rng(1).normal(0, 0.01, (ROWS, base.x.shape[1]))
    return base.but(x=x, y=np.zeros(ROWS), fold=np.zeros(ROWS), sample=ids).frame().drop("y", "fold")


def save(table, path):
    if path.suffix == ".csv":
        table.write_csv(path)
    else:
        table.write_parquet(path)
    return path


@pytest.fixture
def trained(outfold, tmp_path):
    return outfold.run(spectra().write(tmp_path / "data.csv"), pipeline=STACK, **ROLES).model


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_repeats_are_combined_wherever_they_lie(outfold, trained, tmp_path, name):
    samples = np.arange(ROWS) // 7
    samples[-800:] = np.arange(800) % 400
    table = new_rows(np.char.zfill(samples.astype(str), 4)).with_columns(remark=pl.lit("x" * 300))
    file = save(table, tmp_path / name)
    # A named source is read whole.
    whole, in_parts = outfold("predict", trained, f"data={file}"), outfold("predict", trained, file, memory=1)
    assert (in_parts.stdout, in_parts.stderr) == (whole.stdout, whole.stderr)
    assert "4500 rows make 529 samples" in whole.stderr
    assert outfold.refusal("predict", trained, f"data={file}", memory=1)["code"] == "invalid_option"


def test_rows_are_numbered_and_faults_placed_through_the_whole_file(outfold, trained, tmp_path):
    table = new_rows(np.zeros(ROWS)).drop("id")
    file = save(table, tmp_path / "new.parquet")
    in_parts = outfold.predict(trained, file, memory=1)
    assert in_parts.texts("sample") == [str(row + 1) for row in range(ROWS)]
    assert in_parts == outfold.predict(trained, f"data={file}")

    table[4400, "1110"] = None
    assert "row 4401, column `1110`" in outfold.refusal("predict", trained, save(table, file), memory=1)["message"]
