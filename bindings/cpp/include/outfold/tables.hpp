// Matrices, Arrow structs and tables.
#pragma once

#include <outfold.h>

#include "base.hpp"

namespace outfold {
inline namespace v0 {

// One column of a MatrixView.
struct ColumnView {
  Span<const double> values;
  // Arrow's bitmap: bit `row % 8` of byte `row / 8` is 0 for a gap.
  std::optional<Span<const std::uint8_t>> validity = std::nullopt;
};

// A borrowed matrix, in which NaN is a gap. The call that takes it checks the lengths against the shape.
class MatrixView {
public:
  // Row after row.
  MatrixView(std::size_t rows, std::size_t columns, Span<const double> values) noexcept
      : rows_(rows), columns_(columns), doubles_(values) {}
  MatrixView(std::size_t rows, std::size_t columns, Span<const float> values) noexcept
      : layout_(Layout::singles), rows_(rows), columns_(columns), singles_(values) {}
  MatrixView(std::size_t rows, Span<const ColumnView> columns) noexcept
      : layout_(Layout::columns), rows_(rows), columns_(columns.size()), by_column_(columns) {}

  // Marks the gaps of a row-major view, with a byte for each cell: 1 for a value and 0 for a gap.
  [[nodiscard]] MatrixView with_validity(Span<const std::uint8_t> validity) const noexcept {
    MatrixView masked = *this;
    masked.validity_ = validity;
    return masked;
  }

private:
  friend detail::Access;
  enum class Layout { doubles, singles, columns };

  Layout layout_ = Layout::doubles;
  std::size_t rows_;
  std::size_t columns_;
  Span<const double> doubles_;
  Span<const float> singles_;
  Span<const ColumnView> by_column_;
  std::optional<Span<const std::uint8_t>> validity_;
};

// Owns one struct of the Arrow C Data or C Stream interface, and releases it unless a consumer has moved it out.
template <class Struct> class ArrowOwner {
public:
  ArrowOwner() noexcept = default;
  // Moves the struct, and marks the source as released.
  explicit ArrowOwner(Struct *source) noexcept {
    if (source != nullptr) {
      raw_ = std::exchange(*source, Struct{});
    }
  }
  ArrowOwner(ArrowOwner &&other) noexcept : ArrowOwner(&other.raw_) {}
  ArrowOwner &operator=(ArrowOwner &&other) noexcept {
    ArrowOwner taken(std::move(other));
    std::swap(raw_, taken.raw_);
    return *this;
  }
  ~ArrowOwner() { close(); }

  // For a producer to fill while it is empty, or for a consumer to read or move.
  Struct *get() noexcept { return &raw_; }
  const Struct *get() const noexcept { return &raw_; }
  bool is_open() const noexcept { return raw_.release != nullptr; }

  void close() noexcept {
    if (is_open()) {
      raw_.release(&raw_);
    }
    raw_ = Struct{};
  }

private:
  Struct raw_{};
};

using ArrowStream = ArrowOwner<ArrowArrayStream>;

// An array with its schema.
struct ArrowData {
  ArrowOwner<ArrowArray> array;
  ArrowOwner<ArrowSchema> schema;
};

enum class ColumnType { numbers, integers, flags, text, vectors };

// A named column for Frame::from_columns or Table::from_columns.
class Column {
public:
  // NaN is a gap.
  static Column numbers(std::string name, std::vector<double> values);
  static Column integers(std::string name, std::vector<std::int64_t> values);
  static Column flags(std::string name, const std::vector<bool> &values);
  static Column text(std::string name, std::vector<std::string> values);
  // A spectrum of `width` values in each row, row after row.
  static Column vectors(std::string name, std::size_t width, std::vector<double> values);

  // Makes a gap of each row that is true.
  [[nodiscard]] Column with_gaps(const std::vector<bool> &gaps) const;

private:
  friend detail::Access;
  Column(std::string name, ColumnType type) : name_(std::move(name)), type_(type) {}

  std::string name_;
  ColumnType type_;
  std::size_t width_ = 1;
  std::vector<double> numbers_;
  std::vector<std::int64_t> integers_;
  std::vector<std::string> texts_;
  Bytes gaps_;
};

// Named columns to read: what the library gives, and what a DataProvider answers with.
class Frame : public Handle {
public:
  using Handle::Handle;
  static Frame from_columns(const std::vector<Column> &columns);
  // Takes a struct array.
  static Frame from_arrow(ArrowData data);

  std::size_t rows() const;
  std::vector<std::string> names() const;
  ColumnType type(std::string_view name) const;
  // Each of these copies one column. A gap is NaN, 0, false or empty text. numbers() also reads integers.
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::int64_t> integers(std::string_view name) const;
  std::vector<bool> flags(std::string_view name) const;
  std::vector<std::string> text(std::string_view name) const;
  std::vector<bool> gaps(std::string_view name) const;

  // CSV with every digit of its numbers, and no cell that a spreadsheet would run.
  std::string to_csv() const;
  void save_csv(const std::string &path) const;
  // Neither copies the cells, and both outlive the frame.
  ArrowStream to_stream() const;
  ArrowData to_arrow() const;
};

class DataProvider;

// An immutable table for a run or a prediction. Its columns have no roles yet.
class Table : public Handle {
public:
  using Handle::Handle;
  // Reads a CSV, TSV, Parquet, Arrow IPC or xlsx file. 0 threads are one for each core.
  static Table read(const std::string &path, std::size_t threads = 0);
  // Columns without names are called x_0, x_1 and so on.
  static Table from_matrix(const MatrixView &matrix, const std::vector<std::string> &names = {});
  static Table from_columns(const std::vector<Column> &columns);
  static Table from_frame(const Frame &frame);
  static Table from_arrow(ArrowStream stream);
  // Stands for all the sources and targets of a provider, as a `provided_data` document describes them.
  static Table from_provider(std::shared_ptr<DataProvider> provider, const Json &description);

  Frame to_frame() const;
};

// The tables of one call. It keeps them alive, and one table or the path of one file converts to it.
class Inputs {
public:
  Inputs() = default;
  Inputs(const Table &table) { source(table); }
  Inputs(const std::string &path) : Inputs(Table::read(path)) {}
  Inputs(const char *path) : Inputs(std::string(path == nullptr ? "" : path)) {}

  // Features, and perhaps targets. The default name of a file is its stem.
  Inputs &source(const Table &table, std::string name = {});
  // Targets and other roles, joined to the sources by sample id, or row by row without one.
  Inputs &labels(const Table &table);
  // Held-out data for the final model.
  Inputs &test(const Table &table, std::string name = {});

private:
  friend detail::Access;
  struct Entry {
    OutfoldRole role;
    std::string name;
    std::shared_ptr<void> table;
  };
  std::vector<Entry> entries_;
};

} // namespace v0
} // namespace outfold
