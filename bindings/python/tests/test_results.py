"""Runs, models, tables and errors, as a caller meets them."""

import inspect
import json
import pickle
import re
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import outfold

ROOT = Path(__file__).parents[3]
RANDOM = np.random.default_rng(2)
X = RANDOM.normal(size=(40, 5))
Y = 3 * X[:, 1] + RANDOM.normal(size=40)
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(fat=Y)
SEARCH = [{"model": {"class": "Ridge", "params": {"alpha": {"_or_": [0.1, 100]}}}}]


@pytest.fixture(scope="module")
def run():
    with outfold.run(FRAME, target="fat", pipeline=SEARCH) as finished:
        yield finished


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    for example in examples:
        exec(example, names)
    assert len(examples) > 4 and (tmp_path / "fat.outfold").exists()


def test_the_readme_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tecator.csv").symlink_to(ROOT / "examples/tecator/tecator.csv")
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert 1 < names["run"].summary["nested_score"] < 4 and (tmp_path / "fat.outfold").exists()


def test_a_pipeline_is_a_list_text_or_a_file(run, tmp_path):
    (tmp_path / "search.yaml").write_text(json.dumps(SEARCH))
    arrays = [{"model": {"class": "Ridge", "params": {"alpha": {"_or_": [np.float64(0.1), np.int64(100)]}}}}]
    for pipeline in json.dumps(SEARCH), tmp_path / "search.yaml", str(tmp_path / "search.yaml"), arrays:
        assert outfold.run(FRAME, target="fat", pipeline=pipeline).summary == run.summary


def test_a_folder_holds_what_the_run_gives(tmp_path):
    options = {"target": "fat", "pipeline": SEARCH, "out": tmp_path / "run"}
    run = outfold.run(FRAME, **options)
    assert json.loads((tmp_path / "run/summary.json").read_text()) == run.summary
    assert (tmp_path / "run/leaderboard.csv").read_text() == run.leaderboard.to_csv()
    assert (tmp_path / "run/model.outfold").read_bytes() == run.model.to_bytes()
    with pytest.raises(outfold.OutfoldError, match="force=True"):
        outfold.run(FRAME, **options)
    assert outfold.replay(tmp_path / "run", FRAME, phase="refit").model.to_bytes() == run.model.to_bytes()
    exported = outfold.export_provenance(tmp_path / "run", format="prov", out=tmp_path / "prov.json")
    assert exported["bundle_id"] == run.model.bundle()["bundle_id"]


def test_a_refit_takes_the_roles_that_were_arrays(tmp_path):
    model = outfold.run(X, target=Y, pipeline=SEARCH).model
    model.save(tmp_path / "m.outfold")
    again = outfold.replay(tmp_path / "m.outfold", X, phase="refit", roles={"target": Y})
    assert again.model.to_bytes() == model.to_bytes()


def test_shards_merge_into_the_same_run():
    options = {"target": "fat", "pipeline": [{"_or_": [None, "StandardScaler"]}, *SEARCH]}
    shards = outfold.plan(FRAME, shards=2, **options)["shards"]
    results = [outfold.run(FRAME, shard=shard, **options).summary for shard in shards]
    merged, whole = outfold.run(FRAME, merge=results, **options), outfold.run(FRAME, **options)
    assert len(shards) == 2 and merged.leaderboard["rmse"] == pytest.approx(whole.leaderboard["rmse"])


def test_plan_and_inspect_speak_to_people_and_programs():
    assert "digraph" in repr(outfold.plan(FRAME, target="fat", pipeline=SEARCH, view="dot"))
    found = outfold.inspect(FRAME, target="fat", ignore="e")
    assert "fat" in repr(found) and "fat" in json.dumps(found.document)


def test_tables_reach_every_library_alike(run):
    table = run.oof
    cells = table.to_dict()
    assert table.columns == ["sample", "fold", "fat", "fat_pred"] and table.shape == (40, 4)
    assert table.to_pandas().to_dict("list") == table.to_polars().to_dict(as_series=False) == cells
    assert table.to_arrow().to_pydict() == pickle.loads(pickle.dumps(table)).to_dict() == cells
    assert np.sqrt(np.mean((table["fat"] - table["fat_pred"]) ** 2)) == pytest.approx(run.summary["cv_score"])


def test_intervals_hold_the_prediction_for_tables_and_arrays(run):
    for data in FRAME, X:
        table = run.model.predict(data, interval=0.8)
        low, high = table["fat_lower"], table["fat_upper"]
        assert (low < table["fat_pred"]).all() and 0.7 < np.mean((low < Y) & (Y < high)) < 1
    assert run.model.predict(FRAME, domain=False).columns == ["sample", "fat_pred"]


