#include <limits>

#include "translate.hpp"

namespace outfold {
inline namespace v0 {

using namespace detail;

namespace {

constexpr double GAP = std::numeric_limits<double>::quiet_NaN();

rust::Slice<const std::uint8_t> mask_of(const std::optional<Span<const std::uint8_t>> &mask) {
  return slice(mask.value_or(Span<const std::uint8_t>()));
}

bridge::Column column_of(const Frame &frame, std::string_view name) {
  return guard([&] { return open(frame)->column(str(name)); });
}

template <class T> std::vector<bool> flags_of(const rust::Vec<T> &cells) {
  std::vector<bool> flags(cells.data(), cells.data() + cells.size());
  return flags;
}

void require(const bridge::Column &column, bridge::Kind kind) {
  static constexpr const char *names[] = {"numbers", "integers", "flags", "text"};
  if (column.kind != kind) {
    refuse_argument("column `" + std::string(column.name) + "` holds " + names[static_cast<int>(column.kind)] +
                    ", not " + names[static_cast<int>(kind)]);
  }
}

} // namespace

bridge::Matrix Access::lend(const MatrixView &matrix, std::vector<bridge::MatrixColumn> &columns) {
  for (const ColumnView &column : span(slice(matrix.by_column_))) {
    columns.push_back({slice(column.values), column.validity.has_value(), mask_of(column.validity)});
  }
  return {static_cast<bridge::Layout>(matrix.layout_),
          matrix.rows_,
          matrix.columns_,
          slice(matrix.doubles_),
          slice(matrix.singles_),
          slice(columns),
          matrix.validity_.has_value(),
          mask_of(matrix.validity_)};
}

bridge::LentColumn Access::lend(const Column &column, std::vector<rust::Str> &texts) {
  texts = strs(column.texts_);
  return {str(column.name_),      static_cast<bridge::Kind>(column.type_),
          slice(column.numbers_), slice(column.integers_),
          slice(texts),           slice(column.gaps_),
          column.width_};
}

std::vector<bridge::Input> Access::lend(const Inputs &inputs) {
  std::vector<bridge::Input> lent;
  for (const Inputs::Entry &entry : inputs.entries_) {
    const auto role = entry.role == OUTFOLD_SOURCE   ? bridge::Role::Source
                      : entry.role == OUTFOLD_LABELS ? bridge::Role::Labels
                                                     : bridge::Role::Test;
    lent.push_back({role, str(entry.name), *static_cast<const bridge::Table *>(entry.table.get())});
  }
  return lent;
}

Column Column::numbers(std::string name, std::vector<double> values) {
  Column column(std::move(name), ColumnType::numbers);
  column.numbers_ = std::move(values);
  return column;
}

Column Column::integers(std::string name, std::vector<std::int64_t> values) {
  Column column(std::move(name), ColumnType::integers);
  column.integers_ = std::move(values);
  return column;
}

Column Column::flags(std::string name, const std::vector<bool> &values) {
  Column column(std::move(name), ColumnType::flags);
  column.integers_.assign(values.begin(), values.end());
  return column;
}

Column Column::text(std::string name, std::vector<std::string> values) {
  Column column(std::move(name), ColumnType::text);
  column.texts_ = std::move(values);
  return column;
}

Column Column::vectors(std::string name, std::size_t width, std::vector<double> values) {
  Column column(std::move(name), ColumnType::vectors);
  column.width_ = width;
  column.numbers_ = std::move(values);
  return column;
}

Column Column::with_gaps(const std::vector<bool> &gaps) const {
  const std::size_t rows = (width_ == 0 ? 0 : numbers_.size() / width_) + integers_.size() + texts_.size();
  if (gaps.size() != rows) {
    refuse_argument("column `" + name_ + "` has " + std::to_string(rows) + " rows, and its gaps have " +
                    std::to_string(gaps.size()));
  }
  Column column = *this;
  column.gaps_.assign(gaps.begin(), gaps.end());
  for (std::size_t cell = 0; cell < rows * width_ && cell < numbers_.size(); cell++) {
    if (gaps[cell / width_]) {
      column.numbers_[cell] = GAP;
    }
  }
  return column;
}

Frame Frame::from_columns(const std::vector<Column> &columns) {
  std::vector<std::vector<rust::Str>> texts(columns.size());
  std::vector<bridge::LentColumn> lent;
  lent.reserve(columns.size());
  for (const Column &column : columns) {
    lent.push_back(Access::lend(column, texts[lent.size()]));
  }
  return make<Frame>([&] { return bridge::frame_from_columns(slice(lent)); });
}

Frame Frame::from_arrow(ArrowData data) {
  if (!data.array.is_open() || !data.schema.is_open()) {
    refuse_closed("ArrowData");
  }
  return make<Frame>([&] { return bridge::frame_from_arrow(data.array.get(), data.schema.get()); });
}

std::size_t Frame::rows() const { return open(*this)->rows(); }
std::vector<std::string> Frame::names() const { return strings(open(*this)->names()); }
ColumnType Frame::type(std::string_view name) const { return static_cast<ColumnType>(column_of(*this, name).kind); }

std::vector<double> Frame::numbers(std::string_view name) const {
  const bridge::Column column = column_of(*this, name);
  if (column.kind != bridge::Kind::Integers) {
    require(column, bridge::Kind::Numbers);
    return copy(column.numbers);
  }
  std::vector<double> numbers(column.integers.size());
  for (std::size_t row = 0; row < numbers.size(); row++) {
    numbers[row] = column.gaps[row] != 0 ? GAP : static_cast<double>(column.integers[row]);
  }
  return numbers;
}

std::vector<std::int64_t> Frame::integers(std::string_view name) const {
  const bridge::Column column = column_of(*this, name);
  require(column, bridge::Kind::Integers);
  return copy(column.integers);
}

std::vector<bool> Frame::flags(std::string_view name) const {
  const bridge::Column column = column_of(*this, name);
  require(column, bridge::Kind::Flags);
  return flags_of(column.integers);
}

std::vector<std::string> Frame::text(std::string_view name) const {
  const bridge::Column column = column_of(*this, name);
  require(column, bridge::Kind::Text);
  return strings(column.texts);
}

std::vector<bool> Frame::gaps(std::string_view name) const {
  const bridge::Column column = column_of(*this, name);
  return flags_of(column.gaps);
}

std::string Frame::to_csv() const {
  const auto bytes = guard([&] { return open(*this)->to_csv(); });
  return {bytes.data(), bytes.data() + bytes.size()};
}

void Frame::save_csv(const std::string &path) const {
  guard([&] { open(*this)->save_csv(path_of(path)); });
}

ArrowStream Frame::to_stream() const {
  ArrowStream stream;
  open(*this)->export_stream(stream.get());
  return stream;
}

ArrowData Frame::to_arrow() const {
  ArrowData data;
  guard([&] { open(*this)->export_array(data.array.get(), data.schema.get()); });
  return data;
}

Table Table::read(const std::string &path, std::size_t threads) {
  return make<Table>([&] { return bridge::table_read(path_of(path), threads); });
}

Table Table::from_matrix(const MatrixView &matrix, const std::vector<std::string> &names) {
  std::vector<bridge::MatrixColumn> columns;
  return make<Table>([&] { return bridge::table_from_matrix(Access::lend(matrix, columns), slice(strs(names))); });
}

Table Table::from_columns(const std::vector<Column> &columns) { return from_frame(Frame::from_columns(columns)); }

Table Table::from_frame(const Frame &frame) {
  return make<Table>([&] { return open(frame)->to_table(); });
}

Table Table::from_arrow(ArrowStream stream) {
  if (!stream.is_open()) {
    refuse_closed("ArrowStream");
  }
  return make<Table>([&] { return bridge::table_from_stream(stream.get()); });
}

Frame Table::to_frame() const {
  return make<Frame>([&] { return open(*this)->to_frame(); });
}

Inputs &Inputs::source(const Table &table, std::string name) {
  entries_.push_back({OUTFOLD_SOURCE, std::move(name), open(table)});
  return *this;
}

Inputs &Inputs::labels(const Table &table) {
  entries_.push_back({OUTFOLD_LABELS, {}, open(table)});
  return *this;
}

Inputs &Inputs::test(const Table &table, std::string name) {
  entries_.push_back({OUTFOLD_TEST, std::move(name), open(table)});
  return *this;
}

} // namespace v0
} // namespace outfold
