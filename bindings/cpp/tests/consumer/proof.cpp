// `proof train MODEL` runs the main job in the current folder, and `proof predict MODEL` prints its predictions as CSV.

#include <iostream>

#include <outfold.hpp>

extern "C" std::size_t handles_seen_from_c();

int main(int argc, char **argv) try {
  const auto table = outfold::Table::read("tecator.csv");
  if (argc != 3 || handles_seen_from_c() != 1) {
    std::cerr << "the arguments are wrong, or C does not see the handle of C++\n";
    return 1;
  }
  if (std::string_view(argv[1]) == "train") {
    const auto run = outfold::run(table, outfold::Job().target("fat").pipeline_file("pipeline.yaml"));
    std::cout << run.summary().best << ": nested rmse " << run.summary().nested_score.value() << '\n';
    run.model().save(argv[2]);
  } else {
    std::cout << outfold::load(argv[2]).predict(table).table.to_csv();
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
