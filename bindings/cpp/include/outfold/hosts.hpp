// Your own operators, data and stores.
//
// outfold calls them only inside a call of yours, on that call's thread. If your threads share a runtime or a model,
// they call its hosts at once. An exception never crosses into the library: the call of yours that then fails throws
// the same exception again.
#pragma once

#include <exception>

#include "tables.hpp"

namespace outfold {
inline namespace v0 {

// Thrown by a controller, it fails only the candidates that need the task. Any other exception ends the run.
class Refusal : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
  ~Refusal() override;
};

// What a task asks for, and so what its Answer holds.
enum class Action {
  // Fit on `train`. Answer with a handle or a payload.
  fit,
  // Fit a model on `train`, and answer with its predictions for `input`. No state is kept.
  fit_predict,
  // Answer with a row for each row of `input`: new features, predictions, or one flag.
  apply,
  // Undo `apply` on `input`.
  invert,
  // Answer with what each feature adds to the prediction for each row of `input`.
  explain,
  // Answer with the state as a payload, or with its location.
  save,
  // Answer with a handle on the state in the payload, or with nothing to be given the payload each time.
  load,
  // `input` has a row for each unit. Answer with a column for each fold: 1 trains, 2 validates, 0 does neither.
  split,
  // `input` has predictions as its features, and their truth as its targets. Answer with one number.
  score,
  // `input` has predictions, and `units` says whose. Answer with a row for each unit, and list the units as its rows.
  aggregate,
};

// Which task this is, with the `seed` for whatever is random in it.
using Lineage = OutfoldLineage;

// Borrowed numbers, row after row. Absent ones have no columns.
struct Values {
  std::size_t rows = 0;
  std::size_t columns = 0;
  Span<const double> cells;

  Span<const double> row(std::size_t at) const noexcept { return {cells.data() + at * columns, columns}; }
};

// Features that the host holds: row `rows[i]` of the handle is row `positions[i]` of the task.
struct Piece {
  // Pieces of one part have the same columns. Parts go side by side, in ascending order.
  std::size_t part = 0;
  std::uint64_t handle = 0;
  // The controller that answered with the handle. If this is empty, the handle is a view of the data provider.
  std::string_view producer;
  Span<const std::uint32_t> rows;
  Span<const std::uint32_t> positions;
};

// The rows that a task fits on or applies to.
struct Rows {
  // fold_train, fold_validation, full_train, predict or all. It is empty if the task has no such rows.
  std::string_view partition;
  std::size_t count = 0;
  // The number of the first row, for an answer that lists its rows.
  std::uint64_t first_row = 0;
  // Their columns come before those of `features`.
  std::vector<Piece> pieces;
  Values features;
  // Only with training rows, units to split and predictions to score.
  Values targets;
  // Empty if the run has none.
  Span<const double> weights;
};

// The answer to one task, begun with Task::answer. It borrows nothing.
class [[nodiscard]] Answer {
public:
  explicit Answer(const Lineage &lineage) noexcept : lineage_(lineage) {}

  // The host's id, never 0, of fitted state or of features that stay with it.
  Answer handle(std::uint64_t handle) &&;
  // Row after row.
  Answer values(std::size_t rows, std::size_t columns, std::vector<double> cells) &&;
  // The values as an array of numbers, or a struct array of them.
  Answer arrow(ArrowData values) &&;
  // The number of each row of the values, where they are not in the order of the input.
  Answer rows(std::vector<std::uint64_t> rows) &&;
  // State as bytes. The backend names their format, such as "json" or "raw".
  Answer payload(std::string backend, Bytes bytes) &&;
  // Where the host keeps saved state itself, with its SHA-256 in hex. A size of 0 is unknown.
  Answer location(std::string backend, std::string uri, std::string sha256, std::uint64_t size_bytes = 0) &&;
  // As if this task alone had thrown.
  Answer error(std::exception_ptr exception) &&;

private:
  friend detail::Access;
  Lineage lineage_;
  std::uint64_t handle_ = 0;
  std::size_t height_ = 0;
  std::size_t width_ = 0;
  std::optional<std::vector<double>> cells_;
  ArrowData arrow_;
  std::optional<std::vector<std::uint64_t>> rows_;
  std::string backend_;
  std::optional<Bytes> payload_;
  std::optional<std::string> uri_;
  std::string sha256_;
  std::uint64_t size_bytes_ = 0;
  std::exception_ptr error_;
};

// What a controller is asked. It and its views borrow the engine's memory until it is answered, so it cannot be copied.
class Task {
public:
  Task(const Task &) = delete;
  Task(Task &&) noexcept = default;

