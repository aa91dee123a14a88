#include <cstring>
#include <map>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace {

constexpr const char *SLOPES = "[{model: {class: Slope, params: {k: {_range_: [1, 4]}}}}]";

struct Broken {
  int row;
};

// Predicts the mean target, plus `k` times the first feature.
class Slope : public Controller {
public:
  int max_tasks = 1;
  bool holds_features = false;
  std::function<void(const Task &)> before = [](const Task &) {};

  std::vector<Json> manifests() const override {
    Texts capabilities{"deterministic", "thread_safe", "emits_predictions", "emits_artifacts"};
    if (holds_features) {
      capabilities.emplace_back("holds_features");
    }
    const Json manifest(R"({"schema_version": 1, "controller_id": "slopes", "controller_version": "1",
      "operator_kind": "regressor", "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
      "operator_selectors": {"names": ["Slope"]}})");
    return {manifest.with("max_tasks", max_tasks).with("capabilities", Json::quote_each(capabilities))};
  }

  Answer invoke(const Task &task) override {
    before(task);
    if (task.action == Action::load) {
      return task.answer();
    }
    if (task.action != Action::fit) {
      return task.answer().values(task.input.count, 1, predictions(task));
    }
    const double state = mean(task);
    Bytes bytes(sizeof state);
    std::memcpy(bytes.data(), &state, sizeof state);
    return task.answer().payload("raw", bytes);
  }

  Numbers predictions(const Task &task) const {
    Numbers values = first_features(task.input);
    for (double &value : values) {
      value = mean(task) + task.number("k").value() * value;
    }
    return values;
  }

private:
  virtual Numbers first_features(const Rows &rows) const {
    Numbers values(rows.count);
    for (std::size_t row = 0; row < rows.count; row++) {
      values[row] = rows.features.row(row)[0];
    }
    return values;
  }

  static double mean(const Task &task) {
    const auto targets = task.train.targets.cells;
    double value = 0;
    if (targets.empty()) {
      std::memcpy(&value, task.payload.data(), sizeof value);
      return value;
    }
    return std::accumulate(targets.begin(), targets.end(), 0.0) / static_cast<double>(targets.size());
  }
};

Runtime with(const std::shared_ptr<Controller> &controller) { return Runtime(Hosts{{controller}}); }

Runtime slopes(int max_tasks, const std::function<void(const Task &)> &before = [](const Task &) {}) {
  const auto slope = std::make_shared<Slope>();
  slope->max_tasks = max_tasks;
  slope->before = before;
  return with(slope);
}

std::string board_of(const Runtime &runtime) { return run(training(), job(SLOPES), runtime).leaderboard().to_csv(); }

// Hands over all the requests for tasks that come before a pause, the last first.
void drive(const Run &going, const std::function<void(Request &)> &answer) {
  std::vector<Request> open;
  for (;;) {
    Event event = going.next(std::chrono::milliseconds(2));
    if (event.kind == Event::Kind::done) {
      return;
    }
    if (event.kind == Event::Kind::request && event.request.tasks().empty()) {
      event.request.serve();
    } else if (event.kind == Event::Kind::request) {
      open.push_back(std::move(event.request));
    }
    for (; event.kind == Event::Kind::pending && !open.empty(); open.pop_back()) {
      answer(open.back());
    }
  }
}

// Keeps the shared features itself, with one row for each sample, and never exports them.
class Lab : public DataProvider {
public:
  std::map<std::uint64_t, Texts> views;

  static Json description() {
    const Json schema(R"({"dataset_id": "lab", "targets": ["y"], "sources": [{"id": "nir", "granularity": "per_sample",
      "native_representation": {"id": "spectrum", "type_id": "signal", "rank": 2,
        "axes": [{"name": "sample", "kind": "sample"}, {"name": "x", "kind": "feature", "size": 3}]}}]})");
    return Json::object({{"schema", schema.with("sample_ids", Json::quote_each(everyone()))}});
  }

  // A cell of each sample in a view.
  Numbers column(std::uint64_t view, const Numbers &cells, std::size_t stride) const {
    Numbers values;
    for (const std::string &id : views.at(view)) {
      values.push_back(cells.at((std::stoul(id) - 1) * stride));
    }
    return values;
  }

  std::uint64_t materialize(const Json &) override { return make_view(0, {}); }

  std::uint64_t make_view(std::uint64_t, const Json &selector) override {
    const Json ids = selector["sample_ids"];
    views[++last_] = ids.is_null() ? everyone() : ids.as_strings();
    return last_;
  }

  Frame identity(std::uint64_t view) override {
    return Frame::from_columns(
        {Column::text("observation_id", views.at(view)), Column::text("sample_id", views.at(view))});
  }

  Frame targets(std::uint64_t view, const Texts &ids) override {
    return Frame::from_columns(
        {Column::text("sample_id", views.at(view)), Column::numbers(ids.at(0), column(view, truths(), 1))});
  }

  Frame features(std::uint64_t, const Json &) override { throw Broken{3}; }
  void release(std::uint64_t id) noexcept override { views.erase(id); }

