"""Tensors, providers, adapters and single steps. The conformance script covers the rest of this layer."""

import gc
import json
from pathlib import Path

import numpy as np
import pytest

import outfold
from outfold import data, steps

PAIR = json.loads((Path(__file__).parents[2] / "conformance/data/values.json").read_bytes())["pair"]
BLOCK = {"feature_set_id": "f", "representation_id": "r", "observation_ids": ["a", "b"], "sample_ids": ["a", "b"]}
BLOCK |= {"feature_names": ["u", "v", "w"], "values": [[1, 2, 3], [4, None, 6]]}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tensor_is_shared_without_a_copy_and_outlives_its_name(dtype):
    tensor = data.collate({"feature_block": BLOCK}, dtype=dtype)
    assert tensor.validity_mask.tolist() == [[True, True, True], [True, False, True]]
    by_buffer, by_dlpack, view = np.asarray(tensor), np.from_dlpack(tensor), memoryview(tensor)
    assert (by_buffer.dtype, by_dlpack.dtype, view.shape, tensor.__dlpack_device__()) == (dtype, dtype, (2, 3), (1, 0))
    assert bytes(tensor) == by_buffer.tobytes()
    del tensor
    gc.collect()
    by_buffer[0, 0] = 9
    assert by_dlpack.tolist() == view.tolist() == [[9, 2, 3], [4, 0, 6]]


def test_a_mask_marks_the_gaps_of_a_buffer_and_a_view_keeps_its_data():
    plan, buffer = data.plan(PAIR["request"]), PAIR["buffers"][0]
    cells = np.asfortranarray(np.reshape(buffer["matrix"]["values"], (buffer["matrix"]["rows"], -1)), float)
    buffers = [(buffer["header"], np.ma.masked_equal(cells, 2))]
    provider = data.Provider(plan["envelope"], PAIR["targets"], buffers)
    assert provider.manifests()[0]["row_count"] == len(cells)
    view = provider.materialize(plan["request"]).view({"source_ids": ["nir"]})
    gc.collect()
    assert view.features({"feature_set_id": "nir"}).to_dict()["b"] == [None, *cells[1:, 1]]
    assert provider.materialize(plan["request"]).bindings()


def test_values_reduce_to_their_samples():
    records = [{"observation_id": f"o{at}", "sample_id": sample} for at, sample in enumerate("aaab")]
    reduction = {"policy": {"reducer": "median"}, "observation_ids": ["o0", "o1", "o2", "o3"]}
    assert data.reduce({"records": records}, reduction, [1, 2, 9, 4]).to_numpy().tolist() == [[2], [4]]


def test_selection_and_the_join_run_alone():
    policy = {"id": "best", "metric": {"name": "rmse", "objective": "minimize"}}
    candidates = [{"candidate_id": name, "metrics": {"rmse": score}} for name, score in [("a", 2.1), ("b", 1.7)]]
    assert steps.select(policy, candidates)[0]["selected_candidate_id"] == "b"
    folds = {"sample": ["s1", "s2"], "fold": [0, 1]}
    predictions = {"producer": ["m", "m"], "sample": ["s2", "s1"], "fold": [1, 0], "y": [2.0, 1.0]}
    assert steps.join_oof({}, predictions, folds).to_numpy().tolist() == [[1], [2]]


def test_a_stacks_cache_exports_as_a_tensor_and_a_table(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 4))
    branches = [[{"model": "Ridge"}], [{"model": "PLSRegression"}]]
    pipeline = [{"branch": branches}, {"merge": "predictions"}, {"model": "Ridge"}]
    bundle = outfold.run(x, target=x[:, 0], pipeline=pipeline, out=tmp_path).model.bundle()
    cache = next(path for path in (tmp_path / "oof_cache").iterdir() if "manifest" not in path.name)
    predictions = json.loads(cache.read_bytes())
    tensor, table = steps.prediction_tensor(predictions, bundle), steps.prediction_table(predictions, bundle)
    assert np.array_equal(np.asarray(tensor).T, steps.prediction_tensor(predictions, by_column=True))
    assert np.array_equal(np.asarray(tensor)[:, 0], table[table.columns[-1]])


def test_contracts_are_listed_with_their_contexts():
    names = outfold.contract.names()
    assert names["materialization_request"] and names["data_plan"] is None


def test_the_store_gives_an_adapter_only_for_its_own_parameters():
    with data.AdapterStore() as store:
        number = store.register({"adapter_id": "scale", "adapter_version": "1", "params_fingerprint": "a" * 64})
        assert store.materialize("scale", "a" * 64) == number
        with pytest.raises(outfold.OutfoldError, match="param"):
            store.materialize("scale", "b" * 64)
        store.release("scale")
        with pytest.raises(outfold.OutfoldError, match="scale"):
            store.materialize("scale", "a" * 64)


def test_adapters_learn_from_training_rows_and_survive_saving():
    x = np.array([[1, 4], [np.nan, 5], [3, 9]])
    plan = outfold.run(
        np.tile(x, (4, 1)) + np.arange(12)[:, None], target=np.arange(12.0) ** 2, pipeline=[{"model": "Ridge"}]
    )
    plan = plan.model.bundle()["adapters"]
    source = plan["steps"][0]["source"]
    loaded = data.Adapters.load(data.Adapters(plan, {source: x}).save())
    assert loaded.apply({source: [[np.nan, np.nan]]}).to_numpy().tolist() == [[2, 6]]
