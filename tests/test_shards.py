"""A plan's shards, each run in a process of its own, and the merging of their results."""

import base64
import json
import random

import numpy as np
import pytest
from conftest import ROOT

ROLES = {"target": "fat"}
HEADLINE = ROOT / "examples/tecator/pipeline.yaml"
REPEATABLE = ["model.outfold", "leaderboard.csv", "oof.csv", "report.html", "summary.json"]
PLS = {"class": "PLSRegression", "params": {"n_components": {"_or_": [2, 5, 8, 500]}}}
FOREST = {"class": "RandomForestRegressor", "params": {"n_estimators": 4, "max_depth": 3}}
PREFIXES = {"_or_": [None, "SNV", "RobustSNV", "RobustScaler", "EMSC"]}
STACK = [{"branch": [[{"model": "Ridge"}], [{"model": FOREST}]]}, {"merge": "predictions"}]
RIDGES = {"class": "Ridge", "params": {"alpha": {"_or_": [0.1, 10]}}}


def split(outfold, data, count, **flags):
    """The files of the shards, in order."""
    folder = outfold.folder / f"shards-{next(outfold.serial)}"
    outfold("plan", data, shards=count, out=folder, **flags)
    return sorted(folder.iterdir(), key=lambda path: int(path.stem))


def run_each(outfold, data, shards, **flags):
    results = [shard.with_suffix(".result") for shard in shards]
    for index, (shard, result) in enumerate(zip(shards, results, strict=True)):
        result.write_text(outfold("run", data, shard=shard, threads=1 + index % 2, **flags).stdout)
    return results


def read(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    "pipeline",
    [
        [PREFIXES, {"model": PLS}, {"model": FOREST}],
        {"pipeline": [PREFIXES, {"model": PLS}], "selection": "one_standard_error", "level": "observation"},
        {"pipeline": [PREFIXES, {"model": PLS}], "nested": False, "split": ["KennardStone", "ShuffleSplit"]},
        [PREFIXES, *STACK, {"model": RIDGES}],
    ],
    ids=["failures", "one standard error", "holdout", "stack"],
)
def test_whole_batches_give_the_files_of_one_process_bit_for_bit(outfold, tecator, pipeline):
    flags = ROLES | {"pipeline": pipeline}
    shards = split(outfold, tecator, 3, **flags)
    assert [read(shard)["exact"] for shard in shards] == [True] * 3
    results = run_each(outfold, tecator, shards, **flags)
    merged, alone = outfold.run(tecator, merge=results[::-1], **flags), outfold.run(tecator, **flags)
    assert sorted(path.name for path in merged.path.iterdir()) == sorted(path.name for path in alone.path.iterdir())
    for name in read(alone.path / "lineage.json")["files"].keys() | REPEATABLE:
        assert (merged.path / name).read_bytes() == (alone.path / name).read_bytes(), name


def test_a_batch_split_between_its_chains_agrees_to_rounding(outfold, tecator):
    flags = ROLES | {"pipeline": HEADLINE}
    shards = split(outfold, tecator, 12, **flags)
    assert [(read(shard)["exact"], read(shard)["share"]) for shard in shards] == [(False, pytest.approx(1 / 12))] * 12
    results = run_each(outfold, tecator, shards, **flags)
    random.Random(0).shuffle(results)
    merged, alone = outfold.run(tecator, merge=results, **flags), outfold.run(tecator, **flags)
    for key in ["best_variant", "nested_choices", "n_failed"]:
        assert merged.summary[key] == alone.summary[key]
    assert merged.summary["nested_score"] == pytest.approx(alone.summary["nested_score"], rel=1e-8)
    scores = [
        dict(zip(run.leaderboard.texts("variant"), run.leaderboard.numbers("rmse"), strict=True))
        for run in (merged, alone)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-8)
    np.testing.assert_allclose(merged.oof.numbers("fat_pred"), alone.oof.numbers("fat_pred"), rtol=1e-7)


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_each_candidate_is_in_one_shard_with_the_rest_of_its_path(outfold, tecator, count):
    plan = outfold.json("plan", tecator, pipeline=HEADLINE, shards=count, **ROLES)
    assert len(plan["shards"]) == min(count, 24)
    parts = [[at for bounds in shard["candidates"] for at in range(*bounds)] for shard in plan["shards"]]
    assert sorted(sum(parts, [])) == list(range(plan["n_variants"]))
    chains = [{plan["candidates"][at]["pipeline"].partition("PLSRegression")[0] for at in part} for part in parts]
    assert sum(map(len, chains)) == 24


