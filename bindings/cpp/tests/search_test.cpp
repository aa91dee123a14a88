#include <malloc.h>

#include <array>
#include <atomic>
#include <thread>

#include "support.hpp"

std::size_t rows_in_second_unit(const Table &table);

TEST_F(Outfold, TheLibraryHasTheVersionOfItsPackageAndHeader) {
  EXPECT_EQ(version(), VERSION);
  EXPECT_EQ(abi_version(), static_cast<std::uint32_t>(OUTFOLD_ABI_VERSION));
}

TEST_F(Outfold, TwoUnitsAndTheCAbiSeeOneRegistry) {
  const Table table = feature_table();
  EXPECT_EQ(rows_in_second_unit(table), ROWS);
  OutfoldAdapterStore store{};
  ASSERT_EQ(outfold_adapter_store_new(&store, nullptr), 0U);
  EXPECT_EQ(live_handles(), 2U);
  EXPECT_EQ(outfold_live_handles(), 2U);
  EXPECT_EQ(outfold_release(store.id, nullptr), 0U);
}

TEST_F(Outfold, ASearchRecoversALinearRuleAndTypesItsResults) {
  const outfold::Run found = run(training(), job().seed(7).threads(2));
  const Summary summary = found.summary();
  EXPECT_EQ(summary.metric, "rmse");
  EXPECT_LT(summary.nested_score.value(), 1e-10);
  EXPECT_LE(summary.nested_interval.value().first, summary.nested_interval.value().second);
  EXPECT_FALSE(summary.test_score);
  EXPECT_EQ(summary.n_variants, 3U);
  EXPECT_EQ(summary.n_samples, ROWS);
  EXPECT_EQ(summary.n_features, COLUMNS);
  EXPECT_EQ(summary.document["seed"].as_integer(), 7);

  const Frame board = found.leaderboard();
  EXPECT_EQ(board.numbers("rank"), (Numbers{1, 2, 3}));
  EXPECT_EQ(board.numbers("rmse")[0], summary.cv_score);
  EXPECT_EQ(board.text("pipeline")[0], summary.best);
  EXPECT_NE(summary.best.find("n_components=3"), std::string::npos);
  EXPECT_EQ(found.oof().rows(), ROWS);
  EXPECT_NE(found.report().find("<html"), std::string::npos);
  EXPECT_FALSE(run(training(), job().nested(false)).summary().nested_score);
}

TEST_F(Outfold, EveryLayoutAndEveryCopyOfAModelPredictsTheRule) {
  const Model model = linear_model();
  const std::array<double, 3> row{0.5, -3, 2};
  const float singles[] = {0.5F, -3, 2};
  const ColumnView columns[] = {{{row.data(), 1}}, {{&row[1], 1}}, {{&row[2], 1}}};
  double value[1] = {};
  model.predict_row(row, value);
  EXPECT_NEAR(value[0], truth(row), 1e-10);
  const Numbers expected{value[0]};
  model.predict_row(singles, value);
  EXPECT_EQ(value[0], expected[0]);
  EXPECT_NEAR(model.predict(MatrixView(1, columns)).at(0), expected[0], 1e-12);
  model.save(scratch("m.outfold"));
  EXPECT_EQ(load(scratch("m.outfold")).predict({1, 3, row}), expected);
  EXPECT_EQ(load_bytes(model.bytes()).predict({1, 3, row}), expected);
  EXPECT_EQ(model.predict(MatrixView(0, 3, Numbers())), Numbers());
  EXPECT_NEAR(model.predict(feature_table()).table.numbers("y_pred").at(4), truths()[4], 1e-10);
  EXPECT_EQ(model.targets(), Texts{"y"});
  EXPECT_EQ(model.describe()["origin"]["metric"].as_string(), "rmse");
}

TEST_F(Outfold, AClassifierWritesProbabilitiesAndClasses) {
  Texts kinds;
  for (const double y : truths()) {
    kinds.emplace_back(y > 1 ? "high" : "low");
  }
  const Model model = run(training(Column::text("y", kinds)), job("[{model: LinearDiscriminantAnalysis}]")).model();
  ASSERT_EQ(model.classes(), (Texts{"high", "low"}));
  const Numbers rows{-1, 0, 1, 1, 0, -1};
  Numbers probabilities(2 * model.width());
  std::vector<std::uint32_t> classes(2);
  model.predict_into({2, 3, rows}, probabilities, classes);
  EXPECT_EQ(classes, (std::vector<std::uint32_t>{1, 0}));
  EXPECT_NEAR(probabilities[0] + probabilities[1], 1, 1e-12);
}

TEST_F(Outfold, PlansAndInspectionsComeAsDocumentsAndLines) {
  EXPECT_EQ(plan(training(), job()).document["n_variants"].as_integer(), 3);
  EXPECT_EQ(plan(training(), job(), "dot").lines.at(0).substr(0, 7), "digraph");
  EXPECT_EQ(inspect(training(), job()).document["counts"]["n_samples"].as_integer(), 30);
}

