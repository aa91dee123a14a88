// What the tests share: a fixture that counts handles, and data with an exact linear rule.
#pragma once

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include <gtest/gtest.h>
#include <outfold.hpp>

using namespace outfold;

constexpr std::size_t ROWS = 30;
constexpr std::size_t COLUMNS = 3;
constexpr const char *PLS = "[{model: {class: PLSRegression, params: {n_components: {_range_: [1, 3]}}}}]";

// Each test has a scratch folder, and must release every handle.
class Outfold : public testing::Test {
protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }

  void TearDown() override {
    std::filesystem::remove_all(folder_);
    EXPECT_EQ(live_handles(), 0U);
  }

  std::string scratch(const std::string &name) const { return folder_ + "/" + name; }

private:
  std::string folder_ = testing::TempDir() + "outfold-" + std::to_string(getpid());
};

// The code of the Error that a call throws.
inline std::string code_of(const std::function<void()> &call) {
  try {
    call();
  } catch (const Error &error) {
    return error.code();
  }
  return "no error";
}

#define EXPECT_CODE(code, ...) EXPECT_EQ(code_of([&] { (void)(__VA_ARGS__); }), code)

template <class T> std::vector<T> all(Span<const T> items) { return {items.begin(), items.end()}; }

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

inline Numbers features() {
  Numbers cells(ROWS * COLUMNS);
  for (std::size_t cell = 0; cell < cells.size(); cell++) {
    cells[cell] = std::sin(static_cast<double>(cell * cell));
  }
  return cells;
}

inline double truth(Span<const double> row) { return 1 + 2 * row[0] - row[2]; }

inline Numbers truths() {
  const Numbers cells = features();
  Numbers y(ROWS);
  for (std::size_t row = 0; row < ROWS; row++) {
    y[row] = truth({&cells[row * COLUMNS], COLUMNS});
  }
  return y;
}

inline Table feature_table() { return Table::from_matrix({ROWS, COLUMNS, features()}); }

inline Inputs training(const Column &target = Column::numbers("y", truths())) {
  return Inputs(feature_table()).labels(Table::from_columns({target}));
}

inline Job job(const char *pipeline = PLS) { return Job().target("y").pipeline(pipeline); }
inline Model linear_model() {
  return run(training(), job("[{model: {class: PLSRegression, params: {n_components: 3}}}]")).model();
}
