"""report.html, as a browser shows it."""

import csv
import io
import re
import shlex
import shutil
import sys

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from playwright.sync_api import sync_playwright
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import confusion_matrix
from workbench import ROLES, SNV, model, op, pls, spectra

SEARCH = [{"_or_": [None, "SNV", "MSC"]}, {"_or_": [None, "Detrend"]}, pls((1, 6))]
MARKUP = ["<b>x</b>", "</script><b>y", "=1+1", '"><b class="z">', "@SUM(A1)", "&amp;", "<!--", "-1+2"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is missing: run ci/setup"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser):
    """Opens a run's report, which must neither complain nor ask for anything else."""
    context, complaints, requests, opened = browser.new_context(offline=True), [], [], []
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(error.error))
    context.on("request", lambda request: requests.append(request.url))

    def show(run):
        opened.append((run.path / "report.html").as_uri())
        page = context.new_page()
        page.goto(opened[-1])
        assert "could not be drawn" not in page.inner_text("main")
        return page

    yield show
    context.close()
    assert (complaints, requests) == ([], opened)


@pytest.fixture
def data(tmp_path):
    return spectra().write(tmp_path / "data.csv")


@pytest.fixture
def run(outfold, data):
    return outfold.run(data, pipeline=SEARCH, **ROLES)


def numbers(text):
    return [float(found) for found in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text.replace("−", "-"))]


def near(values):
    """To the four digits that the page shows."""
    return pytest.approx(values, rel=6e-4)


def cells(page, rows):
    return page.locator(rows).evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def tips(marks):
    return [tip.split("\n") for tip in marks.evaluate_all("marks => marks.map(mark => mark.dataset.tip)")]


def figure(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title)).first


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_nested_score_comes_first_and_the_selection_score_is_labelled(show, run):
    page, summary = show(run), run.summary
    nested, selection = page.locator(".card").all_inner_texts()
    assert nested.startswith("Nested score") and selection.startswith("Selection score")
    assert numbers(nested) == near([summary["nested_score"], *summary["nested_interval"]])
    assert numbers(selection) == near([summary["cv_score"]])
    top = page.inner_text("#scores")
    assert summary["best"] in top and "PLS regression with" in top
    assert "79 rows, 40 samples, 40 units" in top and "stay together if they share id" in top
    assert all(digest in page.inner_text("#record") for digest in summary["fingerprints"].values())
    assert fits_a_phone(page)


def test_scores_are_labelled_for_what_they_are(outfold, show, data, tmp_path):
    unnested = outfold.run(data, pipeline=SEARCH, nested="off", allow="split_copies", **ROLES)
    page = show(unnested)
    assert "Not computed" in page.locator(".card").first.inner_text()
    assert "The score to quote" not in page.inner_text("#scores")
    assert "split_copies" in page.inner_text("#scores .warning") and "split_copies" in page.inner_text("#record")

    other = spectra(samples=9, seed=1)
    other.but(sample=np.char.add("new", other.sample)).write(tmp_path / "test.csv")
    lone = outfold.run(data, pipeline=[pls(3)], test="test.csv", **ROLES)
    page = show(lone)
    assert page.locator(".card h2").all_inner_texts() == ["Cross-validated score", "Test score"]
    assert numbers(page.locator(".card").last.inner_text()) == near([lone.summary["test_score"]])
    assert page.locator("#predictions figure").last.locator("circle").count() == 9


def test_a_lone_candidate_is_quoted_without_the_gain_of_averaging_its_repeats(outfold, show, data):
    steps = [{"split": op("RepeatedKFold", n_splits=3, n_repeats=4)}, model("KNeighborsRegressor", n_neighbors=1)]
    run = outfold.run(data, pipeline=steps, target="y", sample="id")
    page = show(run)
    assert run.summary["cv_score"] < run.summary["nested_score"]
    assert numbers(page.inner_text(".card .figure")) == near([run.summary["nested_score"]])
    assert "As in oof.csv" in page.inner_text("#metrics")


def test_a_model_of_noise_is_called_useless(outfold, show, tmp_path):
    noise = spectra()
    noise.but(x=np.random.default_rng(1).normal(size=noise.x.shape)).write(tmp_path / "noise.csv")
    assert "no better than" in show(outfold.run("noise.csv", pipeline=[pls((4, 6))], **ROLES)).inner_text(".warning")


