// Wrong lengths and types, and use after close or move.

#include <atomic>
#include <thread>

#include "support.hpp"

template <class... T>
constexpr bool MOVE_ONLY = ((std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
                             !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>) &&
                            ...);
static_assert(MOVE_ONLY<Table, Frame, Run, Model, Runtime, Request, Provider, Data, View, Adapters, AdapterStore,
                        Tensor<double>, Tensor<float>, ArrowStream, ArrowData>);
static_assert(!std::is_copy_constructible_v<Task>);
static_assert(!std::is_convertible_v<const Numbers &, Span<double>>, "a constant buffer takes no predictions");
static_assert(!std::is_convertible_v<std::vector<int> &, Span<const double>>);

template <class T, class = void> constexpr bool HAS_VALUES = false;
template <class T> constexpr bool HAS_VALUES<T, std::void_t<decltype(std::declval<T>().values())>> = true;
static_assert(HAS_VALUES<Tensor<> &> && !HAS_VALUES<Tensor<>>, "a temporary tensor lends no view");

TEST_F(Outfold, WrongLengthsAreErrors) {
  const Model model = linear_model();
  Numbers cells = features();
  Numbers one(1);
  Numbers two(2);
  std::vector<std::uint32_t> classes(1);
  const Span<const double> row(cells.data(), 3);
  const ColumnView ragged[] = {{row}, {row}, {one}};
  EXPECT_CODE("wrong_width", model.predict_row(two, one));
  EXPECT_CODE("invalid_argument", model.predict_row(row, two));
  EXPECT_CODE("invalid_argument", model.predict_row(row, {}));
  EXPECT_CODE("invalid_argument", model.predict_row(row, {&cells[2], 1}));
  EXPECT_CODE("invalid_argument", model.predict_row(Span<const double>(nullptr, 3), one));
  EXPECT_CODE("invalid_argument", model.predict_row(Span<const double>(cells.data(), SIZE_MAX), one));
  EXPECT_CODE("invalid_argument", model.predict_into({1, 3, row}, one, classes));
  EXPECT_CODE("invalid_argument", model.predict(MatrixView(2, 3, row)));
  EXPECT_CODE("invalid_argument", model.predict(MatrixView(SIZE_MAX, 3, row)));
  EXPECT_CODE("invalid_argument", model.predict(MatrixView(3, ragged)));
  EXPECT_CODE("wrong_length", Table::from_matrix(MatrixView(1, 3, row).with_validity(Bytes{1})));
  EXPECT_CODE("wrong_name_count", Table::from_matrix({1, 3, row}, {"a"}));
  EXPECT_CODE("invalid_argument", Table::from_columns({Column::numbers("a", one), Column::numbers("b", two)}));
  EXPECT_CODE("invalid_argument", Table::from_columns({Column::vectors("a", 0, two)}));
  EXPECT_CODE("invalid_argument", Table::from_columns({}));
  EXPECT_CODE("invalid_argument", Column::numbers("a", two).with_gaps({true}));
  EXPECT_CODE("not_a_model", load_bytes({}));
}

TEST_F(Outfold, AWholeDoubleStaysApartFromAnInteger) {
  EXPECT_EQ(Json::array({1, 1.0, -2.0F, 0.5, 1e21}).text(), "[1,1.0,-2.0,0.5,1e+21]");
  EXPECT_EQ(Json().with("max_features", 1.0).text(), R"({"max_features":1.0})");
}

