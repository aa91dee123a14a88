"""Every form of the same data gives the same result."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

import outfold

RIDGE = [{"model": {"class": "Ridge", "params": {"alpha": 0.5}}}]
RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(30, 6)).astype(np.float32).astype(np.float64)
Y = X @ np.arange(6) + RANDOM.normal(size=30)
IDS = [f"s{at:02}" for at in range(30)]
COLUMNS = {name: X[:, at] for at, name in enumerate("abcdef")}
EXPECTED = Ridge(alpha=0.5).fit(X, Y).predict(X)


def fit(data, **options):
    return outfold.run(data, pipeline=RIDGE, **options)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "f32": lambda x: x.astype(np.float32),
    "f32 columns": lambda x: np.asfortranarray(x, np.float32),
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 2, 1)[::2, ::2],
    "strided columns": lambda x: np.asfortranarray(np.repeat(x, 2, 1))[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "reversed columns": lambda x: np.asfortranarray(x[:, ::-1])[:, ::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "objects": lambda x: x.astype(object),
    "lists": lambda x: x.tolist(),
    "frame without names": pd.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_an_array_of_any_layout_trains_and_predicts_as_scikit_learn_does(layout):
    model = fit(layout(X), target=Y).model
    predicted = model.predict(layout(X))
    assert predicted.shape == (30,)
    np.testing.assert_allclose(predicted, EXPECTED, atol=1e-9)
    assert model.predict(np.asarray(layout(X))[3]).tolist() == [predicted[3]]


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with nullable types": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas with Arrow types": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "a reader": lambda columns: pa.table(columns).to_reader(max_chunksize=7),
    "columns": dict,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_table_of_any_library_gives_the_same_model_file(frame):
    columns = {"sample_id": IDS, **COLUMNS, "fat": Y}
    model = fit(frame(columns), target="fat").model
    assert model.to_bytes() == fit(pa.table(columns), target="fat").model.to_bytes()
    predicted = model.predict(frame(dict(reversed(columns.items()))))
    assert list(predicted["sample"]) == IDS
    np.testing.assert_allclose(predicted["fat_pred"], EXPECTED, atol=1e-9)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_categories_flags_dates_and_gaps_are_read_as_from_a_file(frame, tmp_path):
    columns = {
        "a": [None, *X[1:, 0]],
        "count": [at % 7 if at != 3 else None for at in range(30)],
        "colour": ["red", "blue", None] * 10,
        "ripe": [True, False] * 15,
        "when": np.datetime64("2024-01-01T00:00", "us") + np.arange(30)[::-1] * np.timedelta64(7, "h"),
        "fat": Y,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "data.csv")
    split = {"class": "TimeSeriesSplit", "params": {"n_splits": 3}}
    options = {"target": "fat", "time": "when", "pipeline": [{"split": split}, *RIDGE]}
    expected = outfold.run(tmp_path / "data.csv", **options)
    assert outfold.run(frame(columns), **options).oof.to_dict() == expected.oof.to_dict()


def test_masked_cells_are_gaps():
    masked = np.ma.masked_greater(X, 1.5)
    assert fit(masked, target=Y).summary == fit(masked.filled(np.nan), target=Y).summary
    model = fit(masked, target=Y).model
    assert np.array_equal(model.predict(masked), model.predict(masked.filled(np.nan)))


def arrow_rows():
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(np.arange(36.0)), 3)
    return pa.table({"id": IDS[:12], "y": [None if at == 4 else at + 0.5 for at in range(12)], "X": vectors})


@pytest.mark.parametrize(("first", "count"), [(3, 6), (5, 6), (1, 0)])
@pytest.mark.parametrize("wrap", [lambda table: table, pl.from_arrow], ids=["pyarrow", "polars"])
def test_a_slice_reads_as_a_fresh_copy_of_its_rows(first, count, wrap):
    rows = range(first, first + count)
    cells = outfold.Source(wrap(arrow_rows()).slice(first, count)).to_table().to_dict()
    assert cells["id"] == [IDS[row] for row in rows]
    assert cells["y"] == [None if row == 4 else row + 0.5 for row in rows]
    assert [cells[f"X_{at}"] for at in range(3)] == [[3.0 * row + at for row in rows] for at in range(3)]


def test_chunks_read_as_one_table_and_a_null_target_is_reported_only_inside_a_slice():
    table = arrow_rows()
    chunked = pa.concat_tables([table.slice(0, 5), table.slice(5)])
    assert outfold.Source(chunked).to_table().to_dict() == outfold.Source(table).to_table().to_dict()
    assert "s04" in str(outfold.inspect(table.slice(3, 6), target="y", sample="id").document)
    assert "s04" not in str(outfold.inspect(table.slice(5, 6), target="y", sample="id").document)


def test_a_column_of_arrays_is_a_spectrum_or_a_series():
    cells = outfold.Source(pd.DataFrame({"nir": list(X)})).to_table()
    assert np.array_equal(np.column_stack([cells[name] for name in cells]), X)
    ragged = outfold.Source({"id": ["a", "b"], "steps": [[1, 2], [3]]}).to_table()
    assert ragged.to_arrow()["steps"].to_pylist() == [[1, 2], [3]]


def test_pandas_needs_no_pyarrow_and_the_package_imports_only_numpy():
    script = """
