// Jobs, runs and models.
#pragma once

#include <chrono>
#include <functional>

#include "hosts.hpp"

namespace outfold {
inline namespace v0 {

// Builds a `job` document: Job().target("fat").sample("id").pipeline("[SNV, {model: PLSRegression}]").
class Job {
public:
  Job() = default;
  explicit Job(Json document) : document_(std::move(document)) {}

  // The roles of columns.
  Job &target(std::string_view column) { return set_data("target", Json::quote(column)); }
  Job &targets(const std::vector<std::string> &columns) { return set_data("target", Json::quote_each(columns)); }
  Job &sample(std::string_view column) { return set_data("sample", Json::quote(column)); }
  Job &group(std::string_view column) { return set_data("group", Json::quote(column)); }
  Job &folds(std::string_view column) { return set_data("folds", Json::quote(column)); }
  Job &time(std::string_view column) { return set_data("time", Json::quote(column)); }
  Job &weight(std::string_view column) { return set_data("weight", Json::quote(column)); }
  // Names, globs, or axis ranges such as "1100:2400".
  Job &features(const std::vector<std::string> &columns) { return set_data("features", Json::quote_each(columns)); }
  Job &ignore(const std::vector<std::string> &columns) { return set_data("ignore", Json::quote_each(columns)); }
  // "regression" or "classification".
  Job &task(std::string_view task) { return set_data("task", Json::quote(task)); }

  // YAML or JSON. Without a pipeline, a search suited to the data runs.
  Job &pipeline(std::string_view text) { return set("pipeline", Json().with("text", Json::quote(text))); }
  Job &pipeline_file(std::string_view path) { return set("pipeline", Json().with("path", Json::quote(path))); }
  Job &metric(std::string_view name) { return set("metric", Json::quote(name)); }
  Job &nested(bool nested) { return set("nested", nested); }
  Job &seed(std::uint64_t seed) { return set("seed", seed); }
  Job &threads(std::size_t threads) { return set("threads", threads); }
  // Writes the run's files to this folder.
  Job &out(std::string_view folder) { return set("out", Json::quote(folder)); }

  // Any other option of the job, or of its `data`.
  Job &set(std::string_view key, const Json &value) {
    document_ = document_.with(key, value);
    return *this;
  }
  Job &set_data(std::string_view key, const Json &value) { return set("data", document_["data"].with(key, value)); }

  const Json &document() const noexcept { return document_; }

private:
  Json document_ = "{}";
};

// The same findings for programs and for people.
struct Report {
  Json document;
  std::vector<std::string> lines;
};

// The main fields of a search's `summary`. A shard, a replay and an explanation leave those empty that they lack.
struct Summary : Report {
  std::string metric;
  // The error to expect from the whole search, choosing included, and its 95% interval. Absent if nesting is off.
  std::optional<double> nested_score;
  std::optional<std::pair<double, double>> nested_interval;
  // The winner's own score. It was chosen for it, so this flatters it.
  std::optional<double> cv_score;
  std::optional<double> test_score;
  // The winning pipeline, in words.
  std::string best;
  std::size_t n_variants = 0;
  std::size_t n_failed = 0;
  std::size_t n_observations = 0;
  std::size_t n_samples = 0;
  std::size_t n_units = 0;
  std::size_t n_features = 0;
  std::vector<std::string> notes;
  // Of an explanation: the names for Run::table.
  std::vector<std::string> tables;
};

struct Progress {
  // COMPILE, PLAN, FIT_CV, SELECT or REFIT. Both counts are 0 before the fits begin.
  std::string phase;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::optional<std::uint64_t> seconds_left;
};

struct Event {
  enum class Kind { pending, progress, request, done };

  Kind kind;
  Progress progress;
  // Open only if the kind is `request`.
  Request request;
};

struct Predicted {
  // `sample`, then `<target>_pred` for each target, then any further columns.
  Frame table;
  // What the user should be told, such as the samples that a source lacks.
  std::vector<std::string> notes;
};

class Run;

// An immutable fitted pipeline, which threads may share. 0 threads are one for each core.
class Model : public Handle {
public:
  using Handle::Handle;

  std::vector<std::string> targets() const;
  // A classifier's labels, in the order of its probabilities.
  std::vector<std::string> classes() const;
  // The number of values for each row: one for each target, or a probability for each class.
  std::size_t width() const;

  // Predicts each sample, matching columns by name and axis value. `options` is a `predict_options` document.
  Predicted predict(const Inputs &sources, const Json &options = {}) const;
  // Predicts each row of a matrix whose columns are in the model's order. Gives width() values for each.
  std::vector<double> predict(const MatrixView &features, std::size_t threads = 0) const;
  // The same, into your buffers. For a classifier, `classes` may take the index of each row's predicted class.
  void predict_into(const MatrixView &features, Span<double> values, Span<std::uint32_t> classes = {},
                    std::size_t threads = 0) const;
  // Predicts one row into width() values.
  void predict_row(Span<const double> row, Span<double> values) const { predict_into({1, row.size(), row}, values); }
  void predict_row(Span<const float> row, Span<double> values) const { predict_into({1, row.size(), row}, values); }

  // The inputs are none, new data, or the training data. The run's summary lists its `tables`.
  Run explain(const Inputs &inputs = {}, const Json &options = {}) const;
  // As explain, but returns at once.
  Run start_explain(const Inputs &inputs = {}, const Json &options = {}) const;

  // The file is replaced whole or not at all.
  void save(const std::string &path) const;
  Bytes bytes() const;
  // Its `origin`, the `input` that it takes and its `reducer`.
  Json describe() const;
  // The `bundle` document: the manifest of its file.
  Json bundle() const;
};

// A search, a replay or an explanation, going on or ended. Closing it cancels it.
class Run : public Handle {
public:
  using Handle::Handle;

  // Serves every request on this thread until the end. An exception from `on_progress` leaves the run going.
  void wait(const std::function<void(const Progress &)> &on_progress = nullptr) const;
  // Waits for one event, for a loop of your own. Once the run has failed, each call throws.
  Event next(std::chrono::milliseconds timeout) const;
  // Asks it to stop, from any thread. Unless it has ended, it then fails with the code `cancelled`.
  void cancel() const;

  Summary summary() const;
  // A row for each candidate, best first: rank, variant, pipeline, status, and a column for each metric.
  Frame leaderboard() const { return table("leaderboard"); }
  // The winner's out-of-fold predictions.
  Frame oof() const { return table("oof"); }
  Frame test() const { return table("test"); }
  Frame table(std::string_view name) const;
  // One HTML page that needs no other file.
  std::string report() const;
  // The refitted winner, which outlives the run.
  Model model() const;
};

// Runs a search to its end.
Run run(const Inputs &inputs, const Job &job, const Runtime &runtime = Runtime());
// Starts a search and returns at once. Drive it with Run::wait or Run::next.
Run start(const Inputs &inputs, const Job &job, const Runtime &runtime = Runtime());
// What a job would run. The view "overview" is quick for any search, "text" and "dot" draw it, and "" is the whole
// plan.
Report plan(const Inputs &inputs, const Job &job, std::string_view view = "overview",
            const Runtime &runtime = Runtime());
// The roles, axis, repeats, copies and gaps of data. Of the job, it takes the roles.
Report inspect(const Inputs &inputs, const Job &job = Job());

// Reads and checks a model file. No code from it runs.
Model load(const std::string &path, const Runtime &runtime = Runtime());
Model load_bytes(Span<const std::uint8_t> bytes, const Runtime &runtime = Runtime());

// Runs a `replay_request` to its end. PREDICT and EXPLAIN give the table "result", and REFIT gives a model.
Run replay(const Inputs &inputs, const Json &request, const Runtime &runtime = Runtime());
Run start_replay(const Inputs &inputs, const Json &request, const Runtime &runtime = Runtime());

// Writes a run's folder as RO-Crate, W3C PROV or OpenLineage, as an `export_request` asks. Gives its `path` and ids.
Json export_provenance(const Json &request);

} // namespace v0
} // namespace outfold
