"""A run that is stopped takes up where it was, and never on stale work."""

import json
import shutil
import signal
import subprocess
import time

import pytest
from workbench import ROLES, model, op, pls, spectra

FORESTS = model("RandomForestRegressor", n_estimators=80, max_features=0.2, min_samples_leaf={"_range_": [1, 12]})
PIPELINE = [
    {"_or_": [None, "SNV", "Detrend", op("SelectKBest", k=20)]},
    {"_or_": [pls((1, 6)), FORESTS]},
]
FILES = ["summary.json", "leaderboard.csv", "oof.csv", "model.outfold"]


def interrupt(outfold, data, out, how, **flags):
    """Runs in slow motion until the journal changes, and then stops it."""
    journal = out / ".outfold-journal"
    before = journal.read_bytes() if journal.exists() else None
    command = outfold.command("run", data, out=out, pipeline=PIPELINE, **ROLES, **flags)
    with subprocess.Popen(command, cwd=outfold.folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and (journal.read_bytes() if journal.exists() else None) == before:
            process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.04)
        process.send_signal(how)
        process.send_signal(signal.SIGCONT)
    assert process.returncode == -how
    assert not (out / "summary.json").exists()


def resumed(run):
    return json.loads((run.path / "timing.json").read_text())["resumed"]


@pytest.fixture
def data(tmp_path):
    return spectra().write(tmp_path / "data.csv")


def test_a_run_stopped_twice_writes_what_an_unbroken_one_does(outfold, data, tmp_path):
    interrupt(outfold, data, tmp_path / "out", signal.SIGKILL, threads=1)
    shutil.copytree(tmp_path / "out", tmp_path / "once")
    interrupt(outfold, data, tmp_path / "out", signal.SIGINT, threads=2)
    whole, once, twice = (outfold.run(data, out=out, pipeline=PIPELINE, **ROLES) for out in ("whole", "once", "out"))

    assert 0 == resumed(whole) < resumed(once) < resumed(twice)
    assert f"had scored {resumed(twice)} of the 72 candidates" in twice.printed
    for run in (once, twice):
        assert [(run.path / name).read_bytes() for name in FILES] == [
            (whole.path / name).read_bytes() for name in FILES
        ]
        assert not list(run.path.glob(".outfold*"))


def test_changed_data_settings_or_journals_are_not_reused(outfold, data, tmp_path):
    interrupt(outfold, data, tmp_path / "stopped", signal.SIGKILL)

    def again(name, data=data, pipeline=PIPELINE, damage=False, **flags):
        journal = shutil.copytree(tmp_path / "stopped", tmp_path / name) / ".outfold-journal"
        if damage:
            journal.write_text(journal.read_text().replace('"scores":"', '"scores":"AAAA'))
        return resumed(outfold.run(data, out=name, pipeline=pipeline, **ROLES, **flags))

    edited, relabelled = spectra(), spectra()
    edited.x[3, 5] += 1e-9
    relabelled.y[0] += 1e-9
    assert again("same") > 0
    assert again("cell", edited.write(tmp_path / "edited.csv")) == 0
    assert again("target", relabelled.write(tmp_path / "relabelled.csv")) == 0
    assert again("pipeline", pipeline=["MSC", *PIPELINE]) == 0
    assert again("seed", seed=1) == 0
    assert again("damaged", damage=True) == 0
