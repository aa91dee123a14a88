// Between the script's values and the library's types.
#pragma once

#include <cmath>
#include <fstream>
#include <sstream>

#include <nlohmann/json.hpp>
#include <outfold.hpp>

namespace conformance {

using namespace outfold;
using Value = nlohmann::ordered_json;

// A fault in the script, or a result that differs. It never counts as an expected error.
struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::string read_file(const std::string &path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw Mismatch("cannot read " + path);
  }
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

inline void write_file(const std::string &path, const std::string &bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw Mismatch("cannot write " + path);
  }
}

inline Json document(const Value &value) { return value.dump(); }
inline Value value_of(const Json &json) { return Value::parse(json.text()); }

inline std::vector<double> numbers(const Value &cells) {
  std::vector<double> all;
  for (const Value &cell : cells) {
    all.push_back(cell.is_null() ? NAN : cell.get<double>());
  }
  return all;
}

template <class Cells> Value list(const Cells &cells) {
  Value all = Value::array();
  for (const auto cell : cells) {
    all.push_back(std::isnan(static_cast<double>(cell)) ? Value() : Value(static_cast<double>(cell)));
  }
  return all;
}

// Owns the cells of a matrix in the script.
class Matrix {
public:
  explicit Matrix(const Value &matrix)
      : rows_(matrix.at("rows")), columns_(matrix.at("columns")), single_(matrix.at("dtype") == "f32"),
        doubles_(numbers(matrix.at("values"))), singles_(doubles_.begin(), doubles_.end()) {}

  MatrixView view() const {
    return single_ ? MatrixView(rows_, columns_, singles_) : MatrixView(rows_, columns_, doubles_);
  }

private:
  std::size_t rows_;
  std::size_t columns_;
  bool single_;
  std::vector<double> doubles_;
  std::vector<float> singles_;
};

inline Column column_of(const Value &column) {
  if (column.contains("numbers")) {
    return Column::numbers(column.at("name"), numbers(column.at("numbers")));
  }
  std::vector<std::string> texts;
  std::vector<bool> gaps;
  for (const Value &cell : column.at("text")) {
    texts.push_back(cell.is_null() ? "" : cell.get<std::string>());
    gaps.push_back(cell.is_null());
  }
  return Column::text(column.at("name"), texts).with_gaps(gaps);
}

inline Value value_of(const Frame &frame) {
  Value table = Value::object();
  for (const std::string &name : frame.names()) {
    const ColumnType type = frame.type(name);
    Value cells = type == ColumnType::text    ? Value(frame.text(name))
                  : type == ColumnType::flags ? Value(frame.flags(name))
                                              : list(frame.numbers(name));
    const std::vector<bool> gaps = frame.gaps(name);
    for (std::size_t row = 0; row < gaps.size(); row++) {
      if (gaps[row]) {
        cells[row] = nullptr;
      }
    }
    table[name] = cells;
  }
  return table;
}

template <class T> Value value_of(const Tensor<T> &tensor) {
  const auto mask = [](Span<const std::uint8_t> bytes) { return bytes.empty() ? Value() : list(bytes); };
  return {{"shape", list(tensor.shape())},
          {"values", list(tensor.values())},
          {"presence_mask", mask(tensor.presence_mask())},
          {"validity_mask", mask(tensor.validity_mask())},
          {"labels", value_of(tensor.labels())}};
}

inline Value value_of(const Descriptor &error) {
  return {{"category", error.category},
          {"code", error.code},
          {"severity", error.severity},
          {"message", error.message},
          {"remediation_hint", error.remediation_hint},
          {"context", value_of(error.context)}};
}

inline void match(const Value &found, const Value &expected, double tolerance, const std::string &place) {
  if (expected.is_object() && found.is_object()) {
    for (const auto &member : expected.items()) {
      if (!found.contains(member.key())) {
        throw Mismatch(place + " lacks " + member.key());
      }
      match(found.at(member.key()), member.value(), tolerance, place + "/" + member.key());
    }
  } else if (expected.is_array() && found.is_array() && expected.size() == found.size()) {
    for (std::size_t at = 0; at < expected.size(); at++) {
      match(found[at], expected[at], tolerance, place + "/" + std::to_string(at));
    }
  } else if (expected.is_number() && found.is_number()
                 ? !(std::abs(found.get<double>() - expected.get<double>()) <= tolerance)
                 : found != expected) {
    throw Mismatch(place + " is " + found.dump() + ", not " + expected.dump());
  }
}

} // namespace conformance
