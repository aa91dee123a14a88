#include <algorithm>

#include "translate.hpp"

namespace outfold {
inline namespace v0 {

using namespace detail;

namespace {

Report report_of(const bridge::Report &report) { return {json(report.document), strings(report.lines)}; }

Run finished(Run run) {
  run.wait();
  return run;
}

template <class A, class B> bool overlap(const rust::Slice<A> &a, const rust::Slice<B> &b) {
  const auto first = reinterpret_cast<std::uintptr_t>(a.data());
  const auto second = reinterpret_cast<std::uintptr_t>(b.data());
  return !a.empty() && !b.empty() && first < second + b.size() * sizeof(B) && second < first + a.size() * sizeof(A);
}

template <class T> bool overlap(const bridge::Matrix &matrix, const rust::Slice<T> &output) {
  if (output.empty()) {
    return false;
  }
  for (const bridge::MatrixColumn &column : span(matrix.by_column)) {
    if (overlap(column.values, output) || overlap(column.validity, output)) {
      return true;
    }
  }
  return overlap(matrix.doubles, output) || overlap(matrix.singles, output) || overlap(matrix.validity, output);
}

} // namespace

std::vector<std::string> Model::targets() const { return strings(open(*this)->outputs().targets); }
std::vector<std::string> Model::classes() const { return strings(open(*this)->outputs().classes); }
std::size_t Model::width() const { return open(*this)->width(); }

Predicted Model::predict(const Inputs &sources, const Json &options) const {
  auto predicted = guard([&] { return open(*this)->predict(slice(Access::lend(sources)), document(options)); });
  return {Frame(native(std::move(predicted.table))), strings(predicted.notes)};
}

std::vector<double> Model::predict(const MatrixView &features, std::size_t threads) const {
  std::vector<bridge::MatrixColumn> columns;
  return copy(guard([&] { return open(*this)->predict_matrix(Access::lend(features, columns), threads); }));
}

void Model::predict_into(const MatrixView &features, Span<double> values, Span<std::uint32_t> classes,
                         std::size_t threads) const {
  std::vector<bridge::MatrixColumn> columns;
  const bridge::Matrix matrix = Access::lend(features, columns);
  const auto lent_values = slice(values);
  const auto lent_classes = slice(classes);
  if (overlap(matrix, lent_values) || overlap(matrix, lent_classes) || overlap(lent_values, lent_classes)) {
    refuse_argument("the buffers for predictions overlap the features or each other");
  }
  guard([&] { open(*this)->predict_into(matrix, threads, lent_values, lent_classes); });
}

Run Model::explain(const Inputs &inputs, const Json &options) const { return finished(start_explain(inputs, options)); }

Run Model::start_explain(const Inputs &inputs, const Json &options) const {
  return make<Run>([&] { return open(*this)->explain(slice(Access::lend(inputs)), document(options)); });
}

void Model::save(const std::string &path) const {
  guard([&] { open(*this)->save(path_of(path)); });
}

Bytes Model::bytes() const {
  return copy(guard([&] { return open(*this)->bytes(); }));
}

Json Model::describe() const {
  return json(guard([&] { return open(*this)->describe(); }));
}

Json Model::bundle() const {
  return json(guard([&] { return open(*this)->bundle(); }));
}

void Run::wait(const std::function<void(const Progress &)> &on_progress) const {
  for (;;) {
    // The timeout lets it notice that another thread has closed the run.
    Event event = next(std::chrono::milliseconds(100));
    if (event.kind == Event::Kind::done) {
      return;
    }
    if (event.kind == Event::Kind::request) {
      event.request.serve();
    } else if (event.kind == Event::Kind::progress && on_progress) {
      on_progress(event.progress);
    }
  }
}

Event Run::next(std::chrono::milliseconds timeout) const {
  const auto milliseconds = static_cast<std::uint64_t>(std::max(timeout, timeout.zero()).count());
  bridge::Event event = guard([&] { return open(*this)->next(milliseconds); });
  Progress progress{std::string(event.phase), event.done, event.total, std::nullopt};
  if (event.seconds_left >= 0) {
    progress.seconds_left = event.seconds_left;
  }
  const auto kind = static_cast<Event::Kind>(event.kind);
  return {kind, std::move(progress),
          kind == Event::Kind::request ? request_of(std::move(event.request)) : Request(Native(nullptr))};
}

void Run::cancel() const {
  guard([&] { open(*this)->cancel(); });
}

Summary Run::summary() const {
  Summary summary;
  static_cast<Report &>(summary) = report_of(guard([&] { return open(*this)->summary(); }));
  const auto members = summary.document.members();
  const auto member = [&](std::string_view key) {
    const auto found = std::find_if(members.begin(), members.end(), [&](const auto &one) { return one.first == key; });
    return found == members.end() ? Json() : found->second;
  };
  const auto text = [](const Json &value) { return value.is_null() ? std::string() : value.as_string(); };
  const auto score = [](const Json &value) {
    return value.is_null() ? std::nullopt : std::optional(value.as_number());
  };
  const auto count = [](const Json &value) {
    return value.is_null() ? 0 : static_cast<std::size_t>(value.as_integer());
  };
  summary.metric = text(member("metric"));
  summary.nested_score = score(member("nested_score"));
  const auto ends = member("nested_interval").items();
  if (ends.size() == 2 && !ends[0].is_null() && !ends[1].is_null()) {
    summary.nested_interval.emplace(ends[0].as_number(), ends[1].as_number());
  }
  summary.cv_score = score(member("cv_score"));
  summary.test_score = score(member("test_score"));
  summary.best = text(member("best"));
  summary.n_variants = count(member("n_variants"));
  summary.n_failed = count(member("n_failed"));
  summary.n_observations = count(member("n_observations"));
  summary.n_samples = count(member("n_samples"));
  summary.n_units = count(member("n_units"));
  summary.n_features = count(member("n_features"));
  summary.tables = member("tables").as_strings();
  summary.notes = member("notes").as_strings();
  return summary;
}

Frame Run::table(std::string_view name) const {
  return make<Frame>([&] { return open(*this)->table(str(name)); });
}

std::string Run::report() const {
  return std::string(guard([&] { return open(*this)->report(); }));
}

Model Run::model() const {
  return make<Model>([&] { return open(*this)->model(); });
}

Run run(const Inputs &inputs, const Job &job, const Runtime &runtime) {
  return make<Run>([&] { return open(runtime)->finish(document(job.document()), slice(Access::lend(inputs))); });
}

Run start(const Inputs &inputs, const Job &job, const Runtime &runtime) {
  return make<Run>([&] { return open(runtime)->start(document(job.document()), slice(Access::lend(inputs))); });
}

Report plan(const Inputs &inputs, const Job &job, std::string_view view, const Runtime &runtime) {
  const auto lent = Access::lend(inputs);
  return report_of(guard([&] { return open(runtime)->plan(document(job.document()), slice(lent), str(view)); }));
}

Report inspect(const Inputs &inputs, const Job &job) {
  const Json roles = Json::object(job.document()["data"].members());
  return report_of(guard([&] { return bridge::inspect(document(roles), slice(Access::lend(inputs))); }));
}

Model load(const std::string &path, const Runtime &runtime) {
  return make<Model>([&] { return open(runtime)->load(path_of(path)); });
}

Model load_bytes(Span<const std::uint8_t> bytes, const Runtime &runtime) {
  return make<Model>([&] { return open(runtime)->load_bytes(slice(bytes)); });
}

Run replay(const Inputs &inputs, const Json &request, const Runtime &runtime) {
  return finished(start_replay(inputs, request, runtime));
}

Run start_replay(const Inputs &inputs, const Json &request, const Runtime &runtime) {
  return make<Run>([&] { return open(runtime)->replay(document(request), slice(Access::lend(inputs))); });
}

Json export_provenance(const Json &request) {
  return json(guard([&] { return bridge::export_provenance(document(request)); }));
}

} // namespace v0
} // namespace outfold
