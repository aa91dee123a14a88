#include "support.hpp"

namespace {

constexpr const char *RELATIONS = R"({"records": [
  {"observation_id": "a", "sample_id": "s1", "source_id": "nir"},
  {"observation_id": "b", "sample_id": "s1", "source_id": "nir"},
  {"observation_id": "c", "sample_id": "s2", "source_id": "nir"}]})";

data::Plan plan_for(const char *type, const char *representation) {
  const Json form =
      Json(R"({"rank": 2, "axes": [{"name": "sample", "kind": "sample"}, {"name": "x", "kind": "feature"}]})")
          .with("id", Json::quote(representation))
          .with("type_id", Json::quote(type));
  const Json source =
      Json(R"({"id": "nir", "granularity": "per_sample_repeated"})").with("native_representation", form);
  const Json schema = Json(R"({"dataset_id": "d", "sample_ids": ["s1", "s2"]})").with("sources", Json::array({source}));
  return data::plan(Json::object(
      {{"schema", schema}, {"relations", RELATIONS}, {"options", R"({"policy": {"allow_stateful": true}})"}}));
}

} // namespace

TEST_F(Outfold, JsonIsBuiltAndReadWithoutALibrary) {
  const std::string awkward = "a \"quoted\"\nline é";
  const Json document = Json::object({{awkward, Json::array({1, 0.1, true, NAN, Json::quote(awkward)})}});
  const auto items = document[awkward].items();
  ASSERT_EQ(items.size(), 5U);
  EXPECT_EQ(items[0].as_integer(), 1);
  EXPECT_EQ(items[1].as_number(), 0.1);
  EXPECT_TRUE(items[2].as_bool());
  EXPECT_TRUE(items[3].is_null());
  EXPECT_EQ(items[4].as_string(), awkward);
  EXPECT_TRUE(document["absent"]["deeper"].is_null());
  EXPECT_EQ(Job().target("a").sample("id").target("b").seed(UINT64_MAX).document().text(),
            R"({"data":{"target":"b","sample":"id"},"seed":18446744073709551615})");
}

TEST_F(Outfold, ColumnsKeepTheirTypesAndGapsThroughArrow) {
  const std::vector<bool> second{false, true};
  ArrowData exported =
      Frame::from_columns(
          {Column::numbers("n", {0.5, 2}).with_gaps(second), Column::integers("i", {INT64_MAX, 2}).with_gaps(second),
           Column::flags("f", {true, true}).with_gaps(second), Column::text("t", {"é", "b"}).with_gaps(second)})
          .to_arrow();
  EXPECT_STREQ(exported.schema.get()->format, "+s");
  EXPECT_EQ(exported.array.get()->n_children, 4);
  const Frame frame = Frame::from_arrow(std::move(exported));
  ASSERT_EQ(frame.names(), (Texts{"n", "i", "f", "t"}));
  for (const std::string &name : frame.names()) {
    EXPECT_EQ(frame.gaps(name), second) << name;
  }
  EXPECT_EQ(frame.numbers("n")[0], 0.5);
  EXPECT_TRUE(std::isnan(frame.numbers("i")[1]));
  EXPECT_EQ(frame.integers("i")[0], INT64_MAX);
  EXPECT_EQ(frame.flags("f"), (std::vector<bool>{true, false}));
  EXPECT_EQ(frame.text("t"), (Texts{"é", ""}));
  EXPECT_EQ(frame.type("f"), ColumnType::flags);
  frame.save_csv(scratch("frame.csv"));
  EXPECT_EQ(std::filesystem::file_size(scratch("frame.csv")), frame.to_csv().size());
}

