// Times a search or predictions for the benchmarks: `bench_driver TASK`. bench/interfaces.py describes the task.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <limits>

#include <outfold.hpp>

namespace {

using outfold::Column;
using outfold::Json;
using outfold::Table;
using Clock = std::chrono::steady_clock;

struct Timed {
  double seconds = std::numeric_limits<double>::infinity();
  std::vector<double> values;
};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

template <class Work> Timed fastest(std::size_t repeats, Work work) {
  Timed best;
  for (std::size_t repeat = 0; repeat < repeats; repeat++) {
    const auto start = Clock::now();
    best.values = work();
    best.seconds = std::min(best.seconds, seconds_since(start));
  }
  return best;
}

template <class T> std::vector<T> each(const Json &array, T (Json::*read)() const) {
  std::vector<T> values;
  for (const Json &item : array.items()) {
    values.push_back((item.*read)());
  }
  return values;
}

Timed search(const Json &task, const outfold::MatrixView &x, std::size_t repeats) {
  const auto y = each(task["labels"]["y"], &Json::as_number);
  const auto sample = each(task["labels"]["sample"], &Json::as_integer);
  const auto fold = each(task["labels"]["fold"], &Json::as_integer);
  const outfold::Job job(task["job"]);
  return fastest(repeats, [&] {
    const Table labels = Table::from_columns(
        {Column::numbers("y", y), Column::integers("sample", sample), Column::integers("fold", fold)});
    return outfold::run(outfold::Inputs(Table::from_matrix(x)).labels(labels), job).leaderboard().numbers("rmse");
  });
}

// The mean time of `repeats` calls, after one call for each row.
Timed predict_singly(const outfold::Model &model, const outfold::Values &x, std::size_t repeats) {
  std::vector<double> values(x.rows);
  const auto predict = [&](std::size_t calls) {
    for (std::size_t call = 0; call < calls; call++) {
      const std::size_t row = call % x.rows;
      model.predict_row(x.row(row), {&values[row], 1});
    }
  };
  predict(x.rows);
  const auto start = Clock::now();
  predict(repeats);
  return {seconds_since(start) / static_cast<double>(repeats), values};
}

Timed perform(const Json &task) {
  const auto count = [&](const char *key) { return static_cast<std::size_t>(task[key].as_integer()); };
  const std::size_t rows = count("rows");
  const std::size_t columns = count("columns");
  std::vector<double> cells(rows * columns);
  std::ifstream file(task["x"].as_string(), std::ios::binary);
  if (!file.read(reinterpret_cast<char *>(cells.data()), static_cast<std::streamsize>(cells.size() * sizeof(double)))) {
    throw std::runtime_error("cannot read the matrix " + task["x"].text());
  }
  const outfold::MatrixView x(rows, columns, cells);
  const std::string op = task["op"].as_string();
  if (op == "search") {
    return search(task, x, count("repeats"));
  }
  const outfold::Model model = outfold::load(task["model"].as_string());
  if (op == "predict_one") {
    return predict_singly(model, {rows, columns, cells}, count("repeats"));
  }
  if (op == "predict_all") {
    return fastest(count("repeats") + 1, [&] { return model.predict(x); });
  }
  throw std::runtime_error("unknown op " + op);
}

} // namespace

int main(int argc, char **argv) try {
  std::string task;
  if (argc != 2 || !std::getline(std::ifstream(argv[1]), task, '\0')) {
    std::cerr << "usage: bench_driver TASK\n";
    return 2;
  }
  const Timed timed = perform(task);
  const Json values = Json::array({timed.values.begin(), timed.values.end()});
  std::cout << Json::object({{"seconds", timed.seconds}, {"values", values}}).text() << '\n';
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
