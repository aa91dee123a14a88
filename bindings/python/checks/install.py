"""Installs the package outside the checkout, and does the main job with it: `install.py REQUIREMENT COMMAND PROOF`.

COMMAND is the Rust build of `outfold`, whose predictions it must match for every model in the folder PROOF.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[3]

JOB = """
import importlib.metadata, pathlib, sys, outfold
version, proof = sys.argv[1], pathlib.Path(sys.argv[2])
assert outfold.__version__ == importlib.metadata.version("outfold") == version
assert pathlib.Path(outfold.__file__).is_relative_to(sys.prefix)
shipped = {file.name for file in importlib.metadata.files("outfold")}
assert {"LICENSE-MIT", "LICENSE-APACHE", "py.typed", "_native.pyi"} <= shipped, shipped
run = outfold.run("tecator.csv", pipeline="pipeline.yaml")
print(run)
assert run.summary["n_variants"] == 480 and 1 < run.summary["nested_score"] < 4
run.model.save(proof / "python.outfold")
for path in proof.glob("*.outfold"):
    outfold.load(path).predict("tecator.csv").save(f"{path.stem}.predicted.csv")
"""


def main(requirement: str, command: Path, proof: Path) -> None:
    proof.mkdir(parents=True, exist_ok=True)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(ROOT / "examples/tecator", Path(folder) / "job"))
        venv.create(home / "env", with_pip=True)

        def call(*arguments: str | Path) -> bytes:
            return subprocess.run(arguments, cwd=home, env=environment, check=True, stdout=subprocess.PIPE).stdout

        python = home / "env/bin/python"
        call(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement)
        print(call(python, "-c", JOB, version, proof).decode())
        for model in sorted(proof.glob("*.outfold")):
            expected = call(command, "predict", model, "tecator.csv")
            assert (home / f"{model.stem}.predicted.csv").read_bytes() == expected, f"{model.name} predicts otherwise"
            assert call(home / "env/bin/outfold", "predict", model, "tecator.csv") == expected
            print(f"{model.name}: the package and its command predict as the Rust command does")


if __name__ == "__main__":
    given = Path(sys.argv[1])
    main(
        str(given.resolve()) if given.exists() else sys.argv[1],
        Path(sys.argv[2]).resolve(),
        Path(sys.argv[3]).resolve(),
    )
