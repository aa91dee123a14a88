"""Your own operators, data and stores, while outfold deals the folds, shares the work and checks every answer.

outfold calls them only on the thread that drives the run. An exception ends the run, and is raised again from there.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .errors import Refusal

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]


class Lineage(NamedTuple):
    """Which task this is, with the `seed` for whatever is random in it."""

    task_id: int
    node_id: int
    fold_id: int
    seed: int


class Piece(NamedTuple):
    """Features that the host holds: row `rows[i]` of the handle is row `positions[i]` of the task."""

    #: Pieces of one part have the same columns. Parts go side by side, in ascending order.
    part: int
    handle: int
    #: The controller that answered with the handle. Without one, the handle is a view of the data provider.
    producer: str | None
    rows: Indices
    positions: Indices


@dataclass(slots=True)
class Rows:
    """The rows that a task fits on or applies to."""

    #: `fold_train`, `fold_validation`, `full_train`, `predict` or `all`.
    partition: str
    count: int
    #: The number of the first row, for an answer that lists its rows.
    first_row: int
    features: Floats | None
    #: A column for each target. Classes are indices. Only training rows, splitters and metrics have them.
    targets: Floats | None
    weights: Floats | None
    pieces: list[Piece]
    #: For a controller that `reads_units`: the unit of each training row, if any two rows share one.
    units: list[int] | None = None


@dataclass(slots=True)
class Answer:
    """The answer to one task. Make it with `Task.answer`."""

    lineage: Lineage
    #: A row for each row of the input. A flat array is one column.
    values: ArrayLike | None = None
    #: The host's id, never 0, of fitted state or of features that stay with it.
    handle: int | None = None
    #: The number of each row of the values, where they are not in the order of the input.
    rows: ArrayLike | None = None
    #: State as bytes, in the format that `backend` names.
    payload: bytes | None = None
    backend: str = "raw"
    #: Where the host keeps saved state itself, with its SHA-256 in hex.
    uri: str | None = None
    sha256: str = ""
    size_bytes: int | None = None


@dataclass(slots=True)
class Task:
    """What a controller is asked. It owns its arrays, so it may be kept, changed or pickled."""

    #: `fit`, `fit_predict`, `apply`, `invert`, `explain`, `save`, `load`, `split`, `score` or `aggregate`.
    action: str
    phase: str
    controller_id: str
    operator: str
    params: dict[str, Any]
    lineage: Lineage
    train: Rows | None
    input: Rows | None
    #: For classes: targets hold indices below this, and predictions have a column for each.
    classes: int | None
    #: The number of columns that the answer must have, where that is known.
    columns: int | None
    #: The handle that `fit` or `load` was answered with.
    state: int | None
    #: The state as bytes, in the format that `backend` names.
    payload: bytes | None
    backend: str | None
    #: For `aggregate`: the unit of each row of the input, numbered from 0.
    units: Indices | None
    #: What the class indices stand for, in a search or a refit.
    class_names: list[str] | None = None

    def answer(self, values: ArrayLike | None = None, **fields: Any) -> Answer:
        """An answer to this task, with any fields of `Answer`."""
        return Answer(self.lineage, values, **fields)


#: An answer, or the exception that its task raised.
Outcome = Answer | BaseException


class Request:
    """Some tasks of one controller, which a run waits for. Settle it once, from any thread.

    A request that is dropped unsettled fails the run.
    """

    def __init__(self, controller_id: str, handle: _native.Handle) -> None:
        self.controller_id = controller_id
        self._handle = handle

    @cached_property
    def tasks(self) -> list[Task]:
        """They are copied on first use, so a request that waits in a queue takes no memory."""
        return _native.request_tasks(self._handle, False)

    def shared_tasks(self) -> list[Task]:
        """As `tasks`, but those on the same rows share one copy of them, which must not be changed."""
        return _native.request_tasks(self._handle, True)

    def serve(self) -> None:
        """Settles it with the controller's `invoke_batch`, on this thread."""
        _native.request_serve(self._handle)

    def complete(self, answers: Sequence[Outcome]) -> None:
        """Settles it with an answer or an exception for each task, in their order."""
        _native.request_complete(self._handle, answers)

    def fail(self, exception: BaseException) -> None:
        """Settles all its tasks with one exception."""
        _native.request_complete(self._handle, exception)


