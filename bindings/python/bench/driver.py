"""Times a search or predictions for the benchmarks: `driver.py LIBRARY TASK`. See bench/interfaces.py."""

import importlib.machinery
import importlib.util
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def use_build(library: str) -> None:
    """Makes `import outfold` give this checkout's package, around that build of its native module."""
    name = "outfold._native"
    spec = importlib.util.spec_from_loader(name, importlib.machinery.ExtensionFileLoader(name, library), origin=library)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    sys.path.insert(0, str(Path(__file__).parents[1]))


def fastest(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        values = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def measure(task: dict[str, Any]) -> tuple[float, Any]:
    import outfold

    x, repeats = np.fromfile(task["x"], "<f8").reshape(task["rows"], task["columns"]), task["repeats"]
    if task["op"] == "search":
        options = task["job"] | {"pipeline": task["job"]["pipeline"]["value"]}
        options |= {role: np.array(task["labels"][name]) for role, name in options.pop("data").items()}
        return fastest(repeats, lambda: outfold.run(x, **options).leaderboard["rmse"])
    model = outfold.load(task["model"])
    if task["op"] == "predict_all":
        model.predict(x)
        return fastest(repeats, lambda: model.predict(x))
    values = np.concatenate([model.predict(row) for row in x])
    rows = list(itertools.islice(itertools.cycle(x), repeats))
    start = time.perf_counter()
    for row in rows:
        model.predict(row)
    return (time.perf_counter() - start) / repeats, values


if __name__ == "__main__":
    use_build(sys.argv[1])
    seconds, values = measure(json.loads(Path(sys.argv[2]).read_text()))
    print(json.dumps({"seconds": seconds, "values": values.tolist()}))
