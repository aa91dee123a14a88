"""Runs the conformance script through the public API: `conformance.py FOLDER EXCHANGE`."""

import gc
import inspect
import itertools
import json
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.ipc

import outfold

Document = dict[str, Any]


class Failure(Exception):
    """The script or a result is wrong. It never counts as an expected error."""


class HostBroke(Exception):
    pass


class Offset(outfold.Controller):
    def __init__(self, case: "Case", manifests: list[Document], location: Document | None) -> None:
        self.case, self.served, self.location = case, manifests, location

    def manifests(self) -> list[Document]:
        return self.served

    def invoke(self, task: outfold.Task) -> outfold.Answer:
        if fault := task.params.get("fault"):
            raise outfold.Refusal("the host declined") if fault == "refuse" else HostBroke("the host broke")
        rows: Any = task.input.features if task.input else None
        if task.action == "aggregate":
            units = np.unique(np.asarray(task.units))
            return task.answer([rows[task.units == unit].max() for unit in units], rows=units)
        if task.train:
            mean = float(np.mean(np.asarray(task.train.targets)))
        else:
            mean = self.case.held[task.state] if task.state else struct.unpack("<d", task.payload or b"")[0]
        if task.action in ("fit", "load"):
            return task.answer(handle=self.case.hold(mean))
        if task.action != "save":
            return task.answer(mean + task.params["k"] * rows.sum(axis=1))
        if self.location is None:
            return task.answer(payload=struct.pack("<d", mean))
        self.case.shelf[self.location["uri"]] = struct.pack("<d", mean)
        return task.answer(**self.location)

    def release(self, handle: int) -> None:
        del self.case.held[handle]


class Shelf(outfold.ArtifactStore, outfold.PredictionCache):
    def __init__(self, shelf: dict[str, bytes]) -> None:
        self.shelf = shelf

    def materialize(self, artifact: Document) -> bytes:
        return self.shelf[artifact["uri"]]

    def store(self, record: Document, payload: bytes) -> None:
        self.shelf[record["cache_id"]] = payload

    def load(self, record: Document) -> bytes | None:
        return self.shelf.get(record["cache_id"])


class Relay(outfold.DataProvider):
    def __init__(self, case: "Case", provider: outfold.data.Provider) -> None:
        self.hold, self.held, self.provider = case.hold, case.held, provider

    def materialize(self, request: Document) -> int:
        return self.hold(self.provider.materialize(request))

    def make_view(self, data: int, selector: Document) -> int:
        return self.hold(self.held[data].view(selector))

    def identity(self, view: int) -> Any:
        return self.held[view].identity()

    def targets(self, view: int, target_ids: list[str]) -> Any:
        return self.held[view].targets(target_ids)

    def features(self, view: int, selector: Any) -> Any:
        return self.held[view].features(selector)

    def release(self, handle: int) -> None:
        self.held.pop(handle).close()


class Hosts(dict[str, Any]):
    """Python has no runtime object: hosts are keyword arguments."""

    def close(self) -> None:
        self.clear()


def array(matrix: Document) -> Any:
    dtype = {"f64": np.float64, "f32": np.float32}[matrix["dtype"]]
    return np.array(matrix["values"], dtype).reshape(matrix["rows"], matrix["columns"])


def flat(values: Any) -> list[Any] | None:
    return None if values is None else [None if cell != cell else cell for cell in np.ravel(values).astype(float)]


def row_values(model: outfold.Model, matrix: Document) -> Any:
    return (model.predict if model.classes is None else model.predict_proba)(array(matrix))


