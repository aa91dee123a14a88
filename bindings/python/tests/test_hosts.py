"""A caller's own controllers."""

import gc
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import outfold

RANDOM = np.random.default_rng(3)
X, Y, FOLDS = RANDOM.normal(size=(20, 3)), RANDOM.normal(size=20), np.arange(20) % 4


class Means(outfold.Controller):
    def __init__(self, backend="raw", **manifest):
        self.backend, self.manifest, self.finished = backend, manifest, 0

    def manifests(self):
        manifest = {"schema_version": 1, "controller_id": "lab.means", "controller_version": "1"}
        manifest |= {"operator_kind": "regressor", "supported_phases": ["FIT_CV", "REFIT", "PREDICT"]}
        manifest |= {"capabilities": ["deterministic", "emits_predictions", "emits_artifacts", "thread_safe"]}
        return [manifest | {"operator_selectors": {"names": ["Mean"]}} | self.manifest]

    def invoke(self, task):
        if task.params.get("refuse"):
            raise outfold.Refusal("not today")
        mean = task.train.targets.mean() if task.train else np.frombuffer(task.payload)[0]
        if task.action in ("fit", "save"):
            return task.answer(payload=mean.tobytes(), backend=self.backend)
        return task.answer(np.full(task.input.count, mean) if task.input else None)

    def finish(self):
        self.finished += 1


def search(controller, params=None, **options):
    pipeline = [{"model": {"class": "Mean", "params": params or {}}}]
    return outfold.run(X, target=Y, folds=FOLDS, pipeline=pipeline, controllers=[controller], **options)


def assert_means(run):
    np.testing.assert_allclose(run.oof["y_pred"], [Y[FOLDS != fold].mean() for fold in FOLDS])
    np.testing.assert_allclose(run.model.predict(X), Y.mean())


@pytest.mark.parametrize("max_tasks", [1, 3])
def test_a_controller_runs_on_the_callers_thread(max_tasks):
    threads = set()

    class Watched(Means):
        def invoke(self, task):
            threads.add(threading.current_thread())
            return super().invoke(pickle.loads(pickle.dumps(task)))

    controller = Watched(max_tasks=max_tasks)
    assert_means(search(controller))
    assert (threads, controller.finished) == ({threading.current_thread()}, 1)


def test_several_requests_stay_open_and_are_settled_from_other_threads():
    together = threading.Barrier(4, timeout=30)

    class Parallel(Means):
        def submit(self, request):
            def work():
                if request.tasks[0].action == "fit_predict":
                    together.wait()
                request.complete(self.invoke_batch(request.tasks))

            pool.submit(work)

    with ThreadPoolExecutor(4) as pool:
        assert_means(search(Parallel(), nested=False, threads=4))


def test_an_exception_returns_with_its_traceback():
    class Broken(Means):
        def invoke(self, task):
            return {}["absent"]

    with pytest.raises(KeyError, match="absent") as caught:
        search(Broken())
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "invoke"
    assert caught.value.outfold_error.category == "controller"


@pytest.mark.parametrize(
    ("submit", "kind", "words"),
    [
        (lambda request: request.fail(OSError("no disk")), OSError, "no disk"),
        (lambda request: None, outfold.ControllerError, "without an answer"),
        (lambda request: request.complete([None]), TypeError, "task.answer"),
        (lambda request: request.complete([]), outfold.OutfoldError, "0"),
        (lambda request: request.complete([request.tasks[0].answer([1.0])]), outfold.ControllerError, "1"),
        (lambda request: (request.serve(), request.serve()), outfold.ValidationError, "closed"),
    ],
)
def test_a_request_that_is_settled_badly_ends_the_run_and_leaks_nothing(submit, kind, words):
    gc.collect()
    before, controller = outfold.live_handles(), Means()
    controller.submit = submit
    with pytest.raises(kind, match=words):
        search(controller)
    gc.collect()
    assert (outfold.live_handles(), controller.finished) == (before, 1)


def test_a_refusal_fails_only_its_candidate():
    board = search(Means(), {"refuse": {"_or_": [True, False]}}).leaderboard
    assert board.to_dict()["status"] == ["ok", "failed"] and "not today" in board["reason"][1]
    with pytest.raises(outfold.OutfoldError, match="not today"):
        search(Means(), {"refuse": True})


def test_a_model_needs_its_controller_and_pickles_with_it():
    model = search(Means()).model
    with pytest.raises(outfold.ValidationError, match="lab.means"):
        outfold.load(model.to_bytes())
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), Y.mean())


def test_state_that_can_run_code_needs_consent_to_save_and_to_load(tmp_path):
    path, hosts = tmp_path / "m.outfold", {"controllers": [Means("pickle")]}
    model = search(Means("pickle")).model
    for refused in model.to_bytes, lambda: model.save(path), lambda: search(Means("pickle"), out=tmp_path / "run"):
        with pytest.raises(outfold.SecurityError, match="allow_code=True"):
            refused()
    assert not list(tmp_path.rglob("*.outfold"))
    model.save(path, allow_code=True)
    with pytest.raises(outfold.SecurityError):
        outfold.load(path, **hosts)
    np.testing.assert_allclose(outfold.load(path, allow_code=True, **hosts).predict(X), Y.mean())


def test_a_model_that_is_collected_while_an_exception_unwinds_releases_its_state():
    held = {}

    class Holding(Means):
        def invoke(self, task):
            if task.action != "fit":
                return task.answer(np.zeros(task.input.count))
            held[task.lineage.task_id | 1] = None
            return task.answer(handle=task.lineage.task_id | 1)

        def release(self, handle):
            del held[handle]

    with pytest.raises(ZeroDivisionError):
        print(search(Holding()).model, held or None, 1 / 0)
    gc.collect()
    assert not held