def test_a_click_on_a_heading_sorts_the_leaderboard(show, run):
    page, board = show(run), run.leaderboard

    def ranks_after(heading):
        page.get_by_role("button", name=heading).click()
        return [int(row[0]) for row in cells(page, "#leaderboard tbody tr")]

    bias = board.numbers("bias")
    assert bias.min() < 0 < bias.max()
    assert ranks_after("Bias") == list(1 + np.argsort(bias, kind="stable"))
    assert ranks_after("Bias") == list(1 + np.argsort(-bias, kind="stable"))
    assert page.inner_text("[aria-sort=descending]") == "Bias"
    assert ranks_after("Pipeline") == list(1 + np.argsort(board.texts("pipeline")))
    assert ranks_after("Rank") == list(range(1, 37))


def test_pointing_at_a_dot_names_its_sample(show, run):
    page, oof = show(run), run.oof
    plot = figure(page, "Predicted against observed")
    plot.scroll_into_view_if_needed()
    boxes = [dot.bounding_box() for dot in plot.locator("circle").all()]
    assert len(boxes) == len(oof) and page.is_hidden("#tip")
    for box, column in [(max(boxes, key=lambda b: b["x"]), "y"), (min(boxes, key=lambda b: b["y"]), "y_pred")]:
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        row = oof[np.argmax(oof.numbers(column))]
        sample, values = page.inner_text("#tip").split("\n", 1)
        assert page.is_visible("#tip") and sample == row["sample"]
        assert numbers(values)[:2] == near([float(row["y"]), float(row["y_pred"])])
    page.mouse.move(1, 1)
    assert page.is_hidden("#tip")


def test_curves_and_choices_restate_the_leaderboard(show, run):
    page = show(run)
    scores = dict(zip(run.leaderboard.texts("pipeline"), run.leaderboard.numbers("rmse"), strict=True))
    drawn = tips(figure(page, "RMSE against components").locator("circle:not(.ring)"))
    assert len({chain for _, chain in drawn}) == 5 * 6
    assert [numbers(score)[0] for score, _ in drawn] == near([scores[chain] for _, chain in drawn])

    def best(steps):
        return min(score for chain, score in scores.items() if chain.startswith(steps + "PLS"))

    rows = {row[0]: row[2:] for row in cells(page, "#choices tbody tr")}
    assert rows.keys() == {"SNV", "MSC", "Detrend", "None of these steps"}
    assert numbers(rows["None of these steps"][0]) == near([best("")])
    change = np.median([best(first + "Detrend > ") - best(first) for first in ("", "SNV > ", "MSC > ")])
    assert numbers(rows["Detrend"][1]) == pytest.approx([abs(change)], rel=0.05)
    assert ("better" if change < 0 else "worse") in rows["Detrend"][1]


def test_spectra_coefficients_and_distances_are_the_final_models(outfold, show, data):
    run, known = outfold.run(data, pipeline=["SNV", pls(4)], **ROLES), spectra()
    page = show(run)
    assert page.locator("#spectra h4").all_inner_texts() == ["Before preprocessing", "After preprocessing"]
    expected = PLSRegression(4, scale=False).fit(SNV.transform(known.x), known.y).coef_[0]
    drawn = tips(figure(page, "Coefficients").locator("circle"))
    assert [int(channel) for channel, _ in drawn] == list(range(1100, 1196, 2))
    assert [numbers(value)[0] for _, value in drawn] == near(expected)
    vip = np.array([numbers(value)[0] for _, value in tips(figure(page, "VIP").locator("circle"))])
    assert np.mean(vip**2) == pytest.approx(1, rel=1e-3)

    flags = {row["sample"]: [float(row["t2_ratio"]), float(row["q_ratio"])] for row in outfold.predict(run.model, data)}
    drawn = tips(figure(page, "T² against Q").locator("circle"))
    assert {sample: numbers(t2 + q) for sample, t2, q in drawn} == {key: near(value) for key, value in flags.items()}


def test_the_confusion_matrix_counts_held_out_calls(outfold, show, tmp_path):
    known = spectra()
    known.but(y=np.array(["a", "b", "c"])[np.digitize(known.y, [-1.3, -0.7])]).write(tmp_path / "classes.csv")
    run = outfold.run("classes.csv", pipeline=[model("PLSDA", n_components=2)], **ROLES)
    page, expected = show(run), confusion_matrix(run.oof.texts("y"), run.oof.texts("y_pred"))
    assert (expected != expected.T).any()
    assert [list(map(int, row[1:4])) for row in cells(page, ".confusion tbody tr")] == expected.tolist()
    assert page.locator(".confusion .right").count() == 3
    assert page.locator("#weights h4").all_inner_texts()[:3] == [f"Coefficients for {name}" for name in "abc"]
    assert fits_a_phone(page)


