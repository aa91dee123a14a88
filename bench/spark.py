"""A search and scoring beside MLlib on one local Spark cluster, and how evenly a large search splits into shards."""

import argparse
import importlib.util
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .harness import Steps, call
from .interfaces import BINDINGS
from .spectra import Shape, simulate
from .table import Line, Target, gap_between, show, show_head, size_of
from .topics.sklearn_models import ALPHAS, SHAPE, model

SEARCH, SCORING, BALANCE = NAMES = ["spark-search", "spark-scoring", "spark-balance"]
SHARDS = {"Shards": 6, "Whole, s": 8, "Mean, s": 7, "Slowest, s": 10, "Slowest / mean": 14, "Total / whole": 13}
SHARDS |= {"Collect, s": 10, "Plan, s": 7, "Broadcast, s": 12, "Load, s": 7, "Merge and refit, s": 18}
SHARDS |= {"Predicted speed-up": 18, "Score gap": 14}
TARGET, TOLERANCE = 10, 1e-7
TINY = Shape(samples=40, scans=1, channels=32)
QUIET = """
rootLogger.level = error
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
"""


def save(shape: Shape, seed: int, folds: int, path: Path) -> None:
    """MLlib divides its penalty by the target's deviation in each training set, so that is made 1 in all of them."""
    data = simulate(shape, seed, folds)
    table = pl.DataFrame({"sample": data.sample, "fold": data.fold.astype(np.int32), "label": data.y})
    label = pl.col("label")
    standardised = ((label - label.mean()) / label.std(ddof=0)).over("fold")
    table.with_columns(standardised, pl.Series("features", data.x).arr.to_list()).write_parquet(path)


def chains(tiny: bool) -> Steps:
    windows = {"window_length": {"_range_": [5, 7 if tiny else 43, 2]}, "polyorder": 2, "deriv": {"_or_": [1, 2]}}
    return [
        {"_or_": [None, "SNV", "MSC"]},
        {"class": "Gaussian", "params": {"sigma": {"_log_range_": [0.5, 4, 2 if tiny else 5]}}},
        {"class": "SavitzkyGolay", "params": windows},
        model("PLSRegression", n_components={"_range_": [1, 2 if tiny else 20]}, scale=False),
    ]


def works(rows: int, folds: int, tiny: bool) -> dict[str, Any]:
    """MLlib's penalty is on the mean squared error, and `alpha` is on its sum."""
    alphas, trained = ALPHAS[::10] if tiny else ALPHAS, rows - rows // folds
    sweep = ["StandardScaler", model("Ridge", alpha={"_or_": alphas})]
    single = ["StandardScaler", model("Ridge", alpha=1)]
    return {
        SEARCH: {"pipeline": sweep, "penalties": [alpha / trained for alpha in alphas], "folds": folds},
        SCORING: {"pipeline": single, "penalty": 1 / rows, "copies": 2 if tiny else 25},
        BALANCE: {"pipeline": chains(tiny), "counts": [2, 4] if tiny else [10, 100]},
    }


def missing(options: argparse.Namespace) -> str | None:
    """What these rows need and this machine lacks."""
    if not importlib.util.find_spec("pyspark"):
        return "pyspark"
    return None if library(options).exists() else str(library(options))


def library(options: argparse.Namespace) -> Path:
    build: Path = options.binary.resolve().parent
    return build / ("liboutfold_jvm.dylib" if sys.platform == "darwin" else "liboutfold_jvm.so")


