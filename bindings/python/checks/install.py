"""Installs the package outside the checkout, and does the main job with it: `install.py REQUIREMENT COMMAND PROOF`.

COMMAND is the Rust build of `outfold`, whose predictions it must match for every model in the folder PROOF.
The extras are then added one at a time, and each must be enough for its own work.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[3]
PIP_INSTALL = ("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")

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

ESTIMATORS = """
import numpy as np, outfold
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
x = np.random.default_rng(0).normal(size=(30, 3))
y = x.sum(axis=1)
search = outfold.sklearn.OutfoldSearchCV(SVR(kernel="linear"), {"C": [0.001, 10]}).fit(x, y)
assert search.best_params_ == {"C": 10} and search.nested_score_ > 0.9
for first, allow_code in (None, False), (FunctionTransformer(lambda x: x), True):
    model = outfold.run(x, target=y, pipeline=[first, SVR()], threads=2).model
    loaded = outfold.load(model.to_bytes(allow_code=allow_code), allow_code=allow_code)
    np.testing.assert_allclose(loaded.predict(x), SVR().fit(x, y).predict(x), atol=0.01)
"""
ADAPTED = "import outfold; outfold.load('adapted/model.outfold').predict('tecator.csv').save('adapted.csv')"


def check_extras(home: Path, call: Callable[..., bytes], version: str) -> None:
    def add(extra: str) -> None:
        # The installed package meets this, so only its extra's requirements are fetched.
        call(*PIP_INSTALL, "--no-compile", f"outfold[{extra}]=={version}")

    lacking = subprocess.run([home / "env/bin/outfold-sklearn", "--describe"], capture_output=True, text=True)
    assert lacking.returncode == 1 and "pip install 'outfold[adapter]'" in lacking.stderr, lacking.stderr
    add("sklearn")
    call("python", "-c", ESTIMATORS)
    add("adapter")
    (home / "svr.yaml").write_text("[SNV, SVR]")
    adapter = "--adapter=outfold-sklearn"
    call("outfold", "run", "tecator.csv", "--target=fat", "--pipeline=svr.yaml", "--out=adapted", adapter)
    call("python", "-c", ADAPTED)
    predicted = call("outfold", "predict", "adapted/model.outfold", "tecator.csv", adapter)
    assert predicted == (home / "adapted.csv").read_bytes(), "the adapter predicts otherwise than the package"
    print("the extras run scikit-learn's steps, from Python and from the command")


def main(requirement: str, command: Path, proof: Path) -> None:
    proof.mkdir(parents=True, exist_ok=True)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(ROOT / "examples/tecator", Path(folder) / "job"))
        venv.create(home / "env", with_pip=True)
        environment["PATH"] = f"{home / 'env/bin'}{os.pathsep}{environment['PATH']}"

        def call(*arguments: str | Path) -> bytes:
            return subprocess.run(arguments, cwd=home, env=environment, check=True, stdout=subprocess.PIPE).stdout

        call(*PIP_INSTALL, requirement)
        print(call("python", "-c", JOB, version, proof).decode())
        for model in sorted(proof.glob("*.outfold")):
            expected = call(command, "predict", model, "tecator.csv")
            assert (home / f"{model.stem}.predicted.csv").read_bytes() == expected, f"{model.name} predicts otherwise"
            assert call(home / "env/bin/outfold", "predict", model, "tecator.csv") == expected
            print(f"{model.name}: the package and its command predict as the Rust command does")
        check_extras(home, call, version)


if __name__ == "__main__":
    given = Path(sys.argv[1])
    main(
        str(given.resolve()) if given.exists() else sys.argv[1],
        Path(sys.argv[2]).resolve(),
        Path(sys.argv[3]).resolve(),
    )