private:
  static Texts everyone() {
    Texts ids(ROWS);
    for (std::size_t row = 0; row < ROWS; row++) {
      ids[row] = std::to_string(row + 1);
    }
    return ids;
  }

  std::uint64_t last_ = 0;
};

} // namespace

TEST_F(Outfold, AControllerRunsOnTheCallingThreadAndLivesAsLongAsItsModel) {
  auto slope = std::make_shared<Slope>();
  slope->before = [caller = std::this_thread::get_id()](const Task &task) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(task.operator_name, "Slope");
    EXPECT_EQ(task.header()["params"]["k"].as_number(), task.number("k"));
    EXPECT_FALSE(task.text("k"));
    EXPECT_TRUE(task.input.targets.cells.empty());
  };
  const std::weak_ptr<Slope> watched = slope;
  Model model = run(training(), job(SLOPES), with(std::exchange(slope, nullptr))).model();
  const Numbers y = truths();
  EXPECT_NEAR(model.predict(MatrixView(1, 3, Numbers{10, 0, 0})).at(0),
              std::accumulate(y.begin(), y.end(), 0.0) / ROWS + 20, 1e-12);
  model.close();
  EXPECT_TRUE(watched.expired());
}

TEST_F(Outfold, AControllersExceptionOfAnyTypeIsRethrown) {
  for (const int max_tasks : {1, 3}) {
    EXPECT_THROW(board_of(slopes(max_tasks, [](const Task &) { throw Broken{7}; })), Broken);
    EXPECT_THROW(board_of(slopes(max_tasks, [](const Task &) { throw std::range_error("\xff"); })), std::range_error);
    EXPECT_CODE("closed", board_of(slopes(max_tasks, [](const Task &) { Table::from_arrow({}); })));
    EXPECT_THROW(start(training(), job(SLOPES), slopes(max_tasks, [](const Task &) { throw 7; })).wait(), int);
  }
  const auto tired = [](const Task &task) {
    if (task.phase == "PREDICT" && task.action == Action::apply) {
      throw Broken{1};
    }
  };
  EXPECT_THROW(run(training(), job(SLOPES), slopes(1, tired)).model().predict(feature_table()), Broken);
}

TEST_F(Outfold, ARefusalFailsOnlyItsCandidate) {
  for (const int max_tasks : {1, 3}) {
    const outfold::Run found = run(training(), job(SLOPES), slopes(max_tasks, [](const Task &task) {
                                     if (task.number("k") == 2) {
                                       throw Refusal("k is singular");
                                     }
                                   }));
    EXPECT_EQ(found.summary().n_failed, 1U);
    EXPECT_NE(found.leaderboard().to_csv().find("k is singular"), std::string::npos);
  }
}

TEST_F(Outfold, MisshapenAnswersEndTheRun) {
  struct Short : Slope {
    Answer invoke(const Task &task) override { return task.answer().values(task.input.count, 1, {0}); }
  };
  struct Silent : Slope {
    std::vector<Answer> invoke_batch(Span<const Task>) override { return {}; }
  };
  EXPECT_THROW(board_of(with(std::make_shared<Short>())), Error);
  EXPECT_CODE("invalid_argument", board_of(with(std::make_shared<Silent>())));
}

TEST_F(Outfold, ValuesMayComeAsArrowInAnyOrderOfRows) {
  struct Backwards : Slope {
    Answer invoke(const Task &task) override {
      if (task.input.partition.empty()) {
        return Slope::invoke(task);
      }
      const Numbers values = predictions(task);
      std::vector<std::uint64_t> rows(values.size());
      std::iota(rows.rbegin(), rows.rend(), task.input.first_row);
      const Frame frame = Frame::from_columns({Column::numbers("y", {values.rbegin(), values.rend()})});
      return task.answer().arrow(frame.to_arrow()).rows(rows);
    }
  };
  EXPECT_EQ(board_of(with(std::make_shared<Backwards>())), board_of(slopes(1)));
}