TEST_F(Outfold, AnArrowOwnerReleasesOnce) {
  int releases = 0;
  ArrowArray raw{};
  raw.private_data = &releases;
  raw.release = [](ArrowArray *array) {
    ++*static_cast<int *>(array->private_data);
    array->release = nullptr;
  };
  {
    ArrowOwner<ArrowArray> first(&raw);
    ArrowOwner<ArrowArray> second;
    second = std::move(first);
    EXPECT_EQ(raw.release, nullptr);
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
}

TEST_F(Outfold, AnArrowArrayThatIsNoTableIsAnError) {
  ArrowData whole = feature_table().to_frame().to_arrow();
  ArrowData column{ArrowOwner(whole.array.get()->children[0]), ArrowOwner(whole.schema.get()->children[0])};
  EXPECT_CODE("invalid_argument", Frame::from_arrow(std::move(column)));
}

TEST_F(Outfold, ATensorOutlivesItsProviderAndItsViewsSurviveAMove) {
  const data::Plan planned = plan_for("signal", "spectrum");
  const Numbers cells{1, 2, 3};
  const Bytes bits{0b101};
  const ColumnView columns[] = {{cells, bits}};
  const char *header = R"({"feature_set_id": "nir", "representation_id": "spectrum", "feature_names": ["x"],
    "observation_ids": ["a", "b", "c"]})";
  Provider provider(planned.envelope, {R"({"target_id": "y", "sample_ids": ["s1", "s2"], "values": [5, 6]})"},
                    {Buffer(header, MatrixView(3, columns))});
  Data rows = provider.materialize(planned.request);
  EXPECT_EQ(provider.manifests().items().size(), 1U);
  EXPECT_EQ(rows.bindings().items().size(), 1U);
  EXPECT_EQ(rows.view().target("y").numbers("y"), (Numbers{5, 6}));
  Tensor<float> tensor = rows.view().collate<float>(R"({"feature_set_id": "nir"})", R"({"pad_value": -1})");
  provider.close();
  rows.close();
  EXPECT_CODE("closed", provider.manifests());
  EXPECT_CODE("closed", rows.view());

  const Span<const float> values = tensor.values();
  const Tensor<float> moved = std::move(tensor);
  EXPECT_EQ(all(values), (std::vector<float>{1, -1, 3}));
  EXPECT_EQ(all(moved.shape()), (std::vector<std::size_t>{3, 1}));
  EXPECT_EQ(all(moved.validity_mask()), (Bytes{1, 0, 1}));
  EXPECT_EQ(moved.labels()["feature_names"].as_strings(), Texts{"x"});
}

TEST_F(Outfold, AdaptersLearnFromTrainingRowsAndSurviveSaving) {
  const Numbers known{1, NAN, 3};
  const Numbers unseen{NAN, 100};
  const Json saved = Adapters::fit(plan_for("table", "table_with_gaps").adapters, {{"nir", {3, 1, known}}}).save();
  const Tensor<> filled = Adapters::load(saved).apply({{"nir", {2, 1, unseen}}});
  EXPECT_EQ(all(filled.values()), (Numbers{2, 100}));

  const AdapterStore store;
  const std::string params(64, 'a');
  const Json reference(R"({"adapter_id": "scale", "adapter_version": "1"})");
  const std::uint64_t number = store.add(reference.with("params_fingerprint", Json::quote(params)));
  EXPECT_EQ(store.materialize("scale", params), number);
  store.release("scale");
  EXPECT_CODE("unknown_fitted_adapter", store.materialize("scale", params));
}

TEST_F(Outfold, SingleStepsReduceJoinAndSelect) {
  const Numbers values{1, 3, 9};
  const Tensor<> means =
      data::reduce(RELATIONS, R"({"observation_ids": ["a", "b", "c"], "level": "sample"})", {3, 1, values});
  EXPECT_EQ(all(means.values()), (Numbers{2, 9}));

  const Frame folds = Frame::from_columns({Column::text("sample", {"a", "b"}), Column::integers("fold", {1, 2})});
  const auto join = [&](const std::vector<std::int64_t> &of_rows) {
    const Frame rows = Frame::from_columns({Column::text("producer", {"p", "p"}), Column::text("sample", {"b", "a"}),
                                            Column::integers("fold", of_rows), Column::numbers("y", {20, 10})});
    return steps::join_oof("{}", rows, folds);
  };
  const Tensor<> joined = join({2, 1});
  EXPECT_EQ(all(joined.values()), (Numbers{10, 20}));
  EXPECT_CODE("oof_leakage", join({1, 2}));

  const auto decisions = steps::select(
      R"({"id": "best", "metric": {"name": "rmse", "objective": "minimize"}})",
      R"([{"candidate_id": "a", "metrics": {"rmse": 2}}, {"candidate_id": "b", "metrics": {"rmse": 1}}])");
  EXPECT_EQ(decisions.at(0)["selected_candidate_id"].as_string(), "b");
  EXPECT_FALSE(contract::schema(contract::names().at(0))["$schema"].is_null());
}
