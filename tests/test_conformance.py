"""The checks around the conformance script: its expected values, and the exchange of models between bindings."""

import json
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

FOLDER = ROOT / "bindings/conformance"


def call(*command):
    return subprocess.run(command, capture_output=True, text=True)


def run_script(exchange, folder=FOLDER):
    return call(BUILD / "outfold-conformance", folder, exchange)


def check_pairs(exchange, just="true"):
    return call(sys.executable, FOLDER / "pairs.py", exchange, just, "rust", "other")


@pytest.fixture(scope="module")
def first_round(tmp_path_factory):
    """Rust has run, and then a binding called `other` has left the same files."""
    exchange = tmp_path_factory.mktemp("exchange")
    assert run_script(exchange).returncode == 0
    other = shutil.copytree(exchange / "rust", exchange / "other")
    for path in list(other.glob("*.rust.f64")):
        shutil.copy(path, other / path.name.replace("rust", "other"))
    return exchange


@pytest.fixture
def exchange(first_round, tmp_path):
    return shutil.copytree(first_round, tmp_path / "exchange")


def test_the_committed_values_are_the_generators(tmp_path):
    (tmp_path / "data").mkdir()
    subprocess.run([sys.executable, shutil.copy(FOLDER / "values.py", tmp_path)], check=True)

    def read(folder):
        numbers = []
        return json.loads((folder / "data/values.json").read_bytes(), parse_float=numbers.append), map(float, numbers)

    (layout, numbers), (committed_layout, committed_numbers) = read(tmp_path), read(FOLDER)
    assert layout == committed_layout
    assert list(numbers) == pytest.approx(list(committed_numbers), rel=0, abs=1e-10)


def test_a_runner_that_came_first_is_repeated_until_every_pair_is_checked(exchange, tmp_path):
    assert "search.other.f64 is missing" in check_pairs(exchange).stderr
    just = tmp_path / "just"
    just.write_text(
        f'#!/bin/sh\n[ "$2" = conformance-rust ] && "{BUILD}/outfold-conformance" "{FOLDER}" "{exchange}"\n'
    )
    just.chmod(0o755)
    assert check_pairs(exchange, just).returncode == 0


def test_a_binding_that_wrote_nothing_fails_the_pairs(exchange):
    shutil.rmtree(exchange / "other")
    checked = check_pairs(exchange)
    assert checked.returncode == 1 and "other has not written" in checked.stderr


def test_one_differing_bit_fails_the_runner_and_the_pairs(exchange):
    path = exchange / "other/stack.f64"
    first, *rest = path.read_bytes()
    path.write_bytes(bytes([first ^ 1, *rest]))
    ran = run_script(exchange)
    assert ran.returncode == 1 and "the model from other predicts other values" in ran.stdout
    assert "stack.rust.f64 differs" in check_pairs(exchange).stderr


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ({"steps": [{"op": "levitate"}]}, "unknown variant `levitate`"),
        ({"steps": [{"op": "schema", "name": "job", "expcet": {}}]}, "unknown field `expcet`"),
        ({"steps": [], "skip": True}, "unknown field `skip`"),
        ({"steps": [{"op": "schema", "name": "job"}], "fails": True}, "no step failed"),
    ],
)
def test_the_runner_names_what_it_does_not_accept(tmp_path, case, complaint):
    (tmp_path / "data").symlink_to(FOLDER / "data")
    (tmp_path / "script.json").write_text(json.dumps([{"name": "faulty", **case}]))
    ran = run_script(tmp_path / "exchange", tmp_path)
    assert ran.returncode == 1 and complaint in ran.stdout + ran.stderr
