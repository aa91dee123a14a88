"""The controller that runs scikit-learn's estimators, splitters and scorers."""

import itertools
import os
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sklearn
from sklearn.metrics import get_scorer_names
from sklearn.utils._param_validation import InvalidParameterError

from ..errors import OutfoldError, Refusal, refused
from ..hosts import Answer, Controller, Outcome, Request, Task
from . import _libraries, _names, _operators, _store
from ._operators import Matrix, Operator, State
from ._pool import Pool, repeatable
from ._registry import Registry, splitter_names

# The engine copies the rows of each fold in a batch, so batches stay small.
MOST_TASKS = 8
# Roughly what it costs to hand work to another process. It decides only where a task runs.
SECONDS_PER_JOB = 5e-4
SECONDS_PER_BYTE = 2e-9

Work = partial[Any]


class Estimators(Controller):
    def __init__(self, packages: list[str], threads: int | None = None) -> None:
        self.registry = Registry(packages)
        self.threads = threads
        self.states: dict[int, State] = {}
        #: What `fit_transform` gave, until the task that asks for the training rows.
        self.outputs: dict[int, Matrix] = {}
        #: Why some state was saved as a pickle.
        self.pickled: list[str] = []
        self._handles = itertools.count(1)
        self._operators: dict[tuple[str, str, str], Operator] = {}
        self._seconds: dict[tuple[str, str], float] = {}
        self._pool: Pool | None = None

    def manifests(self) -> list[dict[str, Any]]:
        names: dict[str | None, list[str]] = {
            "splitter": splitter_names(),
            "metric": [*get_scorer_names(), *self.registry.scorers],
        }
        parameters = dict(self.registry.parameters)
        for name, cls in self.registry.offered.items():
            names.setdefault(_names.kind_of(cls), []).append(name)
            if (known := _names.parameters(cls)) is not None:
                parameters[name] = known
        capabilities = ["process_safe", "emits_predictions", "emits_artifacts", "consumes_oof_predictions"]
        capabilities += ["resumable"] * self.registry.is_all_libraries()
        manifests, version = [], _libraries.version(self.registry.packages)
        for kind in (*_names.KINDS, "splitter", "metric"):
            own = [*names.get(kind, ()), *self.registry.parameters] if kind in _names.KINDS else []
            manifests.append(
                {
                    "schema_version": 1,
                    "controller_id": f"sklearn.{kind}",
                    "controller_version": version,
                    "operator_kind": kind,
                    # After a caller's own controllers. Without a selector it would take every unknown name.
                    "priority": 1000,
                    "operator_selectors": {"names": names.get(kind, []), "prefixes": [f"sklearn.{kind}::"]},
                    "operator_parameters": {name: parameters[name] for name in own if name in parameters},
                    "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
                    "capabilities": [*capabilities, "sample_weights", "reads_units"]
                    + ["invertible"] * (kind == "transform"),
                    "max_tasks": MOST_TASKS,
                }
            )
        return manifests

    def invoke(self, task: Task) -> Answer:
        with repeatable() if task.phase in ("FIT_CV", "REFIT") else nullcontext():
            outcome = self._answer(task, _attempt(self._work(task)))
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def _work(self, task: Task) -> Work:
        """The part of a task that another process can do."""
        kind, names, seed = task.controller_id.removeprefix("sklearn."), task.class_names, task.lineage.seed
        # Each action comes with those of these that it needs.
        train: Any = task.train
        rows: Any = task.input
        state: Any = self.states.get(task.state or 0)
        match task.action:
            case "fit":
                return partial(Operator.fit, self._operator(kind, task), train, names, seed)
            case "fit_predict":
                return partial(_fit_predict, self._operator(kind, task), train, names, seed, rows.features)
            case "apply" if self._has_output(task):
                return partial(self.outputs.pop, task.state or 0)
            case "apply":
                return partial(_operators.apply, kind, state, rows.features)
            case "invert":
                return partial(_operators.invert, state, rows.features)
            case "split":
                splitter = self.registry.splitter(task.operator, task.params)
                return partial(_operators.split, splitter, rows, names, seed)
            case "score":
                scorer = self.registry.scorer(task.operator)
                return partial(_operators.score, scorer, rows.features, rows.targets, names)
            case "save":
                return partial(self._save, state, task.operator)
            case "load":
                return partial(_store.loads, task.backend or "", task.payload or b"", self.registry.allowed)
        raise NotImplementedError(f"no manifest offers `{task.action}`")

    def _has_output(self, task: Task) -> bool:
        return task.state in self.outputs and task.input is not None and task.input.partition.endswith("_train")

    def _operator(self, kind: str, task: Task) -> Operator:
        key = kind, task.operator, repr(task.params)
        if key not in self._operators:
            self._operators[key] = Operator(self.registry.estimator(task.operator, task.params), kind)
        return self._operators[key]

    def _save(self, state: Any, name: str) -> tuple[str, bytes]:
        try:
            return "skops", _store.dumps(state)
        except _store.NeedsCode as reason:
            self.pickled.append(f"{name} needs a pickle: {reason}")
            return "pickle", _store.pickled(state)

    def _answer(self, task: Task, result: Any) -> Outcome:
        if isinstance(result, Refusal):
            return result
        if task.action == "save":
            return task.answer(backend=result[0], payload=result[1])
        if task.action not in ("fit", "load"):
            return task.answer(result)
        handle = next(self._handles)
        self.states[handle], output = result if task.action == "fit" else (result, None)
        if output is not None:
            self.outputs[handle] = output
        return task.answer(handle=handle)

    def release(self, handle: int) -> None:
        self.states.pop(handle, None)
        self.outputs.pop(handle, None)

    def submit(self, request: Request) -> None:
        """Hands the tasks to joblib, in jobs that are long enough to be worth it."""
        self._pool = self._pool or Pool(self.threads)
        batch = _Batch(request, request.shared_tasks())
        try:
            work = [self._work(task) for task in batch.tasks]
            size = self._job_size(batch.tasks, self._pool)
            if size is None:
                self._settle(batch, 0, _run(work, batch.tasks[0].phase in ("FIT_CV", "REFIT")))
                return
            for start in range(0, len(work), size):
                job = self._pool.submit(_run_elsewhere, work[start : start + size], _Caller())
                job.add_done_callback(partial(self._done, batch, start))
        except Exception as error:
            batch.settle(error)

    def _job_size(self, tasks: Sequence[Task], pool: Pool) -> int | None:
        """How many tasks to send at a time, or None to run them here."""
        first = tasks[0]
        is_fit = first.action in ("fit", "fit_predict")
        is_costly = is_fit or (first.action == "apply" and first.phase == "FIT_CV" and not self._has_output(first))
        if pool.workers == 1 or not is_costly:
            return None
        times = [self._seconds.get((task.action, task.operator), float("inf") if is_fit else 0.0) for task in tasks]
        rows = first.train or first.input
        size = 0 if rows is None or rows.features is None else rows.features.nbytes
        cost = SECONDS_PER_JOB + SECONDS_PER_BYTE * size
        if sum(times) < 2 * cost and not (is_fit and pool.is_chosen):
            return None
        return max(1, int(min(20 * cost / max(*times, 1e-9), len(tasks))))

    def _done(self, batch: "_Batch", start: int, job: Future[Any]) -> None:
        try:
            self._settle(batch, start, job.result())
        except BaseException as error:
            batch.settle(error)

    def _settle(self, batch: "_Batch", start: int, results: list[tuple[Any, float]]) -> None:
        for at, (result, seconds) in enumerate(results, start):
            task = batch.tasks[at]
            if not (task.action == "apply" and task.input and task.input.partition.endswith("_train")):
                # A slow fit is remembered for a while, since it may be one of several settings.
                key = task.action, task.operator
                self._seconds[key] = max(seconds, (seconds + self._seconds.get(key, 0.0)) / 2)
            batch.outcomes[at] = self._answer(task, result)
        if len(batch.outcomes) == len(batch.tasks):
            batch.settle([batch.outcomes[at] for at in range(len(batch.tasks))])

    def finish(self) -> None:
        pool, self._pool = self._pool, None
        self._operators.clear()
        if pool is not None:
            pool.close()


