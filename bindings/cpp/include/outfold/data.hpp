// Tensors, the built-in provider, fitted adapters, single steps of a search, and contracts.
#pragma once

#include "tables.hpp"

namespace outfold {
inline namespace v0 {

// A row-major matrix in the library's memory. Its views are valid until it is closed or destroyed, also across a move.
template <class T = double> class Tensor : public Handle {
  static_assert(std::is_same_v<T, double> || std::is_same_v<T, float>, "a tensor holds double or float");

public:
  using Handle::Handle;

  // Rows, then columns.
  Span<const std::size_t> shape() const &;
  Span<const T> values() const &;
  // A byte for each cell, which is 0 on padding. It may be empty if there is none.
  Span<const std::uint8_t> presence_mask() const &;
  // 0 on padding and on gaps. It is empty if every cell is a value.
  Span<const std::uint8_t> validity_mask() const &;
  // An object that names the rows and columns, or null.
  Json labels() const;

  // A view of a temporary would dangle.
  void shape() const && = delete;
  void values() const && = delete;
  void presence_mask() const && = delete;
  void validity_mask() const && = delete;
};

// Some rows and columns of Data.
class View : public Handle {
public:
  using Handle::Handle;

  // A row for each observation.
  Frame identity() const;
  // A row for each sample, which must have this target.
  Frame target(std::string_view id) const;
  // A row for each sample, with a gap where it lacks a target.
  Frame targets(const std::vector<std::string> &ids) const;
  // A row for each observation, of the feature set or the fusion that a `feature_selector` names.
  Frame features(const Json &selector) const;
  // The same features as a tensor, under a `collation_policy`.
  template <class T = double> Tensor<T> collate(const Json &selector, const Json &policy = "{}") const;
};

// The rows of the requested sources. Once it is closed, its views give errors.
class Data : public Handle {
public:
  using Handle::Handle;

  // The buffers that cover these rows.
  Json bindings() const;
  // Applies a `data_view` document. No features are copied.
  View view(const Json &selector = "{}") const;
};

// One feature set for a Provider, borrowed until that is made.
class Buffer {
public:
  // A `buffer_header` and its cells. Only a validity mask marks gaps, and every other cell must be finite.
  Buffer(Json header, const MatrixView &matrix) : header_(std::move(header)), matrix_(matrix) {}
  // A `table_buffer` and its table.
  Buffer(Json header, const Table &table);

private:
  friend class Provider;
  Json header_;
  std::optional<MatrixView> matrix_;
  std::shared_ptr<void> table_;
};

// Features and targets in outfold's memory. They live until its last Data and View are gone.
class Provider : public Handle {
public:
  // Takes an `envelope`, and a `target_table` for each target.
  Provider(const Json &envelope, const std::vector<Json> &targets, const std::vector<Buffer> &buffers);

  // Each buffer's ids, shape and fingerprint.
  Json manifests() const;
  // Checks a `materialization_request` against the envelope.
  Data materialize(const Json &request) const;
};

// Imputation, one-hot encoding and series collation, as learned from some training rows.
class Adapters : public Handle {
public:
  using Handle::Handle;
  // Each source's id and rows.
  using Sources = std::vector<std::pair<std::string, MatrixView>>;

  // Fits an `adapter_plan`.
  static Adapters fit(const Json &plan, const Sources &training);
  static Adapters load(const Json &saved);
  // The adapted sources side by side.
  Tensor<> apply(const Sources &sources) const;
  Json save() const;
};

// References to fitted adapters, by adapter id. The host keeps the adapters themselves.
class AdapterStore : public Handle {
public:
  AdapterStore();

  // Registers a `fitted_adapter_ref`, and gives its number in this store.
  std::uint64_t add(const Json &reference) const;
  // The number of a registered adapter, if it was fitted with these parameters.
  std::uint64_t materialize(std::string_view adapter_id, std::string_view params_fingerprint) const;
  void release(std::string_view adapter_id) const;
};

namespace data {

struct Plan {
  Json envelope;
  // The `materialization_request` for everything that the plan uses.
  Json request;
  // The `adapter_plan`, or null if the plan uses an adapter that is not built in.
  Json adapters;
};

// Solves a `plan_request`.
Plan plan(const Json &request);
// Fuses the blocks of a `fusion` document.
Frame fuse(const Json &fusion);
// Collates {"feature_block": ...} or {"fusion": ...} under a `collation_policy`.
template <class T = double> Tensor<T> collate(const Json &features, const Json &policy = "{}");
// Applies a `reduction` to a row of values for each of its observations.
Tensor<> reduce(const Json &relations, const Json &reduction, const MatrixView &values);

} // namespace data

namespace steps {

// With by_column, each row of the tensor is one column of predictions.
enum class Order { by_row, by_column };

// Ranks `scored_candidates` under a `selection_policy`. Gives a `selection_decision` for each group.
std::vector<Json> select(const Json &policy, const Json &candidates);
// Joins rows of `producer`, `fold`, `sample` and values into a row for each sample. `folds` has `sample` and `fold`.
Tensor<> join_oof(const Json &request, const Frame &predictions, const Frame &folds);
// For an `oof_join_request` that has a `fold_set`.
Tensor<> join_oof(const Json &request, const Frame &predictions);
// The blocks of a `predictions` document, checked alone or as a cache of a `bundle`.
Tensor<> prediction_tensor(const Json &predictions, const Json &bundle = {}, Order order = Order::by_row);
Frame prediction_table(const Json &predictions, const Json &bundle = {});

} // namespace steps

namespace contract {

std::vector<std::string> names();
Json schema(std::string_view name);
// Gives the document's fingerprint, if its contract has one.
std::optional<std::string> validate(std::string_view name, const Json &document, const Json &context = {});

} // namespace contract

} // namespace v0
} // namespace outfold
