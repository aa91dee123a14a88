"""Every contract's JSON Schema and validation, by name."""

from typing import Any

from . import _native


def names() -> dict[str, str | None]:
    """Each contract, with what its documents may be validated against, in words."""
    return {contract["name"]: contract.get("context") for contract in _native.contract_list()}


def schema(name: str) -> dict[str, Any]:
    """A contract's JSON Schema."""
    return _native.contract_schema(name)


def validate(name: str, document: Any, context: Any = None) -> str | None:
    """Checks a document, alone or against its context. Gives its fingerprint, if its contract has one."""
    return _native.contract_validate(name, document, context)
