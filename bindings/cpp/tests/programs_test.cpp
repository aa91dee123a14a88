// The example, the manual's code and the benchmark's driver, each run as its own process.

#include <sys/wait.h>

#include <fstream>

#include "support.hpp"

namespace {

struct Finished {
  int status;
  std::string out;
  std::string errors;
};

std::string read_file(const std::string &path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

Finished execute(const std::string &folder, const std::string &program, const std::string &arguments) {
  const std::string command = "cd '" + folder + "' && '" BUILD "/" + program + "' " + arguments + " >out 2>errors";
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder + "/out"), read_file(folder + "/errors")};
}

} // namespace

TEST_F(Outfold, TheInstrumentLoopPredictsEachScanAndOutlivesBadOnes) {
  linear_model().save(scratch("model.outfold"));
  std::ofstream(scratch("scans")) << "1,0,0\n1,2\n1,x,3\n0.5, 9, 4\r\n";
  const Finished loop = execute(scratch(""), "instrument", "model.outfold < scans");
  EXPECT_EQ(loop.status, 1);
  double first = 0;
  double last = 0;
  ASSERT_EQ(std::sscanf(loop.out.c_str(), "scan 1 y %lf scan 4 y %lf", &first, &last), 2) << loop.out << loop.errors;
  EXPECT_NEAR(first, 3, 1e-10);
  EXPECT_NEAR(last, -2, 1e-10);
  EXPECT_EQ(loop.errors.substr(0, 7), "scan 2:");
  EXPECT_NE(loop.errors.find("scan 3: channel 2"), std::string::npos);
  EXPECT_EQ(execute(scratch(""), "instrument", "absent.outfold < scans").status, 2);
}

TEST_F(Outfold, TheManualsExamplesRun) {
  std::filesystem::copy(ROOT "/examples/tecator/tecator.csv", scratch("tecator.csv"));
  const Finished manual = execute(scratch(""), "tests/manual", "");
  EXPECT_EQ(manual.status, 0) << manual.errors;
  EXPECT_NE(manual.out.find("PLSRegression"), std::string::npos);
  EXPECT_NE(manual.out.find("unknown_column"), std::string::npos);
  EXPECT_EQ(load(scratch("fat.outfold")).targets(), Texts{"fat"});
}

TEST_F(Outfold, TheReadmesExampleRuns) {
  std::filesystem::copy(ROOT "/examples/tecator/tecator.csv", scratch("tecator.csv"));
  const Finished readme = execute(scratch(""), "tests/readme", "");
  EXPECT_EQ(readme.status, 0) << readme.errors;
}

TEST_F(Outfold, TheBenchmarksDriverPredictsEveryRow) {
  linear_model().save(scratch("model.outfold"));
  const Numbers cells = features();
  const auto size = static_cast<std::streamsize>(cells.size() * sizeof(double));
  std::ofstream(scratch("x")).write(reinterpret_cast<const char *>(cells.data()), size);
  for (const char *op : {"predict_one", "predict_all"}) {
    const Json task(R"({"model": "model.outfold", "x": "x", "rows": 30, "columns": 3, "repeats": 2})");
    std::ofstream(scratch("task")) << task.with("op", Json::quote(op)).text();
    const Finished driver = execute(scratch(""), "bench_driver", "task");
    ASSERT_EQ(driver.status, 0) << driver.errors;
    EXPECT_NEAR(Json(driver.out)["values"].items().at(ROWS - 1).as_number(), truths().back(), 1e-10);
  }
}
