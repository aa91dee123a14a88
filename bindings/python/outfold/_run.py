"""Runs, and the results of those that have ended."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from . import _display, _labels, _native
from ._handle import Closable
from ._inputs import Inputs
from ._model import Model
from ._progress import Watcher
from ._runtime import Runtime
from ._table import Table
from .errors import OutfoldError, in_python_terms


@dataclass(frozen=True, repr=False)
class Report:
    """The same findings for programs and for people. `report[key]` reads the document."""

    document: dict[str, Any]
    lines: list[str]

    def __getitem__(self, key: str) -> Any:
        return self.document[key]

    def __repr__(self) -> str:
        return _display.text(map(in_python_terms, self.lines))

    def _repr_html_(self) -> str:
        return _display.preformatted(map(in_python_terms, self.lines))


class _Work(Closable):
    """Something that outfold's threads work on while the caller's thread drives it."""

    def __init__(self, handle: _native.Handle, runtime: Runtime, progress: Watcher) -> None:
        self._handle, self._runtime, self._progress = handle, runtime, progress
        self._is_done = False
        self._begin: Callable[[], _native.Handle] | None = None

    def wait(self) -> Self:
        """Drives it to its end on this thread, and raises its error if it fails. Reading a result waits too."""
        while not self._is_done:
            try:
                self._runtime.drive(self._handle, self._progress)
            except OutfoldError as error:
                # A name is looked up in Python only once the library lacks it, so other runs import nothing.
                if self._begin is None or not self._runtime.remedies(error):
                    raise
                self._handle.close()
                self._handle = self._begin()
                continue
            self._is_done, self._begin = True, None
            self._ended()
        return self

    def _wait_or_close(self) -> Self:
        try:
            return self.wait()
        except Exception:
            # The traceback would keep its memory. After Ctrl-C there may be a fit to wait for, so that is left.
            self.close()
            raise

    def _ended(self) -> None:
        """For what must be noted while the inputs are at hand."""

    def cancel(self) -> None:
        """Asks it to stop, from any thread. Unless it has ended, `wait` then raises a `RunError`."""
        _native.run_cancel(self._handle)

    @cached_property
    def _report(self) -> Report:
        return Report(*_native.run_summary(self.wait()._handle))

    @property
    def summary(self) -> dict[str, Any]:
        """For a search, the content of `summary.json`. Quote its `nested_score`."""
        return self._report.document

    @property
    def lines(self) -> list[str]:
        """Its findings in words. For a search, the roles that it used and inferred."""
        return self._report.lines

    def table(self, name: str) -> Table:
        """One of its tables, by name."""
        return Table(_native.run_table(self.wait()._handle, name))

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """One HTML page that needs no other file. With a `path`, it is also written there."""
        page = _native.run_report(self.wait()._handle)
        if path is not None:
            Path(path).expanduser().write_text(page, encoding="utf-8")
        return page

    def _shown(self) -> tuple[list[tuple[str, str]], list[list[str]], list[str]]:
        """Labelled facts, the head of a table, and further lines."""
        return [], [], [in_python_terms(line) for line in self.lines]

    def _shown_if_done(self) -> tuple[list[tuple[str, str]], list[list[str]], list[str]]:
        try:
            if self._is_done:
                return self._shown()
            state = "not finished"
        except OutfoldError:
            state = "closed"
        return [], [], [f"<outfold.{type(self).__name__}, {state}>"]

    def __repr__(self) -> str:
        facts, _, lines = self._shown_if_done()
        return _display.text(_display.aligned(facts) + lines)

    def _repr_html_(self) -> str:
        facts, head, lines = self._shown_if_done()
        return _display.grid(facts, "left") + _display.grid(head) + _display.preformatted(lines)


class Run(_Work):
    """A search or a replay. Closing it cancels it, and leaves its model and tables usable."""

    _inputs: Inputs | None = None

    def _ended(self) -> None:
        inputs, self._inputs = self._inputs, None
        if inputs is not None and self.summary.get("task") == "classification":
            model = self.model
            given = inputs.column(model.targets[0])
            labels = None if given is None else _labels.as_given(model._input["classes"], given)
            model.classes = model.classes if labels is None else labels

    @cached_property
    def model(self) -> Model:
        """The winner, refitted on all the training data."""
        return Model(_native.run_model(self.wait()._handle), self._runtime)

    @property
    def leaderboard(self) -> Table:
        """A row for each candidate, best first: `rank`, `variant`, `pipeline`, `status` and each metric."""
        return self.table("leaderboard")

    @property
    def oof(self) -> Table:
        """The winner's out-of-fold predictions: `sample`, `fold`, `<target>` and `<target>_pred`."""
        return self._predictions("oof")

    @property
    def test(self) -> Table:
        """The final model's predictions for the test data."""
        return self._predictions("test")

    def _predictions(self, name: str) -> Table:
        table = self.table(name)
        return Table(self.model._with_labels(table._batch)) if self.summary["task"] == "classification" else table

    def _shown(self) -> tuple[list[tuple[str, str]], list[list[str]], list[str]]:
        _, _, lines = super()._shown()
        if "nested_score" not in self.summary:
            return [], [], lines
        notes = [note for note in self.summary["notes"] if not any(note in line for line in self.lines)]
        return _display.scores(self.summary), self.leaderboard._head(5), ["", *lines, *_display.notes(notes)]


class Explanation(_Work):
    """What `Model.explain` found. `explanation[name]` is one of its `tables`."""

    @property
    def tables(self) -> list[str]:
        """The names of its tables."""
        return list(self.summary.get("tables", []))

    def __getitem__(self, name: str) -> Table:
        return self.table(name)

    def _shown(self) -> tuple[list[tuple[str, str]], list[list[str]], list[str]]:
        _, _, lines = super()._shown()
        return [("Tables", ", ".join(self.tables))], self[self.tables[0]]._head() if self.tables else [], lines