def submit(task: dict[str, Any], native: Path, scratch: Path) -> Any:
    """Compiles the Java sources into one jar, and runs its driver on two executors of one core each."""
    # The cluster leaves its work in its home.
    home = scratch / "spark"
    (home / "conf").mkdir(parents=True)
    # Spark's default log would slow the peer most, since it runs far more tasks.
    (home / "conf/log4j2.properties").write_text(QUIET)
    for name in ("bin", "jars"):
        (home / name).symlink_to(Path(importlib.import_module("pyspark").__path__[0], name))
    folders = ("outfold/src/main", "spark/src/main", "spark/bench")
    sources = [source for folder in folders for source in (BINDINGS / "jvm" / folder).rglob("*.java")]
    classes, jar, asked, answer = (scratch / name for name in ("classes", "bench.jar", "task.json", "answer.json"))
    call(["javac", "-proc:none", "-encoding", "UTF-8", "-cp", home / "jars/*", "-d", classes, *sources])
    call(["jar", "--create", "--file", jar, "-C", classes, "."])
    asked.write_text(json.dumps(task))
    java = f'-Doutfold.library="{native}"'
    settings = {"executor.extraJavaOptions": java, "ui.enabled": "false", "cores.max": 2}
    settings |= {"scheduler.minRegisteredResourcesRatio": 1, "scheduler.maxRegisteredResourcesWaitingTime": "300s"}
    command = [str(home / "bin/spark-submit"), "--master", "local-cluster[2,1,1024]", "--driver-java-options", java]
    command += [word for key, value in settings.items() for word in ("--conf", f"spark.{key}={value}")]
    environment = {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"}
    call([*command, "--class", "SparkDriver", jar, asked, answer], environment)
    return json.loads(answer.read_text())


def ratio_line(name: str, size: str, timed: Any) -> Line:
    ours, peer, order = timed["ours"], timed["peer"], sorted if name == SEARCH else list
    gap, target = gap_between(order(ours["values"]), order(peer["values"])), Target(TARGET if name == SEARCH else 0)
    peer_name = "CrossValidator" if name == SEARCH else "PipelineModel"
    return Line(name, size, "Spark", ours["seconds"], peer_name, peer["seconds"], target, gap, TOLERANCE)


def shard_lines(alone: Any, on_cluster: Any) -> Iterator[list[str]]:
    """The speed-up is that of an executor for each shard: the serial steps, then the slowest shard."""
    for shards, run in zip(alone["shards"], on_cluster, strict=True):
        whole, mean, slowest, timing = alone["seconds"], np.mean(shards), max(shards), run["timing"]
        serial = [timing["collect"], timing["plan"], timing["broadcast"], max(timing["each_load"]), timing["merge"]]
        if not (gap := gap_between(run["values"], alone["values"])) <= TOLERANCE:
            raise RuntimeError(f"the scores of {len(shards)} shards are {gap} from those of one process")
        cells = [str(len(shards)), *(f"{seconds:.2f}" for seconds in (whole, mean, slowest))]
        cells += [f"{slowest / mean:.2f}x", f"{sum(shards) / whole:.2f}x", *(f"{seconds:.2f}" for seconds in serial)]
        yield [*cells, f"{whole / (sum(serial) + slowest):.1f}x", f"{gap:.0e}"]


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    """The balance of shards has no peer, and follows as a table of its own."""
    if lacking := missing(options):
        print(f"Skipping Spark: {lacking} is missing.", file=sys.stderr)
        return
    shape, folds = (TINY, 2) if options.tiny else (SHAPE, 10)
    work = works(shape.samples, folds, options.tiny)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.parquet")
        save(shape, options.seed, folds, data)
        task = {"data": str(data), "repeats": options.repeats, "warm_up": work[SCORING]}
        task |= {name.removeprefix("spark-"): work[name] for name in names}
        answer = submit(task, library(options), Path(folder))
    rows = {SEARCH: shape.samples, SCORING: shape.samples * work[SCORING]["copies"]}
    for name in filter(rows.__contains__, names):
        yield ratio_line(name, size_of(rows[name], shape.channels), answer[name.removeprefix("spark-")])
    if BALANCE in names:
        print()
        show_head(SHARDS)
        for cells in shard_lines(answer["alone"], answer["balance"]):
            show(cells, SHARDS)
