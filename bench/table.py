"""The one table that every benchmark adds its lines to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

COLUMNS = {"Work": 24, "Size": 14, "From": 8, "Time": 9, "Peer": 16, "Peer's time": 11, "Ratio": 7, "Target": 20}
COLUMNS |= {"Gap": 5, "Peak MB": 7, "Of peak": 7}


class Target(NamedTuple):
    """Whichever are set must hold. A share of the machine's peak makes up for a missed ratio."""

    ratio: float = 0
    seconds: float = 0
    rust_seconds: float = 0
    """The same work's time from Rust, to which a binding may add a tenth."""
    megabytes: float = 0
    share: float = 0


@dataclass(frozen=True)
class Line:
    work: str
    size: str
    interface: str
    seconds: float
    peer_name: str = ""
    peer_seconds: float = 0
    target: Target = Target()
    gap: float | None = None
    """The largest difference from the peer's results."""
    tolerance: float = 1e-8
    megabytes: float = 0
    share: float = 0
    """Of the machine's peak rate of arithmetic or memory."""

    @property
    def agrees(self) -> bool:
        return self.gap is None or self.gap <= self.tolerance

    def verdict(self) -> str:
        ratio, seconds, rust, megabytes, share = self.target
        checks = [
            (ratio, f"{ratio:g}x", self.peer_seconds >= ratio * self.seconds or 0 < share <= self.share),
            (seconds, f"under {duration(seconds)}", self.seconds < seconds),
            (rust, f"Rust {self.seconds / (rust or 1) - 1:+.0%}", self.seconds <= 1.1 * rust),
            (megabytes, f"{megabytes:.0f} MB", self.megabytes <= megabytes),
        ]
        return ", ".join(text + " MISSED" * (not is_met) for is_set, text, is_met in checks if is_set)

    def cells(self) -> list[str]:
        peer = [duration(self.peer_seconds), f"{self.peer_seconds / self.seconds:.1f}x"] if self.peer_name else ["", ""]
        gap = "" if self.gap is None else f"{self.gap:.0e}".replace("0e+00", "0") + " DISAGREE" * (not self.agrees)
        machine = [f"{self.megabytes:.0f}" if self.megabytes else "", f"{self.share:.0%}" if self.share else ""]
        own = [self.work, self.size, self.interface, duration(self.seconds)]
        return [*own, self.peer_name, *peer, self.verdict(), gap, *machine]


def gap_between(ours: ArrayLike, theirs: ArrayLike) -> float:
    return float(np.abs(np.subtract(ours, theirs)).max()) if np.shape(ours) == np.shape(theirs) else np.inf


def size_of(rows: int, columns: int) -> str:
    return f"{rows} × {columns}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def show(cells: list[str], columns: dict[str, int] = COLUMNS) -> None:
    padded = (cell.ljust(width) for cell, width in zip(cells, columns.values(), strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def show_head(columns: dict[str, int] = COLUMNS) -> None:
    show(list(columns), columns)
    show(["-" * width for width in columns.values()], columns)
