"""The verbs: run, plan, inspect, replay and export."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, cast

from . import _native
from ._inputs import Inputs
from ._model import check_keywords, without_none
from ._progress import Watcher
from ._run import Report, Run
from ._runtime import HostOptions, Runtime, spelled
from .errors import refused

Path = str | os.PathLike[str]


class Roles(TypedDict, total=False):
    target: Any
    sample: Any
    group: Any
    target_id: Any
    origin: Any
    folds: Any
    time: Any
    weight: Any
    tags: Any
    task: str | None
    features: str | Sequence[str] | None
    ignore: str | Sequence[str] | None
    alignment: str | None
    source_reducer: str | Mapping[str, Any] | None
    allow: str | Sequence[str] | None


class DataOptions(Roles, total=False):
    labels: Any
    test: Any


class Settings(TypedDict, total=False):
    pipeline: Any
    metric: Any
    split: Any
    level: str | None
    reducer: Any
    one_standard_error: bool | None
    nested: bool | None
    seed: int | None
    threads: int | None
    out: Path | None
    force: bool
    shards: int | None
    shard: Mapping[str, Any] | None
    merge: Sequence[Mapping[str, Any]] | None


class Options(DataOptions, Settings, HostOptions, total=False):
    pass


def run(data: Any, *, progress: Watcher = None, **options: Unpack[Options]) -> Run:
    """Searches a pipeline's candidates, scores the whole search by nested cross-validation, and refits the winner.

    Args:
        data: A path, a pandas or polars frame, an Arrow table or stream, a dict of columns, or an array.
            Several sources are a dict of these, by name.
        target: What to predict: a column's name, several names, or a value for each row.
        sample: The specimen that each row measures, as a name or values. No fold splits one.
        group, folds, time, weight, tags, target_id, origin: The other roles, likewise.
        task, features, ignore, alignment, source_reducer, allow: How the data is read. By default, it is inferred.
        labels: A table of targets and other roles, joined to the sources by sample id.
        test: Held-out data in the form of `data`. For arrays, `(X, y)` or `(X, {"target": y, "sample": ids})`.
        pipeline: A list of steps, YAML text or a file's path. The default is a search suited to the data.
        metric, split, level, reducer, one_standard_error, nested, seed: How candidates are scored and chosen.
        threads: The default is one for each core. It never changes a result.
        out: A folder for the summary, tables, model and report. `force` replaces a finished run there.
        shard, merge: Score one shard of a `plan`, or finish from the summaries of all its shards.
        progress: True or False for a bar or none, or a function to call with each `Progress`.
            The default is a bar in terminals and notebooks.
        allow_imports: Packages besides scikit-learn that a dotted name in the pipeline may import from.
        allow_code: Let the model be saved in a format that can run code, such as pickle.
        controllers, adapters, artifact_store, prediction_cache: Your own hosts: see `outfold.hosts`.
    """
    check_keywords("run", options, Options.__annotations__)
    return start(data, progress=progress, **options)._wait_or_close()


def start(data: Any, *, progress: Watcher = None, **options: Unpack[Options]) -> Run:
    """As `run`, but returns at once. `Run.wait` drives it to its end, and `Run.cancel` stops it."""
    check_keywords("start", options, Options.__annotations__)
    runtime, job, inputs = _prepare(data, options)
    # Without a folder nothing is written, and `Model.save` decides about formats that can run code.
    allow_code = runtime.allow_code or "out" not in job

    def begin() -> _native.Handle:
        return runtime.call(lambda native: _native.run_start(native, job, inputs.handles()), allow_code)

    started = Run(begin(), runtime, progress)
    started._inputs, started._begin = inputs, begin
    return started


def plan(data: Any, *, view: str | None = "overview", **options: Unpack[Options]) -> Report:
    """The candidates, folds and fits that `run` would make. With `shards`, the document lists that many at most.

    The `view` `text` or `dot` draws the graph, and None gives the whole plan with its schedule.
    """
    check_keywords("plan", options, Options.__annotations__)
    runtime, job, inputs = _prepare(data, options)
    tables = inputs.handles()

    def attempt() -> Report:
        return Report(*runtime.call(lambda native: _native.plan(native, job, tables, view), runtime.allow_code))

    return runtime.with_missing_controllers(attempt)


def inspect(data: Any, **options: Unpack[DataOptions]) -> Report:
    """The roles, spectral axis, repeats, copies and gaps that `run` would find in the data."""
    check_keywords("inspect", options, DataOptions.__annotations__)
    inputs = _inputs(data, options, {})
    return Report(*_native.inspect(inputs.spec, inputs.handles()))


def replay(
    bundle: Path,
    data: Any,
    *,
    phase: str = "predict",
    labels: Any = None,
    roles: Roles | None = None,
    sample: str | None = None,
    bundle_id: str | None = None,
    dry_run: bool = False,
    threads: int | None = None,
    progress: Watcher = None,
    **options: Unpack[HostOptions],
) -> Run:
    """Runs one phase of a model file, or of a run's folder, again.

    `predict` and `explain` give `table("result")`. `refit` gives a `model`, and needs the training data with its
    `labels`, or with the `roles` that were arrays. `dry_run` checks and loads everything, and computes nothing.
    """
    check_keywords("replay", options, HostOptions.__annotations__)
    runtime = Runtime(options)
    given = {"bundle_id": bundle_id, "dry_run": dry_run, "sample": sample, "threads": threads}
    request = {"bundle": os.path.expanduser(bundle), "phase": phase.upper(), **without_none(given)}
    tables = _inputs(
        data, {**(roles or {}), "labels": labels}, {"threads": threads, "data": {"sample": sample}}
    ).handles()

    def attempt() -> Run:
        handle = runtime.call(lambda native: _native.replay_start(native, request, tables), runtime.allow_code)
        return Run(handle, runtime, progress)._wait_or_close()

    return runtime.with_missing_controllers(attempt)


def export_provenance(
    folder: Path, *, format: str, out: Path, namespace: str | None = None, event_time: str | None = None
) -> dict[str, Any]:
    """Checks a run's folder, and writes it as `ro-crate`, `prov` or `openlineage`. Gives the `path` and its ids."""
    request = {"run": folder, "format": format, "out": out, "namespace": namespace, "event_time": event_time}
    return _native.export_provenance(without_none(request))