def test_a_stack_of_two_sources_shows_both_and_what_was_left_out(outfold, show, tmp_path):
    first = spectra()
    first.y[first.sample == "s007"] = 40
    first.write(tmp_path / "nir.csv")
    second = first.but(x=np.sqrt(np.abs(first.x))).rows(first.sample != "s003")
    second.frame().drop("y", "fold").write_csv(tmp_path / "mir.csv")
    branches = {"by_source": True, "steps": {"nir": ["SNV", pls(3)], "mir": ["Detrend", pls(2)]}}
    steps = [{"exclude": op("YOutlierFilter", method="iqr")}, {"branch": branches}, {"merge_model": "Ridge"}]
    page = show(outfold.run("nir.csv", "mir.csv", pipeline=steps, **ROLES))
    expected = {f"{when} preprocessing: {source}" for when in ("Before", "After") for source in ("nir", "mir")}
    assert set(page.locator("#spectra h4").all_inner_texts()) == expected
    assert page.locator(".lead").first.inner_text() == (
        "Outliers left out of training, then 2 branches: (1) the source “nir”, standard normal variate (SNV) and PLS "
        "regression with 3 components; (2) the source “mir”, detrending and PLS regression with 2 components; then the "
        "out-of-fold predictions as features, then ridge regression with alpha 1."
    )
    assert [row[0] for row in cells(page, "#weights tbody tr")] == ["Branch 1", "Branch 2"]
    assert page.locator("#pipeline rect.model").count() == 3
    assert re.search(r"Excluded\s.*s007[\s\S]*Unmatched\s.*s003", page.inner_text("#data"))
    assert fits_a_phone(page)


