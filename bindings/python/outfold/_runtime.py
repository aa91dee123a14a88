"""The hosts of one run or model, and the loop that serves them."""

import contextlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from . import _json, _native, _objects
from ._progress import Bar, Progress, Watcher
from .errors import OutfoldError
from .hosts import ArtifactStore, Controller, PredictionCache, Request

T = TypeVar("T")

#: Python looks for Ctrl-C between two waits.
_WAIT_MILLISECONDS = 100
_SECONDS_TO_STOP = 0.5


class HostOptions(TypedDict, total=False):
    controllers: Sequence[Controller]
    artifact_store: ArtifactStore | None
    prediction_cache: PredictionCache | None
    adapters: Sequence[str | Mapping[str, Any]]
    allow_imports: str | Sequence[str] | Literal[False]
    allow_code: bool


def spelled(job: Mapping[str, Any]) -> tuple[str, bool]:
    """A job and its pipeline file as text, and whether it holds Python objects."""
    objects = []

    def note(value: object) -> object:
        try:
            return _json.plain(value)
        except TypeError:
            objects.append(value)
            return None

    parts = {key: job.get(key) for key in ("data", "metric", "split", "reducer")}
    kind, pipeline = next(iter((job.get("pipeline") or {"value": None}).items()))
    if kind == "path":
        # The library reports a file that cannot be read.
        with contextlib.suppress(OSError), open(pipeline, errors="replace") as file:
            pipeline = re.sub(r"(?m)(^|\s)#.*", "", file.read(1 << 24)) if os.path.isfile(pipeline) else None
    values = [value for value in [*(parts.pop("data") or {}).values(), *parts.values(), pipeline] if value is not None]
    return json.dumps(values, default=note, ensure_ascii=False, skipkeys=True), bool(objects)


class Runtime:
    """What a caller added to the built-in operators."""

    def __init__(self, options: HostOptions) -> None:
        self.options = options
        self.allow_code = options.get("allow_code", False)
        allowed = options.get("allow_imports", ())
        self.allow_imports = [allowed] if isinstance(allowed, str) else list(allowed or ())
        self._manifests: list[tuple[Controller, Sequence[Mapping[str, Any]]]] = []
        self._by_id: dict[str, Controller] = {}
        self.objects = _objects.Objects(self.allow_imports)
        for controller in options.get("controllers", ()):
            self._add(controller)

    @property
    def has_hosts(self) -> bool:
        return bool(self._manifests or self.options.get("adapters"))

    def _add(self, controller: Controller | None) -> None:
        """Adds a controller, or reads its manifests again."""
        if controller is not None:
            manifests = controller.manifests()
            self._manifests = [own for own in self._manifests if own[0] is not controller] + [(controller, manifests)]
            self._by_id |= {manifest.get("controller_id", ""): controller for manifest in manifests}

    def adapt(self, job: dict[str, Any]) -> dict[str, Any]:
        """The job as a plain document. Its Python objects gain a controller."""
        job = self.objects.adapt(job, has_objects=spelled({**job, "data": None})[1])
        self._add(self.objects.controller)
        return job

    def remedies(self, error: OutfoldError) -> bool:
        """Adds what an allowed package has of the operator or controller that was missing. Whether to try again."""
        if self.options.get("allow_imports") is False:
            if error.code in ("unknown_controller", "unknown_operator"):
                error.add_note("`allow_imports=False` keeps scikit-learn's steps out too.")
            return False
        if found := self.objects.supply(error):
            self._add(self.objects.controller)
        return found

    def call(self, function: Callable[[_native.Handle], T], allow_code: bool) -> T:
        """Makes a call on a native runtime, which lives on in any run or model that the call gives."""
        given = self.options.get("adapters", ())
        adapters = [{"command": one} if isinstance(one, str) else one for one in given]
        stores = self.options.get("artifact_store"), self.options.get("prediction_cache")
        options = {"adapters": adapters, "allow_code": allow_code}
        runtime = _native.runtime_new(self._manifests, *stores, options)
        with contextlib.closing(runtime):
            return function(runtime)

    def with_missing_controllers(self, attempt: Callable[[], T]) -> T:
        """Makes an attempt, and again with each operator or controller that it lacks and an allowed package has."""
        while True:
            try:
                return attempt()
            except OutfoldError as error:
                if not self.remedies(error):
                    raise

    def drive(self, run: _native.Handle, watcher: Watcher) -> None:
        """Serves a run until its end. Any exception, Ctrl-C too, cancels it."""
        bar = Bar(watcher)
        try:
            while (event := _native.run_next(run, _WAIT_MILLISECONDS))[0] != "done":
                kind, content = event
                if kind == "progress":
                    bar.advance(Progress(*content))
                elif kind == "request" and content[0] in self._by_id:
                    self._by_id[content[0]].submit(Request(*content))
                elif kind == "request":
                    _native.request_serve(content[1])
                # A request that its controller dropped must not stay alive here.
                del event, content
                bar.tick()
        except BaseException:
            _stop(run)
            raise
        finally:
            bar.clear()
            for controller, _ in self._manifests:
                controller.finish()


def _stop(run: _native.Handle) -> None:
    """Cancels a run and serves its releases. If one long fit holds it up, another thread waits for that."""
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with contextlib.suppress(Exception):
        _native.run_cancel(run)
        while (event := _native.run_next(run, 20))[0] != "done":
            if event[0] == "request":
                _native.request_serve(event[1][1])
            if time.monotonic() > deadline:
                threading.Thread(target=run.close, name="outfold-closer", daemon=True).start()
                return