def _only(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return without_none({key: options.get(key) for key in kind.__annotations__})


def _prepare(data: Any, options: Options) -> tuple[Runtime, dict[str, Any], Inputs]:
    runtime, job = Runtime(cast(HostOptions, _only(options, HostOptions))), _only(options, Settings)
    if "pipeline" in job:
        job["pipeline"] = _pipeline(job["pipeline"])
    if "out" in job:
        job["out"] = os.path.expanduser(job["out"])
    if isinstance(job.get("split"), int | str | list | tuple):
        step = '{"split": {"class": "KFold", "params": {"n_splits": 5}}}'
        hint = f"Give a splitter of scikit-learn's, or the step {step}. `folds` takes your own fold for each row."
        raise refused("invalid_option", f"`split` is {job['split']!r:.40}, which is no splitter", hint)
    if isinstance(job.get("reducer"), str):
        job["reducer"] = {"reducer": job["reducer"]}
    inputs = _inputs(data, options, job)
    return runtime, runtime.adapt(job | {"data": inputs.spec}), inputs


def _pipeline(given: Any) -> dict[str, Any]:
    is_path = isinstance(given, str) and (os.path.exists(given) or not re.search(r"\n|: |^\s*([\[{]|- )", given))
    if is_path or isinstance(given, os.PathLike):
        return {"path": os.path.expanduser(os.fsdecode(given))}
    return {"text" if isinstance(given, str) else "value": given}


def _inputs(data: Any, options: Mapping[str, Any], job: Mapping[str, Any]) -> Inputs:
    roles = _only(options, Roles)
    if isinstance(roles.get("allow"), str):
        roles["allow"] = [roles["allow"]]
    if isinstance(roles.get("source_reducer"), str):
        roles["source_reducer"] = {"reducer": roles["source_reducer"]}
    names = {role: value for role, value in roles.items() if isinstance(value, str) or role in ("features", "ignore")}
    inputs = Inputs(spelled({"data": names, **job})[0], job.get("threads"))
    inputs.add(data, roles, options.get("labels"))
    if (test := options.get("test")) is not None:
        test, given = test if isinstance(test, tuple) and len(test) == 2 else (test, {})
        is_roles = isinstance(given, Mapping) and given.keys() <= Roles.__annotations__.keys()
        inputs.add(test, given if is_roles else {"target": given}, role="test")
    return inputs