TEST_F(Outfold, RequestsAreAnsweredLaterAndFromOtherThreads) {
  const outfold::Run going = start(training(), job(SLOPES), slopes(3, [](const Task &) { throw Broken{0}; }));
  drive(going, [](Request &request) {
    std::thread([&] { request.complete(Slope().invoke_batch(request.tasks())); }).join();
    EXPECT_CODE("closed", request.serve());
    EXPECT_CODE("closed", request.tasks());
  });
  EXPECT_EQ(going.leaderboard().to_csv(), board_of(slopes(1)));

  const auto ending = [](void (*answer)(Request &)) { drive(start(training(), job(SLOPES), slopes(1)), answer); };
  EXPECT_THROW(ending([](Request &request) { request.fail(std::make_exception_ptr(Broken{0})); }), Broken);
  EXPECT_CODE("unanswered_request", ending([](Request &request) { request.close(); }));
  EXPECT_CODE("batch_size", ending([](Request &request) { request.complete({}); }));
}

TEST_F(Outfold, AControllerMayCloseTheRunThatCallsIt) {
  std::optional<outfold::Run> going;
  going = start(training(), job(SLOPES), slopes(1, [&](const Task &) { going->close(); }));
  EXPECT_CODE("closed", going->wait());
}

TEST_F(Outfold, HeldFeaturesStayWithTheProviderWhoseExceptionsAreRethrown) {
  struct Holding : Slope {
    std::shared_ptr<Lab> lab = std::make_shared<Lab>();

    Numbers first_features(const Rows &rows) const override {
      Numbers values(rows.count);
      for (const Piece &piece : rows.pieces) {
        const Numbers held = lab->column(piece.handle, features(), COLUMNS);
        for (std::size_t at = 0; at < piece.rows.size(); at++) {
          values.at(piece.positions[at]) = held.at(piece.rows[at]);
        }
      }
      return values;
    }
  };
  const auto holding = std::make_shared<Holding>();
  holding->holds_features = true;
  {
    const Table table = Table::from_provider(holding->lab, Lab::description());
    const Model held = run(table, Job().pipeline(SLOPES), with(holding)).model();
    const Numbers expected =
        run(training(), job(SLOPES), slopes(1)).model().predict(feature_table()).table.numbers("y_pred");
    const Frame predicted = held.predict(table).table;
    const Texts ids = predicted.text("sample");
    ASSERT_EQ(ids.size(), ROWS);
    for (std::size_t row = 0; row < ROWS; row++) {
      EXPECT_NEAR(predicted.numbers("y_pred")[row], expected.at(std::stoul(ids[row]) - 1), 1e-12);
    }
    EXPECT_THROW(run(table, Job().pipeline(PLS)), Broken);
  }
  EXPECT_TRUE(holding->lab->views.empty());
}

TEST_F(Outfold, ACacheKeepsAStacksPredictionsAndItsExceptionsAreRethrown) {
  struct Shelf : PredictionCache {
    bool full = false;
    std::string last;

    void store(const Json &, Span<const std::uint8_t> payload) override {
      if (full) {
        throw Broken{0};
      }
      last.assign(payload.begin(), payload.end());
    }
    std::optional<Bytes> load(const Json &) override { return std::nullopt; }
  };
  const auto shelf = std::make_shared<Shelf>();
  const Runtime runtime(Hosts{{}, nullptr, shelf});
  const Job stack =
      job("[{branch: [[{model: PLSRegression}], [{model: Ridge}]]}, {merge: predictions}, {model: Ridge}]");
  const Json bundle = run(training(), stack, runtime).model().bundle();
  const Tensor<> columns = steps::prediction_tensor(shelf->last, bundle, steps::Order::by_column);
  EXPECT_EQ(all(columns.shape()), (std::vector<std::size_t>{1, ROWS}));
  EXPECT_EQ(steps::prediction_table(shelf->last, bundle).rows(), ROWS);
  shelf->full = true;
  EXPECT_THROW(run(training(), stack, runtime), Broken);
}
