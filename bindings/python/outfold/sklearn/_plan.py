"""Asks the engine which fits a grid search needs, and which candidate to choose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _search, steps
from ..errors import ValidationError
from ..hosts import Answer, Controller, Task
from ._groups import Indices, Split

# Ids of equal length sort as their rows do.
FIRST_ID = 10**12
MOST_CLASSES = 1000
NEITHER, TRAINS, VALIDATES = b"012"


@dataclass(eq=False)
class Training:
    """Rows to fit on, and the sets of rows to score each fit on."""

    rows: Indices
    split: int | None
    """Its number among the caller's splits. None if it serves the nested score alone."""
    tests: list[Indices] = field(default_factory=list)


Fold = tuple[Training, int]
"""A training set, and which of its tests."""


@dataclass
class Plan:
    paths: list[tuple[int, ...]]
    """For each chain, its nodes in the graph. A node is fitted once on each training set."""
    trainings: list[Training]
    folds: list[Fold]
    nest: list[tuple[Fold, list[Fold]]]
    """Each outer fold of the nested score, with the inner folds that choose for it."""


class _Outline(Controller):
    """Declares numbered steps, so that the engine can plan them."""

    def __init__(self, model: str) -> None:
        self.kinds = {"step": "transform", "model": model}

    def manifests(self) -> list[dict[str, Any]]:
        return [
            {
                "schema_version": 1,
                "controller_id": name,
                "controller_version": "1",
                "operator_kind": kind,
                "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
                "capabilities": ["emits_predictions", "emits_artifacts"],
            }
            for name, kind in self.kinds.items()
        ]

    def invoke(self, task: Task) -> Answer:
        raise NotImplementedError("planning runs no operator")


def plan(
    chains: Sequence[tuple[int, ...]],
    splits: Sequence[Split],
    count: int,
    classes: Indices | None,
    groups: Indices | None,
    nested: bool,
) -> Plan:
    """The engine sees rows, groups, classes and splits, and refuses splits that leak."""
    rows = np.arange(count)
    columns: dict[str, Any] = {"id": FIRST_ID + rows, "x": rows, "time": rows, "y": rows}
    roles: dict[str, Any] = {"sample": "id", "features": "x", "time": "time", "target": "y"}
    stratified = classes is not None and 0 < classes.max() < MOST_CLASSES
    if classes is not None and stratified:
        columns["y"] = np.array([f"class {code}" for code in range(classes.max() + 1)])[classes]
    if groups is not None:
        columns["group"], roles["group"] = groups, "group"
    distinct = list(dict.fromkeys(chains))
    candidates = [[*(f"step::{step}" for step in chain[:-1]), f"model::{chain[-1]}"] for chain in distinct]
    try:
        work = _search.plan(
            columns,
            pipeline=[{"_or_": candidates}],
            split={"kind": "sides", "folds": [_sides(split, number, count) for number, split in enumerate(splits)]},
            nested=nested,
            controllers=[_Outline("classifier" if stratified else "regressor")],
            view="work",
            **roles,
        ).document
    except ValidationError as error:
        raise _by_row(error) from None

    nodes = work["graph"]["nodes"]
    paths = {}
    for chain, node in zip(distinct, work["outputs"], strict=True):
        path = [node]
        while len(path) < len(chain):
            path.append(nodes[path[-1]]["inputs"][0])
        paths[chain] = tuple(reversed(path))

    # The caller's splits keep their own order of rows, which some estimators depend on.
    trainings = [Training(train, number, [test]) for number, (train, test) in enumerate(splits)]
    folds: list[Fold] = [(training, 0) for training in trainings]
    by_set = {fold["training_set"]: training for fold, training in zip(work["folds"], trainings, strict=True)}
    by_sides = {fold["sides"]: own for fold, own in zip(work["folds"], folds, strict=True)}

    def read(fold: dict[str, Any]) -> Fold:
        if fold["sides"] not in by_sides:
            sides = np.frombuffer(fold["sides"].encode(), np.uint8)
            if fold["training_set"] not in by_set:
                trainings.append(by_set.setdefault(fold["training_set"], Training(rows[sides == TRAINS], None)))
            training = by_set[fold["training_set"]]
            by_sides[fold["sides"]] = training, len(training.tests)
            training.tests.append(rows[sides == VALIDATES])
        return by_sides[fold["sides"]]

    nest = [(read(fold["outer"]), [read(inner) for inner in fold["inner"]]) for fold in work["nest"]]
    return Plan([paths[chain] for chain in chains], trainings, folds, nest)


def _sides(split: Split, number: int, count: int) -> str:
    train, test = split
    sides = np.full(count, NEITHER, np.uint8)
    sides[train] = TRAINS
    if (both := test[sides[test] == TRAINS]).size:
        raise ValueError(f"split {number} of `cv` both trains and tests on row {both[0]}. Put each row on one side.")
    sides[test] = VALIDATES
    return sides.tobytes().decode()


def _by_row(error: ValidationError) -> ValidationError:
    """The same error, with row numbers for ids."""
    message = re.sub(r"`(1\d{12})`", lambda id: f"row {int(id[1]) - FIRST_ID}", error.message)
    hint = error.remediation_hint
    if error.code == "fold_splits_unit":
        message = message.replace("one unit", "one group")
        hint = "Give `cv` as a number, or as a splitter that takes groups, such as GroupKFold."
    return ValidationError(error.descriptor | {"message": message, "remediation_hint": hint})


def choose(scores: NDArray[np.float64]) -> int | None:
    """The candidate with the highest score, if any has one. Ties go to the first."""
    spelt = {np.inf: "Infinity", -np.inf: "-Infinity"}
    candidates = [
        {"candidate_id": str(number), "metrics": {"score": spelt.get(score, score)}}
        for number, score in enumerate(scores.tolist())
        if not np.isnan(score)
    ]
    policy = {"id": "best", "metric": {"name": "score", "objective": "maximize"}, "require_finite": False}
    return int(steps.select(policy, candidates)[0]["selected_candidate_id"]) if candidates else None
