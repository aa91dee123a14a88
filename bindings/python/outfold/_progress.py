"""A run's progress, in a terminal or a notebook."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Progress(NamedTuple):
    """How far a run is. Both counts are 0 before the fits begin."""

    #: `COMPILE`, `PLAN`, `FIT_CV`, `SELECT`, `REFIT`, `PREDICT` or `EXPLAIN`.
    phase: str
    done: int
    total: int
    seconds_left: int | None


#: A function to call with each step, True or False for a bar or none, or None for a bar in terminals and notebooks.
Watcher = Callable[[Progress], object] | bool | None

_VERBS = {
    "FIT_CV": "fitting",
    "SELECT": "selecting",
    "REFIT": "refitting",
    "PREDICT": "predicting",
    "EXPLAIN": "explaining",
}
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_DRAWS = 0.2


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Bar:
    """It appears once a run has lasted half a second, and leaves nothing behind."""

    def __init__(self, watcher: Watcher) -> None:
        self._callback = watcher if callable(watcher) else None
        self._notebook = _in_notebook()
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._shown = watcher is True or (watcher is None and (self._notebook or is_terminal))
        self._started = time.monotonic()
        self._next_draw = self._started + _QUIET_SECONDS
        self._progress = Progress("PLAN", 0, 0, None)
        self._width = 0
        self._output: Any = None

    def advance(self, progress: Progress) -> None:
        self._progress = progress
        if self._callback:
            self._callback(progress)

    def tick(self) -> None:
        if not self._shown or (now := time.monotonic()) < self._next_draw:
            return
        self._next_draw = now + _SECONDS_BETWEEN_DRAWS
        phase, done, total, left = self._progress
        verb, share = _VERBS.get(phase, "planning"), min(done / max(total, 1), 1)
        figures = f"{share:4.0%}  {_clock(now - self._started)}" + ("" if left is None else f", {_clock(left)} left")
        if self._notebook:
            self._show(f'{verb} <progress value="{share:.3f}"></progress> {figures}', f"{verb} {figures}")
            return
        columns = os.get_terminal_size(2).columns if os.isatty(2) else 0
        line = f"{verb:<10} [{'#' * round(share * 24):<24}] {figures}"[: (columns or 80) - 1]
        print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)

    def clear(self) -> None:
        if self._output is not None:
            self._show("", "")
        elif self._width:
            print(f"\r{'':<{self._width}}\r", end="", file=sys.stderr, flush=True)

    def _show(self, markup: str, text: str) -> None:
        content = {"text/html": markup, "text/plain": text}
        if self._output is None:
            self._output = importlib.import_module("IPython.display").display(content, raw=True, display_id=True)
        else:
            self._output.update(content, raw=True)
