// Runs the conformance script through the public header: `conformance FOLDER EXCHANGE`.

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <list>

#include "host.hpp"
#include "values.hpp"

namespace conformance {
namespace {

namespace fs = std::filesystem;

struct Folders {
  std::string data;
  std::string exchange;
  std::string scratch;
};

// The keys of each op, between spaces.
const char *keys_of(const std::string &op) {
  static const std::map<std::string, const char *> keys = {
      {"read", " file "},
      {"from_columns", " columns "},
      {"from_matrix", " matrix "},
      {"from_arrow", " file "},
      {"through_arrow", " table "},
      {"from_provider", " provider description "},
      {"cells", " table "},
      {"data_plan", " request "},
      {"provider", " envelope targets buffers "},
      {"materialize", " provider request "},
      {"view", " data selector "},
      {"identity", " view "},
      {"targets", " view ids "},
      {"features", " view selector "},
      {"collate", " view selector policy dtype "},
      {"fuse", " fusion "},
      {"schema", " name "},
      {"validate", " name document context "},
      {"runtime", " manifests location stores "},
      {"run", " job inputs runtime cancel "},
      {"replay", " file phase inputs runtime "},
      {"summary", " run "},
      {"result", " run name "},
      {"model", " run "},
      {"predict", " model inputs "},
      {"predict_matrix", " model matrix "},
      {"save", " model file "},
      {"load", " file runtime "},
      {"through_bytes", " model runtime "},
      {"exchange", " model name matrix "},
      {"close", " object "},
  };
  if (keys.count(op) == 0) {
    throw Mismatch("unknown op " + op);
  }
  return keys.at(op);
}

class Case {
public:
  Case(const Folders &folders, Value values, Holdings &held)
      : folders_(folders), values_(std::move(values)), held_(held) {}
  Case(const Case &) = delete;

  // A host may still use an earlier object while a later one closes.
  ~Case() {
    while (!objects_.empty()) {
      objects_.pop_back();
    }
  }

  void perform(const Value &written) {
    step_ = replaced(written);
    const std::string op = step_.at("op");
    const std::string keys = std::string(" op as expect tolerance error") + keys_of(op);
    for (const auto &member : step_.items()) {
      if (keys.find(" " + member.key() + " ") == std::string::npos) {
        throw Mismatch("unknown key " + member.key());
      }
    }
    Value result;
    try {
      result = call(op);
    } catch (const HostBroke &) {
      return expect_error("host");
    } catch (const Error &error) {
      if (error.descriptor().message.empty() || error.descriptor().remediation_hint.empty()) {
        throw Mismatch("an error lacks its message or its hint");
      }
      return expect_error(error.code() == "closed" ? Value("closed") : value_of(error.descriptor()));
    }
    if (step_.contains("error")) {
      throw Mismatch("it did not fail");
    }
    if (step_.contains("expect")) {
      match(result, step_["expect"], step_.value("tolerance", 0.0), "the result");
    }
    if (step_.contains("as")) {
      values_[text("as")] = result;
    }
  }

private:
  struct Object {
    std::string name;
    std::shared_ptr<Handle> handle;
    const std::type_info *type;
  };

  Value replaced(Value value) const {
    if (value.is_structured()) {
      for (Value &item : value) {
        item = replaced(item);
      }
    } else if (value.is_string() && value.get<std::string>().rfind('$', 0) == 0) {
      return values_.at(Value::json_pointer("/" + value.get<std::string>().substr(1)));
    }
    return value;
  }

  void expect_error(const Value &error) const {
    if (!step_.contains("error")) {
      throw Mismatch("it failed: " + error.dump());
    }
    match(error, step_.at("error"), 0, "the error");
  }

  std::string text(const char *key) const { return step_.at(key); }
  Json json(const char *key) const { return document(step_.at(key)); }
  Json optional_json(const char *key) const { return step_.contains(key) ? json(key) : Json(); }
  std::string scratch_file() const { return folders_.scratch + "/" + text("file"); }

  const Object &find(const std::string &name) const {
    for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
      if (object->name == name) {
        return *object;
      }
    }
    throw Mismatch("unknown object " + name);
  }

  template <class T> const T &named(const std::string &name) const {
    const Object &object = find(name);
    if (*object.type != typeid(T)) {
      throw Mismatch(name + " is of another kind");
    }
    return static_cast<const T &>(*object.handle);
  }

