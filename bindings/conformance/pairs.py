"""Requires that each binding predicts the same bytes from the models of all: pairs.py EXCHANGE JUST BINDING..."""

import itertools
import json
import subprocess
import sys
from pathlib import Path


def traded_models() -> list[str]:
    cases = json.loads(Path(__file__).with_name("script.json").read_bytes())
    return [step["name"] for case in cases for step in case["steps"] if step["op"] == "exchange"]


def faults_of(reader: str, exchange: Path, names: list[str]) -> list[str]:
    """Each binding fits the same model, so all of a model's files must equal the reader's own."""
    faults = []
    for model in traded_models():
        own = exchange / reader / f"{model}.f64"
        for path in (exchange / reader / f"{model}.{writer}.f64" for writer in names):
            if not path.exists():
                faults.append(f"{path} is missing")
            elif path.read_bytes() != own.read_bytes():
                faults.append(f"{path} differs from {own.name}")
    return faults


def main() -> str | None:
    folder, just, *names = sys.argv[1:]
    exchange = Path(folder)
    for name, model in itertools.product(names, traded_models()):
        if not (exchange / name / f"{model}.f64").exists():
            return f"{name} has not written the model `{model}` to {exchange}. Run `just conformance {name}`."
    for name in names:
        if faults_of(name, exchange, names):
            subprocess.run([just, "--no-deps", f"conformance-{name}"], check=True)
    if faults := [fault for name in names for fault in faults_of(name, exchange, names)]:
        return "\n".join(faults)
    print(f"{len(traded_models())} models predict the same bytes for every writer and reader of {', '.join(names)}")
    return None


if __name__ == "__main__":
    sys.exit(main())