import sys
sys.modules["pyarrow"] = None
import numpy, outfold
assert not {"pandas", "polars", "sklearn", "scipy"} & set(sys.modules)
import pandas
frame = pandas.DataFrame({"id": list("abcdefghij"), "a": numpy.arange(10.0) % 3, "y": numpy.arange(10.0) ** 2})
run = outfold.run(frame, target="y", pipeline=[{"model": "Ridge"}])
print("".join(run.model.predict(frame).to_pandas()["sample"]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "abcdefghij\n"


@pytest.mark.parametrize("name", [None, "sample_id", "code"])
@pytest.mark.parametrize("ids", [IDS[:15], list(range(700, 1450, 50))], ids=["text", "numbers"])
def test_a_meaningful_index_is_an_id_and_never_a_feature(name, ids):
    frame = pd.DataFrame({**COLUMNS, "fat": np.repeat(Y[:15], 2)}, index=pd.Index(np.repeat(ids, 2), name=name))
    run = fit(frame, target="fat")
    assert run.summary["n_features"] == 6
    if name is None and ids[0] == 700:
        assert run.summary["n_samples"] == 30
    else:
        assert list(run.model.predict(frame)["sample"]) == [str(one) for one in ids]


def test_a_role_may_name_the_index():
    frame = pd.DataFrame({**COLUMNS, "fat": Y}, index=pd.Index(IDS, name="code"))
    model = fit(frame, target="fat", sample="code").model
    assert list(model.predict(frame[::-1])["sample"]) == IDS[::-1]


def test_pandas_roles_meet_the_data_by_index():
    frame, target = pd.DataFrame(COLUMNS, index=IDS), pd.Series(Y, IDS, name="fat")
    np.testing.assert_allclose(fit(frame, target=target[::-1]).model.predict(frame)["fat_pred"], EXPECTED, atol=1e-9)
    with pytest.raises(outfold.DataError, match="another index"):
        fit(pd.DataFrame(COLUMNS), target=pd.Series(Y)[::-1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_role_taken_from_the_frame_is_no_feature(frame):
    data = frame({**COLUMNS, "fat": Y, "oven": np.arange(30) % 6})
    run = fit(data, target=data["fat"], group=data["oven"])
    assert (run.summary["n_features"], run.summary["n_units"], run.model.targets) == (6, 6, ["fat"])


def test_a_role_does_not_hide_a_feature_of_its_name():
    run = fit({**COLUMNS, "y": X[:, 0] ** 2, "weight": X[:, 1] ** 2}, target=Y, weight=np.ones(30), features="*")
    assert run.summary["n_features"] == 8


def test_roles_as_arrays_keep_samples_and_folds():
    samples = np.repeat(IDS[:15], 2)
    run = fit(X, target=np.repeat(Y[:15], 2).tolist(), sample=samples, folds=pa.array(np.arange(30) // 10))
    assert list(run.oof["sample"]) == IDS[:15]
    assert [len(set(run.oof["fold"][at : at + 5])) for at in (0, 5, 10)] == [1, 1, 1]
    np.testing.assert_allclose(
        run.model.predict(X, sample=samples)["y_pred"], run.model.predict(X).reshape(15, 2).mean(1)
    )


@pytest.mark.parametrize("wrap", [np.asarray, lambda y: pd.DataFrame(y, columns=["fat", "water"])])
def test_several_targets_give_a_column_each(wrap):
    targets = np.column_stack([Y, -Y])
    np.testing.assert_allclose(fit(X, target=wrap(targets)).model.predict(X), np.c_[EXPECTED, -EXPECTED], atol=1e-9)


def test_sources_join_by_id_and_labels_too(tmp_path):
    first = pd.DataFrame({"id": IDS, **{name: COLUMNS[name] for name in "abc"}})
    pl.DataFrame({"id": IDS, **{name: COLUMNS[name] for name in "def"}}).reverse().write_csv(tmp_path / "second.csv")
    sources = {"first": first, "second": tmp_path / "second.csv"}
    for options in {"labels": {"id": IDS[::-1], "y": Y[::-1]}, "target": "y"}, {"target": Y}:
        predicted = fit(sources, sample="id", **options).model.predict(sources)
        np.testing.assert_allclose(predicted["y_pred"], EXPECTED, atol=1e-9)


@pytest.mark.parametrize("sample", [None, IDS])
def test_sources_that_are_arrays_join_row_for_row(sample):
    sources = {"first": X[:, :2], "second": X[:, 2:]}
    predicted = fit(sources, target=Y, sample=sample).model.predict(sources)
    np.testing.assert_allclose(predicted["y_pred"], EXPECTED, atol=1e-9)


def test_arrays_stay_bare_beside_each_other():
    wide = np.random.default_rng(0).normal(size=(30, 20))
    sources = {"gappy": np.where(wide > 2, np.nan, wide), "short": X}
    run, order = fit(sources, target=Y), RANDOM.permutation(30)
    shuffled = fit({name: source[order] for name, source in sources.items()}, target=Y[order])
    assert run.summary["n_features"] == 26 and shuffled.model.to_bytes() == run.model.to_bytes()
    assert fit(sources | {"short": outfold.Source(X)}, target=Y).summary == run.summary
    first_rows = {name: source[0] for name, source in sources.items()}
    assert run.model.predict(first_rows)["y_pred"] == pytest.approx(run.model.predict(sources)["y_pred"][:1])
    for short, code in (np.c_[X, X], "wrong_width"), (X[:20], "wrong_length"), (COLUMNS, "no_sample_column"):
        with pytest.raises(outfold.DataError) as caught:
            run.model.predict(sources | {"short": short})
        assert caught.value.code == code


def test_several_arrays_take_test_data():
    def part(rows):
        return {"first": X[rows, :2], "second": X[rows, 2:]}

    run = fit(part(slice(20)), target=Y[:20], test=(part(slice(20, 30)), Y[20:]))
    np.testing.assert_allclose(run.test["y_pred"], Ridge(alpha=0.5).fit(X[:20], Y[:20]).predict(X[20:]))
    with pytest.raises(outfold.DataError, match="10 rows, but `second` has 5"):
        fit(part(slice(20)), target=Y[:20], test=(part(slice(20, 30)) | {"second": X[25:, 2:]}, Y[20:]))


def test_a_later_source_in_another_order_is_never_joined_by_position():
    first, second = (pd.DataFrame({name: COLUMNS[name] for name in names}, IDS) for names in ("abc", "def"))
    expected = fit(X, target=Y, sample=IDS).summary["cv_score"]
    for sources in (
        {"first": first, "second": second[::-1]},
        {"first": X[:, :3], "second": second[::-1]},
        {"first": X[:, :3], "second": pl.DataFrame(second.reset_index(names="sample")).reverse()},
    ):
        assert fit(sources, target=Y, sample=IDS).summary["cv_score"] == pytest.approx(expected)
    with pytest.raises(outfold.DataError, match="another index"):
        fit({"first": pd.DataFrame(X[:, :3]), "second": pd.DataFrame(X[:, 3:])[::-1]}, target=Y)


def test_series_in_two_orders_are_refused_beside_an_array():
    with pytest.raises(outfold.DataError, match="in another order"):
        fit(X, target=pd.Series(Y, IDS), group=pd.Series(np.arange(30) // 3, IDS)[::-1])


@pytest.mark.parametrize("codes", [[10, 20, 30], [10.0, 20.0, 30.0], ["10", "20", "30"]], ids=str)
def test_a_categorical_type_makes_numbers_categories(codes):
    y = Y + [0, 50, 5] * 10
    frame = pd.DataFrame(COLUMNS).assign(oven=pd.Categorical(codes * 10))
    x = np.c_[X, np.tile(np.eye(3), (10, 1))]
    for data in frame, pa.table(frame):
        predicted = fit(data, target=y).model.predict(frame.assign(oven=[10, 20, 30] * 10))
        np.testing.assert_allclose(predicted["y_pred"], Ridge(alpha=0.5).fit(x, y).predict(x))
    assert outfold.inspect(X, target=frame["oven"])["roles"]["task"] == "classification"


def test_test_data_may_be_arrays_or_a_frame():
    expected = np.sqrt(np.mean((Ridge(alpha=0.5).fit(X[:20], Y[:20]).predict(X[20:]) - Y[20:]) ** 2))
    frame = pd.DataFrame({**COLUMNS, "fat": Y})
    features = frame.drop(columns="fat")
    for run in (
        fit(X[:20], target=Y[:20], test=(X[20:], Y[20:])),
        fit(X[:20], target=Y[:20], sample=IDS[:20], test=(X[20:], {"target": Y[20:], "sample": IDS[20:]})),
        fit(frame[:20], target="fat", test=frame[20:]),
        fit(features[:20], target=frame.fat[:20], test=(features[20:], frame.fat[20:])),
    ):
        assert (run.summary["test_score"], len(run.test)) == (pytest.approx(expected), 10)


def test_an_array_with_ids_is_read_in_the_order_of_the_training_columns():
    x = np.random.default_rng(0).normal(size=(30, 16))
    model = fit(pd.DataFrame(x, columns=[f"{1100.1 - at / 10:.1f} nm" for at in range(16)]), target=Y).model
    np.testing.assert_allclose(model.predict(x, sample=IDS)["y_pred"], Ridge(alpha=0.5).fit(x, Y).predict(x))
    with pytest.raises(outfold.DataError, match="15 feature columns"):
        model.predict(x[:, 1:], sample=IDS)


def test_columns_that_are_a_range_of_wavelengths_match_by_value():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 16)), columns=range(1100, 1132, 2))
    model = fit(frame, target=Y).model
    assert np.array_equal(model.predict(frame.iloc[:, ::-1])["y_pred"], model.predict(frame)["y_pred"])


def test_one_row_with_names_is_read_by_them():
    frame = pd.DataFrame(COLUMNS)
    model = fit(frame, target=Y).model
    for row in frame.iloc[4][::-1], dict(frame.iloc[4][::-1]):
        assert model.predict(row)["y_pred"] == pytest.approx([EXPECTED[4]])


LABELS = [["a", "b"], [3, 10], [False, True], [0.5, 2.0], ["1", "2"], ["007", "8"], [-1, 2**60]]


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("form", ["array", "list", "pandas", "categorical", "polars"])
def test_a_classifier_gives_the_callers_labels_with_their_type(labels, form):
    x = X + 20 * (np.arange(30) % 2)[:, None]
    y = labels * 15
    columns = {**dict(zip("abcdef", x.T, strict=True)), "y": y}
    data, options = {
        "array": (x, {"target": np.array(y)}),
        "list": (x, {"target": y}),
        "pandas": (pd.DataFrame(columns), {"target": "y"}),
        "categorical": (pd.DataFrame(columns).astype({"y": "category"}), {"target": "y"}),
        "polars": (pl.DataFrame(columns), {"target": "y"}),
    }[form]
    run = outfold.run(data, pipeline=[{"model": "LinearDiscriminantAnalysis"}], **options, features="*")
    typed = [(type(label), label) for label in y]
    for model in run.model, outfold.load(run.model.to_bytes()):
        assert [(type(label), label) for label in model.predict(x).tolist()] == typed
        assert model.classes[model.predict_proba(x).argmax(1)].tolist() == y
        assert [(type(label), label) for label in model.predict(x, sample=IDS).to_dict()["y_pred"]] == typed
    assert run.oof.to_dict()["y"] == y


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (X, {"target": Y[:5]}, "5 values, and the data has 30 rows"),
        (X[:, :, None], {"target": Y}, "3 dimensions"),
        ([X, X], {"target": Y}, "several sources as a dict"),
        ({"a": X, "b": X[:9]}, {"target": Y}, "`a` has 30 rows, but `b` has 9"),
        (X, {"target": Y, "split": 5}, "KFold"),
        (X + 1j, {"target": Y}, "no real numbers"),
        (np.full((30, 2), "word"), {"target": Y}, "not all numbers"),
        (None, {"target": Y}, "NoneType is no table"),
        (X, {"target": 3}, "neither a column's name"),
        ("some.csv", {"target": Y}, "never join a file by position"),
        ("absent.csv", {"target": "y"}, "absent.csv"),
        ({"a": [1, 2], "b": [1]}, {"target": "a"}, "`b` has 1 rows"),
        (COLUMNS, {"target": "ff"}, "`ff`"),
        (X, {"target": Y, "seed": float("nan")}, "JSON"),
    ],
)
def test_bad_input_names_its_cause(data, options, words):
    with pytest.raises(outfold.OutfoldError, match=words):
        fit(data, **options)