  template <class T> const T &get(const char *key) const { return named<T>(text(key)); }
  const Runtime &runtime() const { return step_.contains("runtime") ? get<Runtime>("runtime") : built_in_; }

  template <class T> Value keep(T object) {
    objects_.push_back({step_.value("as", ""), std::make_shared<T>(std::move(object)), &typeid(T)});
    return {};
  }

  Inputs inputs() const {
    Inputs all;
    for (const Value &input : step_.at("inputs")) {
      const auto &table = named<Table>(input.at("table"));
      const std::string role = input.value("role", "source");
      if (role == "source") {
        all.source(table, input.value("name", ""));
      } else if (role == "labels") {
        all.labels(table);
      } else if (role == "test") {
        all.test(table, input.value("name", ""));
      } else {
        throw Mismatch("unknown role " + role);
      }
    }
    return all;
  }

  Value call(const std::string &op) {
    const auto through_arrow = [](const Table &table) { return Table::from_arrow(table.to_frame().to_stream()); };
    if (op == "read") return keep(Table::read(folders_.data + text("file")));
    if (op == "from_columns") return keep(from_columns());
    if (op == "from_matrix") return keep(Table::from_matrix(Matrix(step_.at("matrix")).view()));
    if (op == "from_arrow") return keep(through_arrow(Table::read(folders_.data + text("file"))));
    if (op == "through_arrow") return keep(through_arrow(get<Table>("table")));
    if (op == "from_provider") return keep(from_provider());
    if (op == "cells") return value_of(get<Table>("table").to_frame());
    if (op == "data_plan") return data_plan();
    if (op == "provider") return keep(provider());
    if (op == "materialize") return keep(get<Provider>("provider").materialize(json("request")));
    if (op == "view") return keep(get<Data>("data").view(json("selector")));
    if (op == "identity") return value_of(get<View>("view").identity());
    if (op == "targets") return value_of(get<View>("view").targets(json("ids").as_strings()));
    if (op == "features") return value_of(get<View>("view").features(json("selector")));
    if (op == "collate") return text("dtype") == "f32" ? collate<float>() : collate<double>();
    if (op == "fuse") return value_of(data::fuse(json("fusion")));
    if (op == "schema") return value_of(contract::schema(text("name")));
    if (op == "validate") return validate();
    if (op == "runtime") return keep(new_runtime());
    if (op == "run") return keep(search());
    if (op == "replay") return keep(replayed());
    if (op == "summary") return value_of(get<Run>("run").summary().document);
    if (op == "result") return value_of(get<Run>("run").table(text("name")));
    if (op == "model") return keep(get<Run>("run").model());
    if (op == "predict") return value_of(get<Model>("model").predict(inputs()).table);
    if (op == "predict_matrix") return list(predictions(get<Model>("model")));
    if (op == "load") return keep(load(scratch_file(), runtime()));
    if (op == "through_bytes") return keep(load_bytes(get<Model>("model").bytes(), runtime()));
    if (op == "save") get<Model>("model").save(scratch_file());
    if (op == "exchange") exchange();
    if (op == "close") find(text("object")).handle->close();
    return {};
  }

  Table from_columns() const {
    std::vector<Column> columns;
    for (const Value &column : step_.at("columns")) {
      columns.push_back(column_of(column));
    }
    return Table::from_columns(columns);
  }

  Table from_provider() const {
    return Table::from_provider(std::make_shared<Relay>(held_, get<Provider>("provider")), json("description"));
  }

  Value data_plan() const {
    const data::Plan plan = data::plan(json("request"));
    return {{"envelope", value_of(plan.envelope)}, {"request", value_of(plan.request)}};
  }

  Provider provider() const {
    std::list<Matrix> matrices;
    std::vector<Buffer> buffers;
    for (const Value &buffer : step_.at("buffers")) {
      if (buffer.contains("matrix")) {
        buffers.emplace_back(document(buffer.at("header")), matrices.emplace_back(buffer.at("matrix")).view());
      } else {
        buffers.emplace_back(document(buffer.at("header")), named<Table>(buffer.at("table")));
      }
    }
    return {json("envelope"), json("targets").items(), buffers};
  }