SHAPES = {
    "partitions": [{"branch": {"by_metadata": "site", "steps": ["SNV", pls(2)]}}, {"merge": "concat"}],
    "tags": [{"tag": {"odd": "XOutlierFilter"}}, {"feature_augmentation": ["SNV", "Detrend"]}, pls(2)],
    "projection": ["Haar", op("PCA", n_components={"_or_": [1, 3]}), model("KNeighborsRegressor")],
    "one column": [op("SelectKBest", k=1), {"y_processing": "StandardScaler"}, model("LinearRegression")],
    "copies": [{"sample_augmentation": {"transformers": ["GaussianAdditiveNoise"]}}, "MSC", pls(2)],
    "features and predictions": [{"branch": [["SNV", pls(2)], [pls(3)], ["MSC", pls(1)]]}, {"merge": "mixed"}, pls(2)],
    "joined": [{"concat_transform": [None, "SNV"]}, model("Lasso", alpha={"_or_": [1e3, 1e4]})],
    "rows": {"level": "observation", "metric": "bias", "selection": "one_standard_error", "pipeline": [pls((1, 3))]},
    "holdout": {"holdout": op("KennardStone", test_size=0.2), "metric": "r2", "pipeline": [pls((1, 3))]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_pipeline_is_drawn(outfold, tmp_path, shape):
    known = spectra()
    known.write(tmp_path / "sites.csv", site=[f"site {int(sample[1:]) % 2}" for sample in known.sample])
    run = outfold.run("sites.csv", pipeline=SHAPES[shape], target="y", sample="id", nested="off")
    page = (run.path / "report.html").read_text(encoding="utf-8").partition("<script>")[0]
    assert "T² against Q" in page and "Before preprocessing" in page
    assert not re.search(r"could not be drawn|NaN|\binf\b", page)


def test_failed_candidates_are_listed_with_their_reasons(outfold, show, data):
    run = outfold.run(data, pipeline=[model("PLSRegression", n_components={"_or_": [2, 3, 500]})], **ROLES)
    failed = run.leaderboard[-1]
    assert cells(show(run), "#failures tbody tr") == [[failed["reason"].replace("`", ""), failed["pipeline"]]]


def test_outside_operators_are_named_and_their_settings_plotted(outfold, show, data):
    adapter = shlex.join([sys.executable, str(ROOT / "examples/adapter/adapter.py")])
    steps = ["example.scaler::StandardScaler", model("example.ridge::Ridge", alpha={"_or_": [0.1, 1, 10]})]
    page = show(outfold.run(data, pipeline=steps, adapter=adapter, nested="off", **ROLES))
    assert "example.ridge, example.scaler" in page.inner_text("#record")
    assert page.locator("#spectra h4").all_inner_texts() == ["Before preprocessing"]
    assert figure(page, "RMSE against alpha").locator("circle:not(.ring)").count() == 3


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_names_stay_text_in_the_page_and_in_every_csv(outfold, show, tmp_path, task):
    rng, target, sample, source = np.random.default_rng(0), "=2+<b>t</b>", "+<b>id</b>", "<b>&=1+1.csv"
    features = {f"{name} f": rng.normal(size=48) for name in MARKUP}
    features["=kind"] = MARKUP[:3] * 16
    truth = rng.normal(size=48) if task == "regression" else MARKUP[:4] * 12
    ids = MARKUP + [f"{name} {copy}" for copy in range(5) for name in MARKUP]
    table = pl.DataFrame({sample: ids, target: truth, **features})
    table.head(40).write_csv(tmp_path / source)
    table.tail(8).write_csv(tmp_path / "test.csv")
    last = model("Ridge" if task == "regression" else "LogisticRegression")
    steps = [{"_or_": [None, "StandardScaler"]}, last]
    run = outfold.run(source, target=target, sample=sample, test="test.csv", pipeline=steps, nested="off")

    page = show(run)
    assert (page.locator("b").count(), page.locator("script").count()) == (0, 1)
    assert page.title().startswith(f"Model for {target}")
    assert all(name in page.inner_text("#data") for name in [target, sample, *features])
    assert f"=kind={MARKUP[1]}" in page.inner_text("#weights")
    assert set(MARKUP) <= {tip[0] for tip in tips(page.locator("circle"))}
    dot = page.locator("#domain circle[data-tip^='<b>x</b>']").last
    dot.hover(force=True)
    assert page.is_visible("#tip") and page.locator("b").count() == 0
    if task == "classification":
        assert [row[0] for row in cells(page, ".confusion tbody tr")][:4] == sorted(MARKUP[:4])

    outfold("predict", run.model, source, out="predicted.csv")
    outfold("explain", run.model, source, out="explained.csv")
    written = [*run.path.glob("*.csv"), tmp_path / "predicted.csv", tmp_path / "explained.csv"]
    assert len(written) == 5
    for path in written:
        every = [cell for row in csv.reader(io.StringIO(path.read_text(encoding="utf-8"))) for cell in row]
        assert [cell for cell in every if re.match("[=+@-]", cell) and not re.fullmatch(r"[-\d.e]+", cell)] == [], path
    assert {"'=1+1", "<b>x</b>", "'-1+2"} <= set(run.oof.texts("sample")) and f"'{target}_pred" in run.oof[0]


def test_a_file_name_stays_text(outfold, show, tmp_path):
    known = spectra()
    known.write(tmp_path / "first.csv")
    known.but(x=known.x**2).frame().drop("y", "fold").write_csv(tmp_path / "<b>x<b>.csv")
    page = show(outfold.run("first.csv", "<b>x<b>.csv", pipeline=["SNV", pls(2)], **ROLES))
    assert page.locator("b").count() == 0 and page.locator("#spectra h4").count() == 4


def test_a_large_run_gives_a_small_page_that_says_what_it_leaves_out(outfold, show, tmp_path):
    rng = np.random.default_rng(0)
    for name in ["train", "test"]:
        x = rng.normal(size=(20_000, 3))
        # Few rows are validated, which keeps the search cheap. All the test rows are drawn.
        roles = {"id": [f"{name} {row}" for row in range(20_000)], "fold": [0, 1] * 20 + [-1] * 19_960}
        table = pl.DataFrame({**roles, "y": x.sum(1) + rng.normal(size=20_000)}).hstack(pl.from_numpy(x, list("abc")))
        table.write_csv(tmp_path / f"{name}.csv")
    steps = [model("Ridge", alpha={"_log_range_": [0.01, 1e6, 10_000]})]
    run = outfold.run("train.csv", test="test.csv", pipeline=steps, nested="off", **ROLES)
    assert (run.summary["n_observations"], run.summary["n_variants"]) == (20_000, 10_000)
    assert (run.path / "report.html").stat().st_size < 3e6
    page = show(run)
    assert "best 500 of 10,000" in page.inner_text("#leaderboard")
    assert "20,000 samples" in page.inner_text("#predictions") and "only the 1,500" in page.inner_text("#predictions")
    assert "2,000 of the 20,000" in page.inner_text("#domain")


def test_long_names_and_several_targets_cannot_swell_the_page(outfold, show, tmp_path):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=1000) for name in ["a", "b", "first", "second", "third"]}
    pl.DataFrame({"id": [f"{row}" + '"' * 300 for row in range(1000)], **columns}).write_csv(tmp_path / "long.csv")
    run = outfold.run("long.csv", sample="id", target=["first", "second", "third"], pipeline=[model("Ridge")])
    assert (run.path / "report.html").stat().st_size < 3e6
    page = show(run)
    assert [row[0] for row in cells(page, "#metrics tbody tr")] == ["Cross-validated", "first", "second", "third"]
    assert fits_a_phone(page)