TEST_F(Outfold, ShardsMergeIntoTheWholeRun) {
  const Job whole = job("[{_or_: [null, RobustScaler]}, {model: Ridge}]");
  std::vector<Json> results;
  for (const Json &shard : plan(training(), Job(whole).set("shards", 2)).document["shards"].items()) {
    results.push_back(run(training(), Job(whole).set("shard", shard)).summary().document);
  }
  EXPECT_EQ(results.size(), 2U);
  const outfold::Run merged = run(training(), Job(whole).set("merge", Json::array(results)));
  EXPECT_EQ(merged.leaderboard().to_csv(), run(training(), whole).leaderboard().to_csv());
}

TEST_F(Outfold, ARunsFolderReplaysAndExports) {
  const Model model = run(training(), job().out(scratch("run"))).model();
  const Json folder = Json::quote(scratch("run"));
  const Json request = Json::object({{"bundle", folder}, {"phase", Json::quote("PREDICT")}});
  EXPECT_EQ(replay(feature_table(), request).table("result").numbers("y_pred"),
            model.predict(feature_table()).table.numbers("y_pred"));
  const Json out = Json::quote(scratch("prov.json"));
  const Json exported = export_provenance(Json::object({{"run", folder}, {"format", R"("prov")"}, {"out", out}}));
  EXPECT_TRUE(std::filesystem::exists(exported["path"].as_string()));
  EXPECT_EQ(exported["bundle_id"].text(), model.bundle()["bundle_id"].text());
}

TEST_F(Outfold, AnExplanationListsItsTables) {
  const outfold::Run explained = linear_model().explain(feature_table());
  const Texts names = explained.summary().tables;
  ASSERT_EQ(names, (Texts{"contributions", "coefficients", "vip"}));
  for (const std::string &name : names) {
    EXPECT_GT(explained.table(name).rows(), 0U) << name;
  }
}

TEST_F(Outfold, APredictionHasItsIntervalAndDomainFlags) {
  const Frame table =
      run(training(), job("[{model: PLSRegression}]")).model().predict(feature_table(), R"({"interval": 0.9})").table;
  EXPECT_LT(table.numbers("y_lower").at(0), table.numbers("y_pred").at(0));
  EXPECT_GT(table.numbers("y_upper").at(0), table.numbers("y_pred").at(0));
  for (const std::string &name : table.names()) {
    EXPECT_EQ(table.gaps(name).size(), ROWS) << name;
  }
}

TEST_F(Outfold, ARunReportsProgressAndAnotherThreadCancelsIt) {
  const outfold::Run endless = start(training(), job(R"(
    - split: {class: RepeatedKFold, params: {n_repeats: 100}}
    - model: {class: Ridge, params: {alpha: {_range_: [1, 2000]}}})"));
  Texts phases;
  EXPECT_CODE("cancelled", endless.wait([&](const Progress &progress) {
    phases.push_back(progress.phase);
    std::thread([&] { endless.cancel(); }).join();
  }));
  ASSERT_FALSE(phases.empty());
  EXPECT_FALSE(phases[0].empty());
  EXPECT_CODE("cancelled", endless.model());
}

// `just soak-cpp` sets the number of cycles.
TEST_F(Outfold, SoakKeepsMemoryFlatAndResultsEqual) {
  const char *asked = std::getenv("OUTFOLD_SOAK_CYCLES");
  const std::size_t cycles = asked == nullptr ? 200 : std::stoul(asked);
  const Model shared = linear_model();
  const Bytes bytes = shared.bytes();
  const Numbers cells = features();
  const MatrixView x(ROWS, COLUMNS, cells);
  const Numbers expected = shared.predict(x);
  const Numbers by_sample = shared.predict(feature_table()).table.numbers("y_pred");

  std::atomic<std::size_t> wrong{0};
  const auto churn = [&](std::size_t count) {
    for (std::size_t cycle = 0; cycle < count; cycle++) {
      const Model model = load_bytes(bytes);
      wrong += model.predict(x) != expected;
      wrong += model.predict(Table::from_matrix(x)).table.numbers("y_pred") != by_sample;
      wrong += code_of([&] { model.predict(MatrixView(ROWS, 2, cells)); }) != "invalid_argument";
    }
    // AddressSanitizer reports 0 here, and looks for leaks itself.
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const std::size_t warm = churn(50);
  EXPECT_LE(churn(cycles), warm + 100'000);

  std::vector<std::thread> threads(8);
  for (std::thread &thread : threads) {
    thread = std::thread([&] {
      for (std::size_t cycle = 0; cycle < cycles; cycle++) {
        double value[1] = {};
        shared.predict_row(Values{ROWS, COLUMNS, cells}.row(cycle % ROWS), value);
        wrong += value[0] != expected[cycle % ROWS];
      }
    });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  EXPECT_EQ(wrong, 0U);
  EXPECT_EQ(live_handles(), 1U);
}
