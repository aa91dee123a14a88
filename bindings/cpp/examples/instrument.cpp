// An instrument's loop: loads a model that was trained elsewhere, then predicts scan by scan.
//
//   outfold run examples/tecator/tecator.csv --target fat
//   tail -n +2 examples/tecator/tecator.csv | cut -d, -f1-100 | instrument outfold-run/model.outfold
//
// Standard input stands for the detector, with one scan on each line. A bad scan is reported, and the loop goes on.

#include <algorithm>
#include <iostream>
#include <limits>
#include <sstream>

#include <outfold.hpp>

namespace {

// Gives false if the line holds anything but numbers.
bool parse(std::string line, std::vector<double> &scan) {
  std::replace(line.begin(), line.end(), ',', ' ');
  std::istringstream cells(line);
  scan.clear();
  for (double value = 0; cells >> value;) {
    scan.push_back(value);
  }
  return cells.eof();
}

// Gives the number of bad scans.
std::size_t measure(const outfold::Model &model) {
  const auto names = model.classes().empty() ? model.targets() : model.classes();
  // Both buffers serve every scan.
  std::vector<double> scan;
  std::vector<double> values(model.width());
  std::size_t number = 0;
  std::size_t bad = 0;
  for (std::string line; std::getline(std::cin, line);) {
    number++;
    if (!parse(line, scan)) {
      std::cerr << "scan " << number << ": channel " << scan.size() + 1 << " is not a number\n";
      bad++;
      continue;
    }
    try {
      model.predict_row(scan, values);
    } catch (const outfold::Error &error) {
      std::cerr << "scan " << number << ": " << error.descriptor().message << '\n';
      bad++;
      continue;
    }
    std::cout << "scan " << number;
    for (std::size_t at = 0; at < values.size(); at++) {
      std::cout << ' ' << names[at] << ' ' << values[at];
    }
    std::cout << std::endl;
  }
  return bad;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: instrument MODEL < SCANS\n";
    return 2;
  }
  std::cout.precision(std::numeric_limits<double>::max_digits10);
  return measure(outfold::load(argv[1])) == 0 ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
