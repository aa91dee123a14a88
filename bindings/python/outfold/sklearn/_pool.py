"""Runs work through joblib's active back end, without waiting for it."""

import copy
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from joblib import Parallel
from joblib.parallel import BatchedCalls, ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController


class _Process:
    """What the threads of this process share."""

    def __init__(self, is_fork: bool) -> None:
        self.is_fork = is_fork
        self.lock = threading.Lock()
        self.limited = 0
        self.limit = ExitStack()


_process = _Process(is_fork=False)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_process=_Process(is_fork=True)))


@contextmanager
def repeatable() -> Iterator[None]:
    """Holds BLAS and OpenMP to one thread, so that no result depends on where it was computed.

    Meanwhile, fits may seed NumPy's global generator.
    """
    process, (blas, openmp) = _process, _libraries(len(sys.modules))
    # OpenMP has a limit for each thread, but BLAS has one for all, which only the last to leave may lift.
    with process.lock:
        if not process.limited:
            process.limit.enter_context(blas.limit(limits=1))
            process.limit.callback(np.random.set_state, np.random.get_state(legacy=False))
        process.limited += 1
    try:
        with openmp.limit(limits=1):
            yield
    finally:
        with process.lock:
            process.limited -= 1
            if not process.limited:
                process.limit.close()


@lru_cache(maxsize=1)
def _libraries(_modules: int) -> tuple[ThreadpoolController, ThreadpoolController]:
    """The search takes milliseconds, so it is repeated only after an import."""
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")


class Pool:
    """`Parallel` polls for results every 10 ms and takes one list at a time, so this submits to its back end."""

    def __init__(self, threads: int | None) -> None:
        backend, configured = get_active_backend()
        #: Whether the caller has set a back end. joblib makes its default anew each time.
        self.is_chosen = get_active_backend()[0] is backend
        # A fork inherits the pipes of its parent's workers, but not the thread that serves them.
        self._backend = (
            ThreadingBackend(nesting_level=0) if _process.is_fork and not self.is_chosen else copy.copy(backend)
        )
        self._n_jobs = threads or configured or -1
        self.workers: int = self._backend.effective_n_jobs(self._n_jobs)
        self._parallel: Parallel | None = None
        self._open: set[Future[Any]] = set()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        backend = self._backend
        if self._parallel is None:
            # A mapped file would stay until the end of the run, and each task has arrays of its own.
            self._parallel = Parallel(self._n_jobs, backend=backend, max_nbytes=None).__enter__()
            backend.start_call()
        future: Future[Any] = Future()
        self._open.add(future)

        def done(outcome: Any) -> None:
            self._open.discard(future)
            try:
                results = backend.retrieve_result_callback(outcome) if backend.supports_retrieve_callback else outcome
                future.set_result(results[0])
            except BaseException as error:
                future.set_exception(error)

        backend.submit(BatchedCalls([(function, arguments, {})], backend.get_nested_backend()), done)
        return future

    def close(self) -> None:
        """Stops any work that is left. Idle workers stay warm for the next run."""
        parallel, self._parallel = self._parallel, None
        if parallel is not None:
            if self._open:
                self._backend.abort_everything(ensure_ready=False)
            self._backend.stop_call()
            parallel.__exit__(None, None, None)
