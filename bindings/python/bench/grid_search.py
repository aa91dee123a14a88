"""Times grid searches on scikit-learn's estimators, and prints them as JSON. See bench/sklearn_operators.py."""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_regression
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

import outfold
from outfold.sklearn import OutfoldSearchCV

FOLDS = 5


class Idle(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Does next to nothing, so that a search's time is its overhead."""

    def __init__(self, level: float = 0.0) -> None:
        self.level = level

    def fit(self, x: Any, y: Any) -> Self:
        return self

    def predict(self, x: Any) -> Any:
        return np.full(len(x), self.level)

    def score(self, x: Any, y: Any) -> float:
        errors = y - self.level
        return -float(errors @ errors) / len(y)


class Work(NamedTuple):
    rows: int
    prefix: list[Any]
    model: Any
    grid: dict[str, list[float]]
    scoring: str | None = "neg_mean_squared_error"
    n_jobs: int = -1


def works(tiny: bool) -> dict[str, Work]:
    rows, alphas = 100 if tiny else 1000, np.logspace(-3, 2, 20).tolist()
    embedding = KernelPCA(40, kernel="rbf", eigen_solver="dense")
    return {
        "sklearn-prefix": Work(rows, [embedding], Ridge(), {"alpha": alphas}),
        "sklearn-unshared": Work(rows, [], SVR(), {"C": np.logspace(-1, 1, 20).tolist()}),
        # On one core, so that no overhead is hidden.
        "sklearn-overhead": Work(
            100, [], Idle(), {"level": np.linspace(1, 2, 100 if tiny else 1000).tolist()}, None, 1
        ),
    }


def fastest(repeats: int, search: Callable[[], Any]) -> dict[str, Any]:
    """A first run, which is not counted, starts the workers."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        scores = search()
        seconds.append(time.perf_counter() - start)
    return {"seconds": min(seconds[1:]), "scores": list(scores)}


def time_all(work: Work, seed: int, repeats: int) -> dict[str, Any]:
    """Each cross-validates without nesting, and refits. Folds of one size make their mean the pooled score."""
    x, y = make_regression(work.rows, 50, noise=10, random_state=seed)
    y, fold = y / y.std(), np.arange(work.rows) % FOLDS
    estimator, grid = work.model, work.grid
    if work.prefix:
        estimator = Pipeline([*((f"step{at}", step) for at, step in enumerate(work.prefix)), ("model", work.model)])
        grid = {f"model__{name}": values for name, values in work.grid.items()}

    def search(kind: Any, **more: Any) -> Any:
        found = kind(estimator, grid, cv=PredefinedSplit(fold), scoring=work.scoring, n_jobs=work.n_jobs, **more)
        return np.sqrt(-found.fit(x, y).cv_results_["mean_test_score"])

    def run() -> Any:
        steps, threads = [*work.prefix, {"model": work.model, "_grid_": work.grid}], 1 if work.n_jobs == 1 else None
        # These ids keep the rows in their order, on which SVR's last digits depend.
        roles: dict[str, Any] = {"target": y, "folds": fold, "sample": 10**6 + np.arange(work.rows)}
        return outfold.run(x, pipeline=steps, nested=False, threads=threads, **roles).leaderboard["rmse"]

    return {
        "fits": FOLDS * len(*work.grid.values()) + 1,
        "GridSearchCV": fastest(repeats, lambda: search(GridSearchCV)),
        "OutfoldSearchCV": fastest(repeats, lambda: search(OutfoldSearchCV, nested=False)),
        "outfold.run": fastest(repeats, run),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=works(tiny=True))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    chosen = works(options.tiny)
    print(json.dumps({name: time_all(chosen[name], options.seed, options.repeats) for name in options.names}))


if __name__ == "__main__":
    main()
