"""Synthetic spectra, and their plain NumPy preprocessing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
BANDS = 40
ACTIVE_BANDS = 5


class Shape(NamedTuple):
    samples: int
    scans: int
    channels: int


@dataclass(frozen=True)
class Spectra:
    """A row per scan. The scans of a sample are adjacent."""

    x: Array
    y: Array
    sample: Array
    fold: Array

    def targets(self) -> dict[str, Array]:
        return {"y": self.y} if self.y.ndim == 1 else {f"y{index}": one for index, one in enumerate(self.y.T)}

    def frame(self) -> pl.DataFrame:
        channels = {str(1000 + index): column for index, column in enumerate(self.x.T)}
        return pl.DataFrame({"sample": self.sample, "fold": self.fold, **self.targets(), **channels})

    def save(self, path: Path) -> None:
        self.frame().write_parquet(path, compression="uncompressed")

    def by_sample(self, values: Array) -> Array:
        """Averages the scans of each sample, which lie along the second axis."""
        return np.asarray(values.reshape(len(values), self.sample[-1] + 1, -1, *values.shape[2:]).mean(axis=2))

    def sample_rmse(self, predictions: Array) -> Array:
        """The RMSE over samples of each row of predictions, averaged over any targets."""
        errors = np.sqrt(np.square(self.by_sample(predictions - self.y)).mean(axis=1))
        return np.asarray(errors.reshape(len(predictions), -1).mean(axis=1))


def simulate(shape: Shape, seed: int, folds: int = 10, targets: int = 1) -> Spectra:
    """Mixes Gaussian bands, a few of which set the target. Each scan has its own gain, baseline and noise."""
    random = np.random.default_rng(seed)
    position = np.linspace(0, 1, shape.channels)
    centres, widths = random.uniform(0, 1, (BANDS, 1)), random.uniform(0.005, 0.055, (BANDS, 1))
    pure = np.exp(-np.square((position - centres) / widths) / 2)
    concentrations = random.lognormal(sigma=0.4, size=(shape.samples, BANDS))
    truth = concentrations[:, :ACTIVE_BANDS] @ random.standard_normal((ACTIVE_BANDS, targets)).squeeze()
    measured = random.normal(truth, truth.std() / 20)

    sample = np.arange(shape.samples * shape.scans) // shape.scans
    per_scan = (len(sample), 1)
    signal = (concentrations @ pure / 10)[sample] * random.normal(1, 0.1, per_scan)
    baseline = random.normal(0, 0.1, per_scan) + random.normal(0, 0.1, per_scan) * position
    fold = random.permutation(np.arange(shape.samples) % folds)
    return Spectra(random.normal(signal + baseline, 0.002), measured[sample], sample, fold[sample])


def snv(x: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return np.asarray(centred / x.std(axis=1, keepdims=True))


def msc(x: Array, reference: Array) -> Array:
    level = reference.mean()
    slopes = x @ (reference - level) / np.square(reference - level).sum()
    return np.asarray(level + (x - x.mean(axis=1, keepdims=True)) / slopes[:, np.newaxis])