class Steps:
    """A method for each `op`. Its parameters are the step's keys."""

    def __init__(self, case: "Case") -> None:
        self._case = case

    def read(self, file: str) -> Any:
        return outfold.Source(self._case.data / file)

    def from_columns(self, columns: list[Document]) -> Any:
        def cells(column: Document) -> Any:
            return column["text"] if "text" in column else np.array(column["numbers"], float)

        return outfold.Source({column["name"]: cells(column) for column in columns})

    def from_matrix(self, matrix: Document) -> Any:
        return outfold.Source(array(matrix))

    def from_arrow(self, file: str) -> Any:
        return outfold.Source(pyarrow.ipc.open_stream(self._case.data / file))

    def through_arrow(self, table: Any) -> Any:
        return outfold.Source(table.to_table())

    def from_provider(self, provider: Any, description: Document) -> Any:
        return outfold.Source.from_provider(Relay(self._case, provider), description)

    def cells(self, table: Any) -> Any:
        return table.to_table()

    def data_plan(self, request: Document) -> Any:
        return outfold.data.plan(request)

    def provider(self, envelope: Document, targets: list[Document], buffers: list[Document]) -> Any:
        def cells(buffer: Document) -> Any:
            return array(buffer["matrix"]) if "matrix" in buffer else self._case.object(buffer["table"])

        return outfold.data.Provider(envelope, targets, [(buffer["header"], cells(buffer)) for buffer in buffers])

    def materialize(self, provider: Any, request: Document) -> Any:
        return provider.materialize(request)

    def view(self, data: Any, selector: Document) -> Any:
        return data.view(selector)

    def identity(self, view: Any) -> Any:
        return view.identity()

    def targets(self, view: Any, ids: list[str]) -> Any:
        return view.targets(ids)

    def features(self, view: Any, selector: Document) -> Any:
        return view.features(selector)

    def collate(self, view: Any, selector: Document, policy: Document, dtype: str) -> Any:
        tensor = view.collate(selector, policy, dtype={"f64": np.float64, "f32": np.float32}[dtype])
        masks = {"presence_mask": flat(tensor.presence_mask), "validity_mask": flat(tensor.validity_mask)}
        return {"shape": list(tensor.shape), "values": flat(np.asarray(tensor)), "labels": tensor.labels, **masks}

    def fuse(self, fusion: Document) -> Any:
        return outfold.data.fuse(fusion)

    def schema(self, name: str) -> Any:
        return outfold.contract.schema(name)

    def validate(self, name: str, document: Any, context: Any = None) -> Any:
        return outfold.contract.validate(name, document, context)

    def runtime(self, manifests: list[Document], location: Document | None = None, stores: Any = ()) -> Any:
        keywords = {"artifacts": "artifact_store", "predictions": "prediction_cache"}
        shelves = {keywords[store]: Shelf(self._case.shelf) for store in stores}
        return Hosts(shelves, controllers=[Offset(self._case, manifests, location)])

    def run(self, job: Document, inputs: list[Document], runtime: Any = None, cancel: bool = False) -> Any:
        options = {**job.get("data", {}), **{key: value for key, value in job.items() if key != "data"}}
        if "pipeline" in job:
            (options["pipeline"],) = job["pipeline"].values()
        options |= self._tables(inputs) | (runtime or {})
        if not cancel:
            return outfold.run(**options)
        with outfold.start(**options) as run:
            run.cancel()
            return run.wait()

    def replay(self, file: str, phase: str, inputs: list[Document], runtime: Any = None) -> Any:
        return outfold.replay(self._case.scratch / file, phase=phase, **self._tables(inputs), **(runtime or {}))

    def summary(self, run: Any) -> Any:
        return run.summary

    def result(self, run: Any, name: str) -> Any:
        return run.table(name)

    def model(self, run: Any) -> Any:
        return run.model

    def predict(self, model: Any, inputs: list[Document]) -> Any:
        return model.predict(**self._tables(inputs))

    def predict_matrix(self, model: Any, matrix: Document) -> Any:
        return flat(row_values(model, matrix))

    def save(self, model: Any, file: str) -> None:
        model.save(self._case.scratch / file)

    def load(self, file: str, runtime: Any = None) -> Any:
        return outfold.load(self._case.scratch / file, **(runtime or {}))

    def through_bytes(self, model: Any, runtime: Any = None) -> Any:
        return outfold.load(model.to_bytes(), **(runtime or {}))

    def exchange(self, model: Any, name: str, matrix: Document) -> None:
        own = self._case.exchange / "python"
        own.mkdir(parents=True, exist_ok=True)
        model.save(own / f"{name}.outfold")
        (own / f"{name}.f64").write_bytes(row_values(model, matrix).astype("<f8").tobytes())
        for expected in self._case.exchange.glob(f"*/{name}.f64"):
            with outfold.load(expected.with_suffix(".outfold")) as other:
                predicted = row_values(other, matrix).astype("<f8").tobytes()
            if predicted != expected.read_bytes():
                raise Failure(f"the model of {expected.parent.name} predicts otherwise here")
            (own / f"{name}.{expected.parent.name}.f64").write_bytes(predicted)

    def close(self, object: Any) -> None:
        object.close()

    def _tables(self, inputs: list[Document]) -> Document:
        tables: Document = {}
        for given in inputs:
            keyword = {"source": "data", "labels": "labels", "test": "test"}[given.get("role", "source")]
            table = self._case.object(given["table"])
            tables[keyword] = tables.get(keyword, {}) | {given["name"]: table} if "name" in given else table
        return tables


