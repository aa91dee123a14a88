"""Python objects and dotted names as steps. It is imported only when a job or a model has one."""

from typing import Any

from ._runtime import Runtime
from .hosts import Controller


def adapt(job: dict[str, Any], runtime: Runtime) -> tuple[dict[str, Any], list[Controller]]:
    """A plain `job` document, and the controllers that it needs.

    `job["pipeline"]` is absent, or has one of `value`, `text` and `path`. That value, `split`, `metric` and `reducer`
    may hold objects. The runtime has the caller's `allow_imports`, `allow_code` and other `options`.
    """
    return job, []


def controllers_for(controller_id: str, runtime: Runtime) -> list[Controller]:
    """The controllers for a model that names this one, or none if it is not this package's."""
    return []