def test_candidates_that_share_base_models_stay_together(outfold, tecator):
    pipeline = [{"_or_": ["SNV", "EMSC"]}, *STACK, {"model": RIDGES}, {"model": "LinearRegression"}]
    shards = outfold.json("plan", tecator, pipeline=pipeline, shards=6, **ROLES)["shards"]
    assert sorted(shard["candidates"] for shard in shards) == [[[0, 3]], [[3, 6]]]


@pytest.fixture
def job(outfold, tecator):
    flags = ROLES | {"pipeline": [PREFIXES, {"model": RIDGES}]}
    shards = split(outfold, tecator, 3, **flags)
    return flags, shards, run_each(outfold, tecator, shards, **flags)


def test_missing_and_repeated_results_are_refused(outfold, tecator, job):
    flags, _, results = job
    refusal = outfold.refusal("run", tecator, merge=results[::2], **flags)
    assert (refusal["code"], refusal["context"]["shards"]) == ("missing_shard", [2])
    assert outfold.refusal("run", tecator, merge=[*results, results[0]], **flags)["code"] == "repeated_shard"
    halves = run_each(outfold, tecator, split(outfold, tecator, 2, **flags)[:1], **flags)
    assert outfold.refusal("run", tecator, merge=results + halves, **flags)["code"] == "repeated_shard"
    assert not (outfold.folder / "outfold-run").exists()


def test_shards_and_results_of_another_search_are_refused(outfold, tecator, job):
    flags, shards, results = job
    header, first, *rows = tecator.read_text().splitlines()
    reordered, changed = outfold.folder / "reordered/tecator.csv", outfold.folder / "changed/tecator.csv"
    for path, lines in [(reordered, [*rows[::-1], first]), (changed, ["1" + first, *rows])]:
        path.parent.mkdir()
        path.write_text("\n".join([header, *lines]))
    assert json.loads(outfold("run", reordered, shard=shards[0], **flags).stdout) == read(results[0])
    for option in [{"shard": shards[0]}, {"merge": results}]:
        assert outfold.refusal("run", changed, **option, **flags)["code"] == "shard_for_other_data"
        assert outfold.refusal("run", tecator, seed=1, **option, **flags)["code"] == "shard_for_other_plan"
    older = read(shards[0])
    older["made_for"]["controllers"]["outfold.builtin"] = "0.0.1"
    shards[0].write_text(json.dumps(older))
    assert outfold.refusal("run", tecator, shard=shards[0], **flags)["code"] == "shard_for_other_version"
    assert (
        outfold.refusal("validate", "shard_result", results[1], context=shards[2])["code"] == "result_for_other_shard"
    )


def test_damaged_results_are_refused(outfold, tecator, job):
    flags, _, results = job
    sound = [read(result) for result in results]
    one_float = base64.b64encode(bytes(8)).decode()
    edits = [
        lambda result: result.update(scores=result["scores"][:-32]),
        lambda result: result.update(scores="?"),
        lambda result: result.update(predictions={}),
        lambda result: [own.update({"0": one_float}) for own in result["predictions"].values()],
        lambda result: result["shard"].update(candidates=[[0, 10**12]]),
        lambda result: result["shard"].update(candidates=[[3, 1]]),
    ]
    for edit in edits:
        for path, result in zip(results, json.loads(json.dumps(sound)), strict=True):
            edit(result)
            path.write_text(json.dumps(result))
        assert outfold.refusal("run", tecator, merge=results, **flags)["code"] == "damaged_shard"


def test_shards_are_not_written_among_other_files(outfold, tecator, job):
    flags, shards, _ = job
    before = shards[0].read_bytes()
    assert outfold.refusal("plan", tecator, shards=2, out=shards[0].parent, **flags)["code"] == "output_exists"
    assert shards[0].read_bytes() == before