def test_explanations_find_the_feature_that_matters(run):
    coefficients = run.model.explain()["coefficients"]
    np.testing.assert_allclose(coefficients[coefficients.columns[-1]][1:], Ridge(alpha=0.1).fit(X, Y).coef_)
    for explained in run.model.explain(FRAME), outfold.run(X, target=Y, pipeline=SEARCH).model.explain(X, target=Y):
        assert explained["importance"]["importance"].max() > 1 and "importance" in repr(explained)
    assert len(run.model.explain(FRAME[:3])["contributions"]) == 3


def test_the_report_is_one_page(run, tmp_path):
    page = run.report(tmp_path / "report.html")
    assert "Ridge" in page and (tmp_path / "report.html").read_text() == page


def test_a_model_pickles_as_its_file(run):
    pickled = pickle.dumps(run.model)
    assert run.model.to_bytes() in pickled
    assert np.array_equal(pickle.loads(pickled).predict(X), run.model.predict(X))


def test_a_file_predicts_as_its_frame_does(run, tmp_path):
    FRAME.to_csv(tmp_path / "new.csv", index=False)
    assert run.model.predict(tmp_path / "new.csv", memory_mb=1).to_dict() == run.model.predict(FRAME).to_dict()


def test_no_rows_give_no_predictions(run):
    assert run.model.predict(X[:0]).shape == (0,) and len(run.model.predict(FRAME[:0])) == 0


def test_displays_keep_users_text_inert():
    name = "<script>\x1b[2J"
    data = FRAME.rename(columns={"fat": name}).assign(id=[f"<img {at}>" for at in range(40)])
    run = outfold.run(data, target=name, pipeline=SEARCH)
    for shown in run, run.oof, run.model, outfold.inspect(data, target=name):
        page = shown._repr_html_()
        assert "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
        assert "\x1b" not in repr(shown) + page
    assert f"Nested score     rmse {run.summary['nested_score']:.4g}" in repr(run)


def test_each_category_has_an_exception_class():
    schema = json.dumps(outfold.contract.schema("error")["$defs"]["Category"])
    assert set(re.findall(r'"([a-z]+)"', schema)) - {"type", "string", "enum"} == set(outfold.errors._CLASSES)
    with pytest.raises(outfold.BundleError) as caught:
        outfold.load(b"no model")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), again.code, str(again)) == (outfold.BundleError, "not_a_model", str(caught.value))


def test_a_misspelt_keyword_names_the_nearest():
    with pytest.raises(TypeError, match="Did you mean 'target'"):
        outfold.run(FRAME, targte="fat")


def test_every_key_of_a_job_is_a_keyword():
    job, roles = outfold.contract.schema("job")["properties"], outfold.contract.schema("data_spec")["properties"]
    assert job.keys() - {"data"} == outfold._search.Settings.__annotations__.keys()
    assert roles.keys() == outfold._search.Roles.__annotations__.keys()
    options = outfold.contract.schema("predict_options")["properties"]
    assert options.keys() - {"file"} <= inspect.signature(outfold.Model.predict).parameters.keys()


def test_progress_reaches_a_callback_whose_exception_stops_the_run():
    def watch(step):
        assert step.done <= step.total
        if step.phase == "FIT_CV":
            raise InterruptedError

    sizes = {"n_estimators": 2000, "min_samples_leaf": {"_range_": [1, 999]}}
    with pytest.raises(InterruptedError):
        outfold.run(X, target=Y, pipeline=[{"class": "RandomForestRegressor", "params": sizes}], progress=watch)


def draw(watcher, monkeypatch):
    monkeypatch.setattr(outfold._progress, "_QUIET_SECONDS", 0)
    bar = outfold._progress.Bar(watcher)
    bar.advance(outfold.Progress("FIT_CV", 1, 4, 75))
    bar.tick()
    bar.clear()


@pytest.mark.parametrize(
    ("watcher", "is_terminal", "is_shown"), [(None, 1, 1), (None, 0, 0), (True, 0, 1), (False, 1, 0)]
)
def test_a_terminal_shows_the_time_left(watcher, is_terminal, is_shown, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    draw(watcher, monkeypatch)
    assert bool(re.fullmatch(r"\rfitting .* 25%  0:0\d, 1:15 left\r +\r", capsys.readouterr().err)) == is_shown


def test_a_notebook_shows_the_time_left_and_then_nothing(monkeypatch):
    shown = []

    def display(content, raw, display_id=None):
        shown.append(content["text/html"])
        return types.SimpleNamespace(update=display)

    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    draw(None, monkeypatch)
    assert '<progress value="0.250">' in shown[0] and "1:15 left" in shown[0] and shown[1:] == [""]
