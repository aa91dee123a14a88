"""Fits and scores a grid's candidates, each shared step once for each training set."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from ._chains import Params, Step, of_step
from ._groups import Indices, grouped_inside
from ._plan import Training
from ._template import fit_transform

Result = dict[str, Any]
"""One fit's score on one test, under the keys that scikit-learn's searches use."""


@dataclass
class Setup:
    """What all fits have in common."""

    x: Any
    y: Any
    groups: Indices | None
    fit_params: Params
    score_params: Params
    scorer: Any
    error_score: Any
    train_scores: bool
    verbose: int


@dataclass(frozen=True)
class Candidate:
    number: int
    path: tuple[int, ...]
    steps: tuple[Step, ...]
    label: str


Job = list[tuple[Training, list[Candidate]]]


def jobs(trainings: Sequence[Training], candidates: Sequence[Candidate], workers: int) -> Iterator[Job]:
    """Deals the fits into few jobs, large ones first, so that the workers end together.

    Candidates with a common first step stay in one job. Only the last such families, too few to go round, are cut up.
    """
    ordered = sorted(candidates, key=lambda candidate: candidate.path)
    families = [list(family) for _, family in groupby(ordered, _first_fitted)]
    units = [[(training, candidate) for candidate in family] for training in trainings for family in families]
    whole = len(units) - len(units) % workers
    left, fits = len(trainings) * len(ordered), []
    for number, unit in enumerate(units[:whole], start=1):
        fits += unit
        if number == whole or (workers > 1 and len(fits) * 3 * workers >= left):
            yield _job(fits)
            left, fits = left - len(fits), []
    fits = [fit for unit in units[whole:] for fit in unit]
    for start, end in pairwise(len(fits) * worker // workers for worker in range(workers + 1)):
        if start < end:
            yield _job(fits[start:end])


def _first_fitted(candidate: Candidate) -> int:
    return next(node for node, step in zip(candidate.path, candidate.steps, strict=True) if step.template)


def _job(fits: list[tuple[Training, Candidate]]) -> Job:
    return [(training, [fit[1] for fit in own]) for training, own in groupby(fits, lambda fit: fit[0])]


def run(setup: Setup, job: Job) -> list[list[list[Result]]]:
    """For each training set and candidate of the job, a result for each test."""
    return [list(_Fits(setup, training).of(candidates)) for training, candidates in job]


@dataclass
class _Stage:
    """A fitted step, with what it gives for the training rows and for the rows to score."""

    step: Step
    fitted: Any = "passthrough"
    seconds: float = 0.0
    error: str | None = None
    train: Any = None
    views: dict[int, Any] = field(default_factory=dict)
    is_shared: bool = False
    """Whether a later candidate needs it too. It then hands out copies, since a step may write to its input."""


class _Fits:
    """The fits on one training set. `stages` holds the current candidate's."""

    def __init__(self, setup: Setup, training: Training) -> None:
        self.setup, self.rows, self.split = setup, training.rows, training.split
        self.tests = len(training.tests)
        self.views = [*training.tests, self.rows] if setup.train_scores else training.tests
        self.groups = None if setup.groups is None else setup.groups[self.rows]
        # A failure on an inner fold only rules its candidate out there.
        self.error_score = np.nan if self.split is None and setup.error_score == "raise" else setup.error_score
        self.scores_last_step = _only_predicts(setup.scorer)
        self.stages: list[_Stage] = []

    def of(self, candidates: list[Candidate]) -> Iterator[list[Result]]:
        for candidate, after in zip(candidates, [*candidates[1:], None], strict=True):
            common = sum(a == b for a, b in zip(candidate.path[:-1], after.path[:-1] if after else (), strict=False))
            self.first = candidate.steps[0]
            self.stages += [_Stage(step) for step in candidate.steps[len(self.stages) :]]
            for depth, stage in enumerate(self.stages):
                stage.is_shared = depth < common
            results = self._fit_and_score()
            if self.setup.verbose > 1 and self.split is not None:
                seconds = results[0]["fit_time"] + results[0]["score_time"]
                score = f"; score={results[0]['test_scores']}" if self.setup.verbose > 2 else ""
                print(f"[CV {self.split + 1}] END {candidate.label}{score}; total time={seconds:.1f}s")
            yield results
            del self.stages[common:]

    def _fit_and_score(self) -> list[Result]:
        for depth, stage in enumerate(self.stages):
            if stage.step.template and stage.fitted == "passthrough":
                self._fit(depth, stage, stage.step.template.fresh())
            if stage.error:
                break
        result: Result = {"fit_error": stage.error, "fit_time": sum(stage.seconds for stage in self.stages)}
        scored = [(self._failed(), 0.0) if stage.error else self._score(view) for view in range(len(self.views))]
        if len(scored) > self.tests:
            result["train_scores"] = scored.pop()[0]
        return [result | {"test_scores": scores, "score_time": seconds} for scores, seconds in scored]

    def _fit(self, depth: int, stage: _Stage, estimator: Any) -> None:
        started = time.perf_counter()
        before = self._last_fitted(depth)
        x = self._features(self.rows) if before is None else self._training_output(self.stages[before])
        y, params = self._targets(self.rows), self._taken(of_step(stage.step.name, self.setup.fit_params), self.rows)
        stage.fitted = estimator
        try:
            with grouped_inside(estimator, x, y, self.groups):
                if depth + 1 < len(self.stages):
                    stage.train = fit_transform(estimator, x, y, params)
                elif y is None and stage.step.name is None:
                    estimator.fit(x, **params)
                else:
                    estimator.fit(x, y, **params)
        except Exception:
            if self.error_score == "raise":
                raise
            stage.error = format_exc()
        stage.seconds = time.perf_counter() - started

    def _score(self, view: int) -> tuple[Any, float]:
        started = time.perf_counter()
        rows = self.views[view]
        params = self._taken(self.setup.score_params, rows)
        try:
            estimator, x = self._scored(view)
            scores = _score(estimator, x, self._targets(rows), self.setup.scorer, params, self.error_score)
        except Exception:
            if self.split is not None:
                raise
            scores = self._failed()
        return scores, time.perf_counter() - started

    def _scored(self, view: int) -> tuple[Any, Any]:
        """What to hand to the scorer. Only the last step runs again, unless the scorer may look at the others."""
        if self.scores_last_step or self.first.name is None:
            try:
                return self.stages[-1].fitted, self._input(len(self.stages) - 1, view)
            except Exception:
                if self.first.name is None:
                    raise
        # A transform that has just failed fails again here, where that counts as a failure to score.
        return Pipeline([(stage.step.name, stage.fitted) for stage in self.stages]), self._features(self.views[view])

    def _input(self, depth: int, view: int) -> Any:
        before = self._last_fitted(depth)
        if before is None:
            return self._features(self.views[view])
        stage = self.stages[before]
        if view not in stage.views:
            stage.views[view] = stage.fitted.transform(self._input(before, view))
        return _copied(stage.views[view]) if stage.is_shared else stage.views.pop(view)

    def _last_fitted(self, depth: int) -> int | None:
        return next((before for before in reversed(range(depth)) if self.stages[before].step.template), None)

    def _training_output(self, stage: _Stage) -> Any:
        if stage.is_shared:
            return _copied(stage.train)
        output, stage.train = stage.train, None
        return output

    def _features(self, rows: Indices) -> Any:
        if self.first.pairwise and self.first.template:
            return _safe_split(self.first.template.estimator, self.setup.x, None, rows, self.rows)[0]
        return _take(self.setup.x, rows)

    def _targets(self, rows: Indices) -> Any:
        return None if self.setup.y is None else _take(self.setup.y, rows)

    def _taken(self, params: Params, rows: Indices) -> Params:
        return _check_method_params(self.setup.x, params=params, indices=rows) if params else params

    def _failed(self) -> Any:
        scorer = self.setup.scorer
        return (
            dict.fromkeys(scorer._scorers, self.error_score) if type(scorer) is _MultimetricScorer else self.error_score
        )


def _only_predicts(scorer: Any) -> bool:
    scorers = scorer._scorers.values() if type(scorer) is _MultimetricScorer else [scorer]
    return all(type(scorer) in (_Scorer, _PassthroughScorer) for scorer in scorers)


def _take(table: Any, rows: Indices) -> Any:
    return table[rows] if isinstance(table, np.ndarray) else _safe_indexing(table, rows)


def _copied(table: Any) -> Any:
    # The layout in memory decides the order of sums, and so the last digits.
    return table.copy(order="K") if isinstance(table, np.ndarray) else copy.deepcopy(table)
