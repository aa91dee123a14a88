"""Runs scikit-learn's estimators for the outfold command: outfold run DATA --adapter outfold-sklearn"""

import argparse
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import OutfoldError, Refusal
from ..hosts import Lineage, Rows, Task
from ._controller import Estimators
from ._operators import Matrix

Json = dict[str, Any]
# The fields that a frame and a Task have alike.
SAME_IN_BOTH = ("phase", "controller_id", "operator", "params", "classes", "class_names", "columns", "backend")


def _read(path: str | None) -> Matrix | None:
    if path is None:
        return None
    column = pa.ipc.open_file(path).get_batch(0).column("values")
    return np.asarray(column.flatten(), np.float64).reshape(len(column), column.type.list_size)


def _write(path: str | Path, values: Any) -> None:
    matrix = np.atleast_2d(values)
    rows = pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel(), pa.float64()), matrix.shape[1])
    batch = pa.record_batch([rows], ["values"])
    with pa.ipc.new_file(path, batch.schema) as file:
        file.write_batch(batch)


def _rows(header: Json | None, files: Json) -> Rows | None:
    if header is None:
        return None
    features, targets, weights = (_read(files.get(name)) for name in ("features", "targets", "weights"))
    where = header["partition"], header["rows"], header["first_row"]
    return Rows(*where, features, targets, None if weights is None else weights[:, 0], [], header.get("units"))


class _Worker:
    """Turns frames into the controller's tasks. State travels as its bytes, since any worker may get any task."""

    def __init__(self, controller: Estimators) -> None:
        self.controller = controller
        self._loaded: tuple[bytes, int] = b"", 0

    def answer(self, frame: Json) -> Json:
        if frame["type"] != "task":
            return {"type": "ack", "status": "initialized" if frame["type"] == "init" else "closed"}
        try:
            result = {"schema_version": 1, "lineage": frame["task"]["lineage"]}
            return {"type": "result", "result": result | self._run(frame["task"], frame["files"])}
        except OutfoldError as cause:
            error: Json = {"code": cause.code, "message": f"{cause.message}. {cause.remediation_hint}"}
        except Exception as cause:
            error = {"code": type(cause).__name__, "message": str(cause), "candidate_only": type(cause) is Refusal}
        return {"type": "error", "error": error}

    def _run(self, header: Json, files: Json) -> Json:
        def ask(action: str, state: int | None = None, payload: bytes | None = None) -> Any:
            fields: Json = {name: header.get(name) for name in SAME_IN_BOTH} | {"lineage": Lineage(**header["lineage"])}
            task = Task(action=action, train=train, input=rows, state=state, payload=payload, units=None, **fields)
            return self.controller.invoke(task)

        train, rows = (_rows(header.get(side), files.get(side) or {}) for side in ("train", "input"))
        if header["action"] == "fit":
            handle = ask("fit").handle
            saved, output = ask("save", handle), self.controller.outputs.get(handle)
            self.controller.release(handle)
            Path(files["result_payload"]).write_bytes(saved.payload)
            if output is not None:
                _write(_kept_output(header, files["train"]), output)
            return {"backend": saved.backend}
        if rows and rows.partition.endswith("_train") and (kept := _kept_output(header, files["input"])).exists():
            kept.replace(files["result_values"])
            return {}
        payload = Path(files["payload"]).read_bytes() if files.get("payload") else None
        if payload is not None and payload != self._loaded[0]:
            handle = ask("load", payload=payload).handle
            self.controller.release(self._loaded[1])
            self._loaded = payload, handle
        if header["action"] != "load":
            _write(files["result_values"], ask(header["action"], self._loaded[1] if payload else None).values)
        return {}


def _kept_output(header: Json, files: Json) -> Path:
    """Where the output of `fit_transform` waits for the worker that is asked to transform the same rows."""
    operator = [header["lineage"]["node_id"], header["operator"], header["params"]]
    rows = Path(files["features"])
    return rows.with_suffix(f".{hashlib.sha256(json.dumps(operator).encode()).hexdigest()[:16]}.arrow")


def main() -> None:
    parser = argparse.ArgumentParser(prog="outfold-sklearn", description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="allow this package's estimators, as xgboost's")
    parser.add_argument("--describe", action="store_true", help="print what the adapter offers")
    parser.add_argument("--jsonl", action="store_true", help="answer frames until the input ends")
    options = parser.parse_args()
    if not (options.describe or options.jsonl):
        parser.error("outfold starts this program: pass it to --adapter")
    # What an estimator prints, even from C, must not come between the frames.
    frames = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    controller = Estimators(options.packages)
    if options.describe:
        try:
            controller.registry.offer()
        except OutfoldError as error:
            sys.exit(str(error))
        # Each worker takes one task at a time anyway.
        controllers = [manifest | {"max_tasks": 1} for manifest in controller.manifests()]
        about = {"protocol": "outfold-process-adapter", "adapter_id": "sklearn", "supported_modes": ["jsonl"]}
        print(json.dumps({"schema_version": 1, **about, "controllers": controllers}), file=frames, flush=True)
        return
    worker = _Worker(controller)
    for line in sys.stdin.buffer:
        print(json.dumps({"schema_version": 1} | worker.answer(json.loads(line))), file=frames, flush=True)


if __name__ == "__main__":
    main()
