// The controller, stores and provider that bindings/conformance/README.md describes.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include <outfold.hpp>

namespace conformance {

using namespace outfold;

// All that the hosts of one case hold.
struct Holdings {
  std::uint64_t last_id = 0;
  std::map<std::string, Bytes> shelf;
  std::map<std::uint64_t, double> states;
  std::map<std::uint64_t, Data> data;
  std::map<std::uint64_t, View> views;

  bool released() const { return states.empty() && data.empty() && views.empty(); }
};

struct HostBroke : std::runtime_error {
  HostBroke() : std::runtime_error("the host broke") {}
};

class Offsets : public Controller {
public:
  Offsets(Holdings &held, std::vector<Json> manifests, Json location)
      : held_(held), manifests_(std::move(manifests)), location_(std::move(location)) {}

  std::vector<Json> manifests() const override { return manifests_; }
  void release(std::uint64_t handle) noexcept override { held_.states.erase(handle); }

  Answer invoke(const Task &task) override {
    if (task.text("fault") == "refuse") {
      throw Refusal("the host declined");
    }
    if (task.text("fault") == "fail") {
      throw HostBroke();
    }
    switch (task.action) {
    case Action::fit:
      return keep(task, mean(task));
    case Action::apply:
      return predict(task, held_.states.at(task.state));
    case Action::fit_predict:
      return predict(task, mean(task));
    case Action::save:
      return save(task, held_.states.at(task.state));
    case Action::load:
      return load(task);
    case Action::aggregate:
      return largest(task);
    default:
      throw std::logic_error("the script has no such action");
    }
  }

private:
  static double sum(Span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }
  static double mean(const Task &task) { return sum(task.train.targets.cells) / static_cast<double>(task.train.count); }

  Answer keep(const Task &task, double state) {
    held_.states[++held_.last_id] = state;
    return task.answer().handle(held_.last_id);
  }

  static Answer predict(const Task &task, double state) {
    std::vector<double> values(task.input.count);
    for (std::size_t row = 0; row < values.size(); row++) {
      values[row] = state + task.number("k").value() * sum(task.input.features.row(row));
    }
    return task.answer().values(values.size(), 1, values);
  }

  Answer save(const Task &task, double state) {
    Bytes bytes(sizeof state);
    std::memcpy(bytes.data(), &state, sizeof state);
    if (location_.is_null()) {
      return task.answer().payload("raw", bytes);
    }
    const std::string uri = location_["uri"].as_string();
    held_.shelf[uri] = bytes;
    return task.answer().location("raw", uri, location_["sha256"].as_string(), bytes.size());
  }

  Answer load(const Task &task) {
    double state = 0;
    if (task.payload.size() != sizeof state) {
      throw std::length_error("the payload is not one number");
    }
    std::memcpy(&state, task.payload.data(), sizeof state);
    return keep(task, state);
  }

  static Answer largest(const Task &task) {
    std::map<std::uint64_t, double> by_unit;
    for (std::size_t row = 0; row < task.input.count; row++) {
      const double value = task.input.features.row(row)[0];
      double &best = by_unit.try_emplace(task.units[row], value).first->second;
      best = std::max(best, value);
    }
    std::vector<std::uint64_t> units;
    std::vector<double> values;
    for (const auto &[unit, value] : by_unit) {
      units.push_back(unit);
      values.push_back(value);
    }
    return task.answer().values(values.size(), 1, values).rows(units);
  }

  Holdings &held_;
  std::vector<Json> manifests_;
  Json location_;
};

class Shelf : public ArtifactStore, public PredictionCache {
public:
  explicit Shelf(Holdings &held) : shelf_(held.shelf) {}

  Found materialize(const Json &artifact) override { return {shelf_.at(artifact["uri"].as_string())}; }

  void store(const Json &record, Span<const std::uint8_t> payload) override {
    shelf_[record["cache_id"].as_string()].assign(payload.begin(), payload.end());
  }

  std::optional<Bytes> load(const Json &record) override {
    const auto found = shelf_.find(record["cache_id"].as_string());
    return found == shelf_.end() ? std::nullopt : std::optional(found->second);
  }

private:
  std::map<std::string, Bytes> &shelf_;
};

class Relay : public DataProvider {
public:
  Relay(Holdings &held, const Provider &inner) : held_(held), inner_(inner) {}

  std::uint64_t materialize(const Json &request) override {
    return held_.data.emplace(++held_.last_id, inner_.materialize(request)).first->first;
  }

  std::uint64_t make_view(std::uint64_t data, const Json &selector) override {
    return held_.views.emplace(++held_.last_id, held_.data.at(data).view(selector)).first->first;
  }

  Frame identity(std::uint64_t view) override { return held_.views.at(view).identity(); }

  Frame targets(std::uint64_t view, const std::vector<std::string> &ids) override {
    return held_.views.at(view).targets(ids);
  }

  Frame features(std::uint64_t view, const Json &selector) override { return held_.views.at(view).features(selector); }

  void release(std::uint64_t id) noexcept override {
    held_.views.erase(id);
    held_.data.erase(id);
  }

private:
  Holdings &held_;
  const Provider &inner_;
};

} // namespace conformance