TEST_F(Outfold, WrongTypesAndTextAreErrors) {
  const Frame frame = Frame::from_columns({Column::text("a", {"x"}), Column::vectors("v", 2, {1, 2})});
  EXPECT_CODE("invalid_argument", frame.numbers("a"));
  EXPECT_CODE("invalid_argument", frame.numbers("v"));
  EXPECT_CODE("invalid_argument", frame.text("b"));
  EXPECT_CODE("invalid_argument", Frame::from_columns({Column::text("a", {"\xff"})}));
  EXPECT_CODE("invalid_argument", Job().target("prot\xe9ine"));
  EXPECT_CODE("invalid_argument", Table::read(std::string("a\0b", 3)));
  EXPECT_CODE("invalid_argument", Table::from_provider(nullptr, "{}"));
  EXPECT_CODE("invalid_argument", Runtime(Hosts{{nullptr}}));
  EXPECT_CODE("invalid_json", Job().set("metric", "rmse"));
  EXPECT_CODE("invalid_json", Json("[1]").as_number());
  EXPECT_CODE("invalid_json", Json(std::string(100'000, '[')).items());
  EXPECT_CODE("unknown_field", run(training(), job().set("nestde", false)));
}

TEST_F(Outfold, AnErrorCarriesItsDescriptor) {
  try {
    run(training(), job("[{model: Rigde}]"));
    FAIL();
  } catch (const Error &error) {
    EXPECT_EQ(error.status(), Status::refused);
    EXPECT_EQ(error.descriptor().category, "validation");
    EXPECT_NE(std::string(error.what()).find("Rigde"), std::string::npos);
    EXPECT_NE(error.descriptor().remediation_hint.find("Ridge"), std::string::npos);
    EXPECT_FALSE(error.descriptor().context.members().empty());
  }
}

// Uses an object before a move, the two sides of the move, and the new owner after close.
template <class T, class Use> void expect_closes(T object, Use use) {
  EXPECT_CODE("no error", use(object));
  T moved = std::move(object);
  EXPECT_CODE("closed", use(object)); // NOLINT(bugprone-use-after-move)
  EXPECT_CODE("no error", use(moved));
  moved.close();
  moved.close();
  EXPECT_FALSE(moved.is_open());
  EXPECT_CODE("closed", use(moved));
}

TEST_F(Outfold, UseAfterMoveOrCloseIsAnError) {
  const Numbers row{1, 2, 3};
  const Bytes bytes = linear_model().bytes();
  const char *block = R"({"feature_block": {"feature_set_id": "a", "representation_id": "spectrum",
    "feature_names": ["x"], "observation_ids": ["o"], "sample_ids": ["s"], "values": [[1]]}})";
  expect_closes(feature_table(), [](const Table &table) { table.to_frame(); });
  expect_closes(feature_table(), [](const Table &table) { Inputs().source(table); });
  expect_closes(feature_table().to_frame(), [](const Frame &frame) { frame.rows(); });
  expect_closes(load_bytes(bytes), [&](const Model &model) { model.predict({1, 3, row}); });
  expect_closes(run(training(), job()), [](const outfold::Run &found) { found.summary(); });
  expect_closes(Runtime(), [&](const Runtime &runtime) { load_bytes(bytes, runtime); });
  expect_closes(data::collate<float>(block), [](const Tensor<float> &tensor) { tensor.values(); });

  ArrowStream stream = feature_table().to_frame().to_stream();
  const Table taken = Table::from_arrow(std::move(stream));
  EXPECT_CODE("closed", Table::from_arrow(std::move(stream))); // NOLINT(bugprone-use-after-move)
  EXPECT_CODE("closed", Frame::from_arrow({}));
}

TEST_F(Outfold, AssigningReleasesTheOldObject) {
  Table table = feature_table();
  table = feature_table();
  EXPECT_EQ(live_handles(), 1U);
}

TEST_F(Outfold, ClosingAModelThatThreadsUseGivesThemErrors) {
  Model model = linear_model();
  const Numbers row{1, 2, 3};
  std::atomic<int> calls{0};
  Texts endings(4);
  std::vector<std::thread> threads;
  threads.reserve(endings.size());
  for (std::string &ending : endings) {
    threads.emplace_back([&] {
      ending = code_of([&] {
        for (double value[1];; model.predict_row(row, value)) {
          if (++calls == 200) {
            model.close();
          }
        }
      });
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  EXPECT_EQ(endings, Texts(4, "closed"));
}