  template <class T> Value collate() const {
    return value_of(get<View>("view").collate<T>(json("selector"), json("policy")));
  }

  Value validate() const {
    const auto fingerprint = contract::validate(text("name"), json("document"), optional_json("context"));
    return fingerprint ? Value(*fingerprint) : Value();
  }

  Runtime new_runtime() const {
    Hosts hosts{{std::make_shared<Offsets>(held_, json("manifests").items(), optional_json("location"))}};
    for (const std::string &store : optional_json("stores").as_strings()) {
      if (store == "artifacts") {
        hosts.artifact_store = std::make_shared<Shelf>(held_);
      } else if (store == "predictions") {
        hosts.prediction_cache = std::make_shared<Shelf>(held_);
      } else {
        throw Mismatch("unknown store " + store);
      }
    }
    return Runtime(hosts);
  }

  Run search() const {
    if (!step_.value("cancel", false)) {
      return run(inputs(), Job(json("job")), runtime());
    }
    Run going = start(inputs(), Job(json("job")), runtime());
    going.cancel();
    going.wait();
    return going;
  }

  Run replayed() const {
    return replay(inputs(), Json::object({{"bundle", Json::quote(scratch_file())}, {"phase", json("phase")}}),
                  runtime());
  }

  std::vector<double> predictions(const Model &model) const { return model.predict(Matrix(step_.at("matrix")).view()); }

  void exchange() const {
    const auto bytes_from = [&](const Model &model) {
      const std::vector<double> values = predictions(model);
      return std::string(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(double));
    };
    const std::string own = folders_.exchange + "/cpp/" + text("name");
    fs::create_directories(folders_.exchange + "/cpp");
    get<Model>("model").save(own + ".outfold");
    write_file(own + ".f64", bytes_from(get<Model>("model")));
    for (const auto &folder : fs::directory_iterator(folders_.exchange)) {
      const std::string theirs = folder.path() / text("name");
      if (!fs::exists(theirs + ".f64")) {
        continue;
      }
      const std::string bytes = bytes_from(load(theirs + ".outfold"));
      if (bytes != read_file(theirs + ".f64")) {
        throw Mismatch("the predictions from " + theirs + ".outfold differ");
      }
      write_file(own + "." + folder.path().filename().string() + ".f64", bytes);
    }
  }

  const Folders &folders_;
  Value values_;
  Holdings &held_;
  Value step_;
  Runtime built_in_;
  std::vector<Object> objects_;
};

// Says why a case failed, or nothing.
std::string fault_of(const Value &written, const Value &values, const Folders &folders) {
  Holdings held;
  std::string fault;
  std::size_t number = 0;
  try {
    Case running(folders, values, held);
    for (const Value &step : written.at("steps")) {
      number++;
      running.perform(step);
    }
  } catch (const std::exception &error) {
    fault = "step " + std::to_string(number) + ": " + error.what();
  }
  if (written.size() != 2 + written.count("fails") || number == 0) {
    return "the case has an unknown key or no steps";
  }
  if (live_handles() != 0 || !held.released()) {
    return "a handle, or something of the host's, was not released";
  }
  if (written.value("fails", false)) {
    return fault.empty() ? "no step failed" : "";
  }
  return fault;
}

bool passes(const std::string &folder, const std::string &exchange) {
  const fs::path scratch = fs::temp_directory_path() / ("outfold-conformance-" + std::to_string(getpid()));
  const Folders folders{folder + "/data/", exchange, scratch};
  const Value values = Value::parse(read_file(folders.data + "values.json"));
  bool passed = true;
  for (const Value &written : Value::parse(read_file(folder + "/script.json"))) {
    fs::create_directory(scratch);
    const std::string fault = fault_of(written, values, folders);
    fs::remove_all(scratch);
    std::cout << (fault.empty() ? "ok    " : "FAIL  ") << written.at("name").get<std::string>()
              << (fault.empty() ? "" : ": ") << fault << std::endl;
    passed = passed && fault.empty();
  }
  return passed;
}

} // namespace
} // namespace conformance

int main(int argc, char **argv) try {
  if (argc != 3) {
    std::cerr << "usage: conformance FOLDER EXCHANGE\n";
    return 2;
  }
  return conformance::passes(argv[1], argv[2]) ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