@dataclass
class _Batch:
    request: Request
    tasks: list[Task]
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    _turns: "itertools.count[int]" = field(default_factory=itertools.count)

    def settle(self, outcome: list[Outcome] | BaseException) -> None:
        """Only the first call counts, from whichever thread."""
        if next(self._turns) == 0:
            if isinstance(outcome, BaseException):
                self.request.fail(outcome)
            else:
                self.request.complete(outcome)


@dataclass
class _Caller:
    """The settings of the caller's thread, which a worker takes on."""

    config: dict[str, Any] = field(default_factory=sklearn.get_config)
    filters: list[Any] = field(default_factory=lambda: list(warnings.filters))
    process: int = field(default_factory=os.getpid)


def _run_elsewhere(work: list[Work], caller: _Caller) -> list[tuple[Any, float]]:
    is_apart = caller.process != os.getpid()
    with sklearn.config_context(**caller.config), warnings.catch_warnings() if is_apart else nullcontext():
        if is_apart:
            warnings.filters = caller.filters
        return _run(work, limited=True)


def _run(work: list[Work], limited: bool) -> list[tuple[Any, float]]:
    """Each result, and its seconds."""
    results = []
    with repeatable() if limited else nullcontext():
        for one in work:
            started = time.perf_counter()
            results.append((_attempt(one), time.perf_counter() - started))
    return results


def _attempt(work: Work) -> Any:
    """An estimator that refuses its data fails its candidates. Any other exception is a fault, and ends the run."""
    try:
        return work()
    except InvalidParameterError as cause:
        raise refused("invalid_parameter", str(cause), "Correct the parameter.") from cause
    except Exception as cause:
        is_refusal = isinstance(cause, ValueError | ArithmeticError) or type(cause).__name__ == "LightGBMError"
        if isinstance(cause, OutfoldError) or not is_refusal:
            raise
        refusal = Refusal(str(cause))
        refusal.__cause__ = cause
        return refusal


def _fit_predict(operator: Operator, train: Any, class_names: Any, seed: int, features: Any) -> Matrix:
    return _operators.apply(operator.kind, operator.fit(train, class_names, seed)[0], features)