  Action action = Action::fit;
  Lineage lineage{};
  // FIT_CV, REFIT, PREDICT and so on.
  std::string_view phase;
  std::string_view controller_id;
  std::string_view operator_name;
  // 0, or the number of classes: targets hold indices below it, and predictions have a column for each.
  std::size_t classes = 0;
  // 0, or the number of columns that the answer must have.
  std::size_t columns = 0;
  // 0, or the handle that `fit` or `load` was answered with.
  std::uint64_t state = 0;
  // The state as bytes, if `backend` is not empty.
  std::string_view backend;
  Span<const std::uint8_t> payload;
  Rows train;
  Rows input;
  // For `aggregate`: the unit of each row of the input, numbered from 0 in ascending order.
  Span<const std::uint32_t> units;

  // A parameter that is a number, or true (1) or false (0).
  std::optional<double> number(std::string_view name) const;
  // A parameter that is text.
  std::optional<std::string_view> text(std::string_view name) const;
  // All but its numbers, as a `node_task` document. Its `params` hold every parameter.
  Json header() const;
  // An answer to this task that holds nothing yet.
  Answer answer() const noexcept { return Answer(lineage); }

private:
  friend detail::Access;
  explicit Task(const void *native) noexcept : native_(native) {}
  const void *native_;
};

// Runs your operators.
class Controller {
public:
  virtual ~Controller();

  // A `controller_manifest` document for each controller that it serves.
  virtual std::vector<Json> manifests() const = 0;
  virtual Answer invoke(const Task &task) = 0;
  // Answers up to a manifest's `max_tasks` at once, in order. By default it invokes each.
  virtual std::vector<Answer> invoke_batch(Span<const Task> tasks);
  // Called once for each handle that an answer held.
  virtual void release(std::uint64_t /*handle*/) noexcept {}
};

// Keeps its own data. The ids that it gives are never 0, and each goes back to release once, views before their data.
class DataProvider {
public:
  virtual ~DataProvider();

  // Checks a `materialization_request`, and gives the id of the data in its scope.
  virtual std::uint64_t materialize(const Json &request) = 0;
  // Applies a `data_view` document, and gives the id of the view.
  virtual std::uint64_t make_view(std::uint64_t data, const Json &selector) = 0;
  // A row for each observation: observation_id, sample_id and any further relations.
  virtual Frame identity(std::uint64_t view) = 0;
  // A row for each sample: sample_id, and a column for each target.
  virtual Frame targets(std::uint64_t view, const std::vector<std::string> &ids) = 0;
  // A row for each observation: observation_id, sample_id and the features that a `feature_selector` names.
  virtual Frame features(std::uint64_t view, const Json &selector) = 0;
  virtual void release(std::uint64_t id) noexcept = 0;
};

// Finds the fitted state that a `host_only` controller keeps outside model files.
class ArtifactStore {
public:
  struct Found {
    // The library checks its size and digest, and the controller loads it.
    Bytes payload;
    // Or else, and never 0: state that the store has checked and loaded, and that the controller's tasks will name.
    std::uint64_t handle = 0;
  };

  virtual ~ArtifactStore();

  // `artifact` is an `artifact_ref` document, and comes from an untrusted file.
  virtual Found materialize(const Json &artifact) = 0;
  // Called once for each handle.
  virtual void release(std::uint64_t /*handle*/) noexcept {}
};

// Keeps the out-of-fold predictions that a stack is refitted on, under the `cache_id` of a `cache_record`.
class PredictionCache {
public:
  virtual ~PredictionCache();

  virtual void store(const Json &record, Span<const std::uint8_t> payload) = 0;
  virtual std::optional<Bytes> load(const Json &record) = 0;
};

struct Hosts {
  std::vector<std::shared_ptr<Controller>> controllers = {};
  std::shared_ptr<ArtifactStore> artifact_store = nullptr;
  std::shared_ptr<PredictionCache> prediction_cache = nullptr;
};

// The operators that runs and models may use. They keep it alive, so it may go before them.
class Runtime : public Handle {
public:
  // The built-in operators alone.
  Runtime();
  // {"adapters": [{"command": "python adapter.py"}]} as the options adds process adapters.
  explicit Runtime(const Hosts &hosts, const Json &options = "{}");
};

// One call into a host, which a run waits for. Any one thread may answer it, and closing it unanswered fails the run.
class Request : public Handle {
public:
  using Handle::Handle;

  // The tasks of one controller, valid until it is answered. A request for anyone else has none, and is served.
  Span<const Task> tasks() const &;
  void tasks() const && = delete;

  // Each of these closes the request. How it went shows in the run's next event.

  // Calls the host on this thread.
  void serve();
  // Answers its tasks, in their order.
  void complete(std::vector<Answer> answers);
  // As if the host had thrown.
  void fail(std::exception_ptr exception);
};

} // namespace v0
} // namespace outfold