def check(expected: Any, found: Any, tolerance: float, place: str = "the result") -> None:
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() <= found.keys():
        for key in expected:
            check(expected[key], found[key], tolerance, f"{place}/{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for at, pair in enumerate(zip(expected, found, strict=True)):
            check(pair[0], pair[1], tolerance, f"{place}/{at}")
    else:
        are_numbers = all(isinstance(side, int | float) and not isinstance(side, bool) for side in (expected, found))
        if not (
            abs(expected - found) <= tolerance if are_numbers else (type(expected), expected) == (type(found), found)
        ):
            raise Failure(f"{place} is {found!r:.200}, and not {expected!r:.200}")


def check_error(expected: Any, error: Exception) -> None:
    if expected == "host":
        return check(True, isinstance(error, HostBroke), 0, f"whether {error!r} is the host's")
    if not isinstance(error, outfold.OutfoldError) or not (error.message and error.remediation_hint):
        raise Failure(f"{error!r} is no whole error of the library")
    check({"code": "closed"} if expected == "closed" else expected, error.descriptor, 0, "the error")


class Case:
    def __init__(self, folder: Path, exchange: Path, scratch: Path) -> None:
        self.data, self.exchange, self.scratch = folder / "data", exchange, scratch
        self.values: Document = json.loads((self.data / "values.json").read_bytes())
        self.objects: Document = {}
        self.shelf: dict[str, bytes] = {}
        self.held: dict[int, Any] = {}
        self._ids = itertools.count(1)

    def hold(self, state: Any) -> int:
        self.held[handle := next(self._ids)] = state
        return handle

    def object(self, name: str) -> Any:
        if name not in self.objects:
            raise Failure(f"there is no object {name}")
        return self.objects[name]

    def resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolve(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.resolve(item) for item in value]
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        found = self.values
        for key in value[1:].split("/"):
            if not isinstance(found, dict) or key not in found:
                raise Failure(f"there is no value {value}")
            found = found[key]
        return found

    def take(self, step: Document) -> None:
        step = self.resolve(step)
        keys = {key: value for key, value in step.items() if key not in ("op", "as", "expect", "tolerance", "error")}
        for key in keys.keys() & {"table", "provider", "data", "view", "runtime", "run", "model", "object"}:
            keys[key] = self.object(keys[key])
        try:
            method = getattr(Steps(self), step["op"])
            inspect.signature(method).bind(**keys)
        except (AttributeError, TypeError) as unknown:
            raise Failure(f"an unknown step or key: {unknown}") from None
        try:
            result = method(**keys)
        except Exception as error:
            if "error" not in step or isinstance(error, Failure):
                raise
            return check_error(step["error"], error)
        result = result.to_dict() if isinstance(result, outfold.Table) else result
        if hasattr(result, "close"):
            self.objects[step.get("as", f"#{len(self.objects)}")] = result
        elif "as" in step:
            self.values[step["as"]] = result
        if "error" in step:
            raise Failure("the step did not fail")
        if "expect" in step:
            check(step["expect"], result, step.get("tolerance", 0))

    def fault(self, case: Document) -> str | None:
        """What went wrong, if anything did."""
        fault = None
        for number, step in enumerate(case["steps"], 1):
            try:
                self.take(step)
            except Exception as error:
                fault = f"step {number}: {error!r}"
                break
        if case.get("fails"):
            fault = None if fault else "no step failed"
        while self.objects:
            self.objects.popitem()[1].close()
        gc.collect()
        if unknown := case.keys() - {"name", "steps", "fails"}:
            return f"unknown keys: {unknown}"
        if not fault and (outfold.live_handles() or self.held):
            return f"{outfold.live_handles()} handles are live, and the host holds {len(self.held)}"
        return fault


def main(folder: Path, exchange: Path) -> bool:
    failed = False
    for case in json.loads((folder / "script.json").read_bytes()):
        with tempfile.TemporaryDirectory() as scratch:
            fault = Case(folder, exchange, Path(scratch)).fault(case)
        print(f"FAILED  {case['name']}: {fault}" if fault else f"ok      {case['name']}")
        failed |= bool(fault)
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