class Controller(ABC):
    """Runs a host's operators. Pass it among the `controllers` of `run` or `load`."""

    @abstractmethod
    def manifests(self) -> Sequence[Mapping[str, Any]]:
        """A `controller_manifest` document for each kind of operator that it runs."""

    @abstractmethod
    def invoke(self, task: Task) -> Answer:
        """Answers one task. Raise `Refusal` to fail only the candidates that need it."""

    def invoke_batch(self, tasks: Sequence[Task]) -> Sequence[Outcome]:
        """Answers up to a manifest's `max_tasks` at once, in order."""
        outcomes: list[Outcome] = []
        for task in tasks:
            try:
                outcomes.append(self.invoke(task))
            except Refusal as refusal:
                outcomes.append(refusal)
            except BaseException as fatal:
                # The answers so far go back too, so that their handles are released.
                return outcomes + [fatal] * (len(tasks) - len(outcomes))
        return outcomes

    def submit(self, request: Request) -> None:
        """Takes a request of a run. To work in parallel, keep it, return, and settle it later from any thread.

        With `thread_safe` or `process_safe` in the manifest, the run's `threads` or more are open at once. Planning,
        loading, saving and predicting make no requests, and call `invoke_batch`.
        """
        request.serve()

    def finish(self) -> None:  # noqa: B027
        """Called when a run stops, however it does. Nobody waits for the requests that are still open."""

    def release(self, handle: int) -> None:  # noqa: B027
        """Called once for each handle that an answer held."""


class DataProvider(ABC):
    """A host that keeps its own data. Wrap it with `Source.from_provider`.

    Its ids are never 0. Its tables are data frames, Arrow tables or dicts of columns.
    """

    @abstractmethod
    def materialize(self, request: dict[str, Any]) -> int:
        """Checks a `materialization_request`, and gives the id of the data in its scope."""

    @abstractmethod
    def make_view(self, data: int, selector: dict[str, Any]) -> int:
        """Applies a `data_view` document, and gives the id of the view."""

    @abstractmethod
    def identity(self, view: int) -> Any:
        """A row for each observation: `observation_id`, `sample_id` and any further relations."""

    @abstractmethod
    def targets(self, view: int, target_ids: list[str]) -> Any:
        """A row for each sample: `sample_id`, and a column for each target."""

    @abstractmethod
    def features(self, view: int, selector: Any) -> Any:
        """A row for each observation: `observation_id`, `sample_id` and what a `feature_selector` names."""

    def release(self, handle: int) -> None:  # noqa: B027
        """Called once for each id, for views before their data."""


class ArtifactStore(ABC):
    """Finds the fitted state that a `host_only` controller keeps outside model files."""

    @abstractmethod
    def materialize(self, artifact: dict[str, Any]) -> bytes | int:
        """The payload of an `artifact_ref`, or a handle on state that the store has checked and loaded itself.

        The reference comes from an untrusted file, so confine its `uri` to your own storage.
        """

    def release(self, handle: int) -> None:  # noqa: B027
        """Called once for each handle."""


class PredictionCache(ABC):
    """Keeps the out-of-fold predictions that a stack is refitted on, under the `cache_id` of a `cache_record`."""

    @abstractmethod
    def store(self, record: dict[str, Any], payload: bytes) -> None:
        """Keeps a payload."""

    @abstractmethod
    def load(self, record: dict[str, Any]) -> bytes | None:
        """The payload that was kept, if any."""


def _task(
    names: tuple[str, str, str, str],
    params: dict[str, Any] | None,
    lineage: tuple[int, int, int, int],
    train: Rows | None,
    rows: Rows | None,
    rest: tuple[int | None, int | None, int | None, tuple[str, bytes] | None, Indices | None, list[str] | None],
) -> Task:
    classes, columns, state, saved, units, class_names = rest
    backend, payload = saved or (None, None)
    head = *names, params or {}, Lineage(*lineage), train, rows
    return Task(*head, classes, columns, state, payload, backend, units, class_names)


def _fields(answer: object) -> tuple[object, ...]:
    """An answer as the native module reads it."""
    if not isinstance(answer, Answer):
        raise TypeError(f"a controller gave {type(answer).__name__}, where it must give `task.answer(...)`")
    values = None
    if answer.values is not None:
        cells = np.require(np.atleast_1d(np.asarray(answer.values)), np.float64, ["C", "A"])
        if cells.ndim > 2:
            raise ValueError(f"an answer's values have the shape {cells.shape}, and are no matrix")
        values = len(cells), cells.shape[1] if cells.ndim == 2 else 1, cells.reshape(-1)
    rows = None if answer.rows is None else np.asarray(answer.rows).tolist()
    location = None if answer.uri is None else (answer.uri, answer.sha256, answer.size_bytes)
    return tuple(answer.lineage), answer.handle or 0, values, rows, answer.backend, answer.payload, location
