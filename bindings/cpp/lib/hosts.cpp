#include <cmath>

#include "translate.hpp"

namespace outfold {
inline namespace v0 {

using namespace detail;

namespace {

Rows rows_of(const bridge::Task &task, const bridge::RowsParts &parts, bool of_train) {
  const auto values = [](const bridge::Values &lent) { return Values{lent.rows, lent.columns, span(lent.cells)}; };
  std::vector<Piece> pieces(parts.pieces);
  for (std::size_t at = 0; at < pieces.size(); at++) {
    const bridge::PieceParts piece = task.piece(of_train, at);
    pieces[at] = {piece.part, piece.handle, text_of(piece.producer), span(piece.rows), span(piece.positions)};
  }
  return {text_of(parts.partition), parts.count,           parts.first_row,    std::move(pieces),
          values(parts.features),   values(parts.targets), span(parts.weights)};
}

const bridge::Task &task_at(const void *native) { return *static_cast<const bridge::Task *>(native); }

template <class T>
std::unique_ptr<bridge::Host> host(std::shared_ptr<T> bridge::Host::*place, std::shared_ptr<T> object) {
  if (!object) {
    refuse_argument("a controller or a provider is null");
  }
  auto host = std::make_unique<bridge::Host>();
  (*host).*place = std::move(object);
  return host;
}

rust::Box<bridge::Runtime> runtime_of(const Hosts &hosts, const Json &options) {
  auto gathered = bridge::new_hosts();
  for (const auto &controller : hosts.controllers) {
    auto lent = host(&bridge::Host::controller, controller);
    const Json manifests = Json::array(controller->manifests());
    guard([&] { gathered->add_controller(std::move(lent), document(manifests)); });
  }
  if (hosts.artifact_store) {
    gathered->set_artifact_store(host(&bridge::Host::artifacts, hosts.artifact_store));
  }
  if (hosts.prediction_cache) {
    gathered->set_prediction_cache(host(&bridge::Host::cache, hosts.prediction_cache));
  }
  return guard([&] { return gathered->runtime(document(options)); });
}

struct OpenRequest {
  rust::Box<bridge::Request> request;
  std::vector<Task> tasks;
};

std::exception_ptr required(std::exception_ptr exception) {
  if (!exception) {
    refuse_argument("the exception_ptr is null");
  }
  return exception;
}

} // namespace

Refusal::~Refusal() = default;
Controller::~Controller() = default;
DataProvider::~DataProvider() = default;
ArtifactStore::~ArtifactStore() = default;
PredictionCache::~PredictionCache() = default;

std::vector<Task> Access::tasks(rust::Slice<const bridge::Task> tasks) {
  std::vector<Task> all;
  all.reserve(tasks.size());
  for (const bridge::Task &lent : tasks) {
    const bridge::TaskParts parts = lent.parts();
    Task &task = all.emplace_back(Task(&lent));
    task.action = static_cast<Action>(parts.action);
    task.lineage = {parts.lineage.task_id, parts.lineage.node_id, parts.lineage.fold_id, parts.lineage.seed};
    task.phase = text_of(parts.phase);
    task.controller_id = text_of(parts.controller_id);
    task.operator_name = text_of(parts.operator_name);
    task.classes = parts.classes;
    task.columns = parts.columns;
    task.state = parts.state;
    task.backend = text_of(parts.backend);
    task.payload = span(parts.payload);
    task.train = rows_of(lent, parts.train, true);
    task.input = rows_of(lent, parts.input, false);
    task.units = span(parts.units);
  }
  return all;
}

std::optional<double> Task::number(std::string_view name) const {
  const double number = task_at(native_).number(str(name));
  return std::isnan(number) ? std::nullopt : std::optional(number);
}

std::optional<std::string_view> Task::text(std::string_view name) const {
  bool found = false;
  const rust::Str text = task_at(native_).text(str(name), found);
  return found ? std::optional(text_of(text)) : std::nullopt;
}

Json Task::header() const {
  return json(guard([&] { return task_at(native_).header(); }));
}

Answer Answer::handle(std::uint64_t handle) && {
  handle_ = handle;
  return std::move(*this);
}

Answer Answer::values(std::size_t rows, std::size_t columns, std::vector<double> cells) && {
  height_ = rows;
  width_ = columns;
  cells_ = std::move(cells);
  return std::move(*this);
}

Answer Answer::arrow(ArrowData values) && {
  if (!values.array.is_open() || !values.schema.is_open()) {
    refuse_closed("ArrowData");
  }
  arrow_ = std::move(values);
  return std::move(*this);
}

Answer Answer::rows(std::vector<std::uint64_t> rows) && {
  rows_ = std::move(rows);
  return std::move(*this);
}

// Text is checked here, while the host can still be told, so that sending an answer cannot fail.
Answer Answer::payload(std::string backend, Bytes bytes) && {
  str(backend);
  backend_ = std::move(backend);
  payload_ = std::move(bytes);
  return std::move(*this);
}

Answer Answer::location(std::string backend, std::string uri, std::string sha256, std::uint64_t size_bytes) && {
  strs({backend, uri, sha256});
  backend_ = std::move(backend);
  uri_ = std::move(uri);
  sha256_ = std::move(sha256);
  size_bytes_ = size_bytes;
  return std::move(*this);
}

Answer Answer::error(std::exception_ptr exception) && {
  if (handle_ != 0) {
    refuse_argument("an answer with an error cannot hold a handle");
  }
  error_ = required(std::move(exception));
  return std::move(*this);
}

void Access::send(Answer &answer, bridge::Answers &answers) {
  if (answer.error_) {
    answers.add_thrown(std::make_unique<bridge::Thrown>(answer.error_));
    return;
  }
  const auto or_empty = [](const auto &items) { return items ? slice(*items) : decltype(slice(*items))(); };
  const Lineage &lineage = answer.lineage_;
  const bridge::AnswerParts parts{{lineage.task_id, lineage.node_id, lineage.fold_id, lineage.seed},
                                  answer.handle_,
                                  answer.cells_.has_value(),
                                  {answer.height_, answer.width_, or_empty(answer.cells_)},
                                  answer.rows_.has_value(),
                                  or_empty(answer.rows_),
                                  answer.payload_.has_value(),
                                  or_empty(answer.payload_),
                                  answer.uri_.has_value(),
                                  str(answer.backend_),
                                  answer.uri_ ? str(*answer.uri_) : rust::Str(),
                                  str(answer.sha256_),
                                  answer.size_bytes_};
  answers.add(parts, answer.arrow_.array.get(), answer.arrow_.schema.get());
}

std::vector<Answer> Controller::invoke_batch(Span<const Task> tasks) {
  std::vector<Answer> answers;
  answers.reserve(tasks.size());
  for (const Task &task : tasks) {
    try {
      answers.push_back(invoke(task));
    } catch (...) {
      answers.push_back(task.answer().error(std::current_exception()));
    }
  }
  return answers;
}

Runtime::Runtime() : Handle(native(bridge::built_in_runtime())) {}
Runtime::Runtime(const Hosts &hosts, const Json &options) : Handle(native(runtime_of(hosts, options))) {}

Table Table::from_provider(std::shared_ptr<DataProvider> provider, const Json &description) {
  auto lent = host(&bridge::Host::provider, std::move(provider));
  return make<Table>([&] { return bridge::table_from_provider(std::move(lent), document(description)); });
}

Request detail::request_of(rust::Box<bridge::Request> request) {
  auto tasks = Access::tasks(request->tasks());
  return Request(Native(std::make_shared<OpenRequest>(OpenRequest{std::move(request), std::move(tasks)})));
}

Span<const Task> Request::tasks() const & { return Access::open<OpenRequest>(*this, "Request")->tasks; }

void Request::serve() {
  guard([&] { Access::take<OpenRequest>(*this, "Request")->request->serve(); });
}

void Request::complete(std::vector<Answer> answers) {
  const auto open = Access::take<OpenRequest>(*this, "Request");
  auto sent = bridge::new_answers();
  for (Answer &answer : answers) {
    Access::send(answer, *sent);
  }
  guard([&] { open->request->complete(*sent); });
}

void Request::fail(std::exception_ptr exception) {
  auto thrown = std::make_unique<bridge::Thrown>(required(std::move(exception)));
  guard([&] { Access::take<OpenRequest>(*this, "Request")->request->fail(std::move(thrown)); });
}

} // namespace v0
} // namespace outfold
