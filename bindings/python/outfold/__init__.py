"""Choose and ship predictive models without leakage.

>>> run = outfold.run("tecator.csv", target="fat")
>>> run.summary["nested_score"]
>>> run.model.save("fat.outfold")
>>> outfold.load("fat.outfold").predict(new_spectra)
"""

import importlib
from types import ModuleType

from . import _native, contract, data, steps
from ._inputs import Source
from ._model import Model, load
from ._native import Tensor, abi_version, live_handles
from ._progress import Progress
from ._run import Explanation, Report, Run
from ._search import export_provenance, inspect, plan, replay, run, start
from ._table import Table
from .errors import (
    BundleError,
    CompatibilityError,
    ControllerError,
    DataError,
    InternalError,
    LineageError,
    OutfoldError,
    Refusal,
    ReplayError,
    RunError,
    SecurityError,
    ValidationError,
)
from .hosts import Answer, ArtifactStore, Controller, DataProvider, PredictionCache, Request, Task

__version__ = _native.version()

__all__ = [
    "Answer",
    "ArtifactStore",
    "BundleError",
    "CompatibilityError",
    "Controller",
    "ControllerError",
    "DataError",
    "DataProvider",
    "Explanation",
    "InternalError",
    "LineageError",
    "Model",
    "OutfoldError",
    "PredictionCache",
    "Progress",
    "Refusal",
    "ReplayError",
    "Report",
    "Request",
    "Run",
    "RunError",
    "SecurityError",
    "Source",
    "Table",
    "Task",
    "Tensor",
    "ValidationError",
    "abi_version",
    "contract",
    "data",
    "export_provenance",
    "inspect",
    "live_handles",
    "load",
    "plan",
    "replay",
    "run",
    "start",
    "steps",
]


def __getattr__(name: str) -> ModuleType:
    # It imports scikit-learn, which is optional and slow to import.
    if name == "sklearn":
        return importlib.import_module("outfold.sklearn")
    raise AttributeError(f"module 'outfold' has no attribute {name!r}")
