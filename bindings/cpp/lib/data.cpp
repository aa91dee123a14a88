#include "translate.hpp"

namespace outfold {
inline namespace v0 {

using namespace detail;

namespace {

// Matrices with their names, lent for one call.
class Named {
public:
  Named() = default;
  explicit Named(const Adapters::Sources &sources) {
    for (const auto &[id, matrix] : sources) {
      add(id, matrix);
    }
  }

  void add(std::string_view name, const MatrixView &matrix) {
    matrices_.push_back({str(name), Access::lend(matrix, columns_.emplace_back())});
  }

  rust::Slice<const bridge::NamedMatrix> lent() const { return slice(matrices_); }

private:
  std::vector<std::vector<bridge::MatrixColumn>> columns_;
  std::vector<bridge::NamedMatrix> matrices_;
};

} // namespace

template <class T> Span<const std::size_t> Tensor<T>::shape() const & { return span(open(*this)->parts().shape); }

template <class T> Span<const T> Tensor<T>::values() const & {
  if constexpr (std::is_same_v<T, float>) {
    return span(open(*this)->parts().singles);
  } else {
    return span(open(*this)->parts().doubles);
  }
}

template <class T> Span<const std::uint8_t> Tensor<T>::presence_mask() const & {
  return span(open(*this)->parts().presence);
}

template <class T> Span<const std::uint8_t> Tensor<T>::validity_mask() const & {
  return span(open(*this)->parts().validity);
}

template <class T> Json Tensor<T>::labels() const {
  return json(guard([&] { return open(*this)->labels(); }));
}

template class Tensor<double>;
template class Tensor<float>;

Frame View::identity() const {
  return make<Frame>([&] { return open(*this)->identity(); });
}

Frame View::target(std::string_view id) const {
  return make<Frame>([&] { return open(*this)->target(str(id)); });
}

Frame View::targets(const std::vector<std::string> &ids) const {
  return make<Frame>([&] { return open(*this)->targets(slice(strs(ids))); });
}

Frame View::features(const Json &selector) const {
  return make<Frame>([&] { return open(*this)->features(document(selector)); });
}

template <class T> Tensor<T> View::collate(const Json &selector, const Json &policy) const {
  constexpr bool single = std::is_same_v<T, float>;
  return make<Tensor<T>>([&] { return open(*this)->collate(document(selector), document(policy), single); });
}

template Tensor<double> View::collate(const Json &, const Json &) const;
template Tensor<float> View::collate(const Json &, const Json &) const;

Json Data::bindings() const {
  return json(guard([&] { return open(*this)->bindings(); }));
}

View Data::view(const Json &selector) const {
  return make<View>([&] { return open(*this)->view(document(selector)); });
}

Buffer::Buffer(Json header, const Table &table) : header_(std::move(header)), table_(open(table)) {}

Provider::Provider(const Json &envelope, const std::vector<Json> &targets, const std::vector<Buffer> &buffers)
    : Handle(native(guard([&] {
        Named matrices;
        std::vector<bridge::TableBuffer> tables;
        for (const Buffer &buffer : buffers) {
          if (buffer.matrix_) {
            matrices.add(buffer.header_.text(), *buffer.matrix_);
          } else if (buffer.table_) {
            tables.push_back({document(buffer.header_), *static_cast<const bridge::Table *>(buffer.table_.get())});
          } else {
            refuse_closed("Buffer");
          }
        }
        return bridge::new_provider(document(envelope), document(Json::array(targets)), matrices.lent(), slice(tables));
      }))) {}

Json Provider::manifests() const {
  return json(guard([&] { return open(*this)->manifests(); }));
}

Data Provider::materialize(const Json &request) const {
  return make<Data>([&] { return open(*this)->materialize(document(request)); });
}

Adapters Adapters::fit(const Json &plan, const Sources &training) {
  return make<Adapters>([&] { return bridge::fit_adapters(document(plan), Named(training).lent()); });
}

Adapters Adapters::load(const Json &saved) {
  return make<Adapters>([&] { return bridge::load_adapters(document(saved)); });
}

Tensor<> Adapters::apply(const Sources &sources) const {
  return make<Tensor<>>([&] { return open(*this)->apply(Named(sources).lent()); });
}

Json Adapters::save() const {
  return json(guard([&] { return open(*this)->save(); }));
}

AdapterStore::AdapterStore() : Handle(native(guard(bridge::new_adapter_store))) {}

std::uint64_t AdapterStore::add(const Json &reference) const {
  return guard([&] { return open(*this)->add(document(reference)); });
}

std::uint64_t AdapterStore::materialize(std::string_view adapter_id, std::string_view params_fingerprint) const {
  return guard([&] { return open(*this)->materialize(str(adapter_id), str(params_fingerprint)); });
}

void AdapterStore::release(std::string_view adapter_id) const {
  guard([&] { open(*this)->release(str(adapter_id)); });
}

namespace data {

Plan plan(const Json &request) {
  const Json plan = json(guard([&] { return bridge::plan_data(document(request)); }));
  return {plan["envelope"], plan["request"], plan["adapters"]};
}

Frame fuse(const Json &fusion) {
  return make<Frame>([&] { return bridge::fuse(document(fusion)); });
}

template <class T> Tensor<T> collate(const Json &features, const Json &policy) {
  return make<Tensor<T>>(
      [&] { return bridge::collate(document(features), document(policy), std::is_same_v<T, float>); });
}

template Tensor<double> collate(const Json &, const Json &);
template Tensor<float> collate(const Json &, const Json &);

Tensor<> reduce(const Json &relations, const Json &reduction, const MatrixView &values) {
  std::vector<bridge::MatrixColumn> columns;
  const bridge::Matrix matrix = Access::lend(values, columns);
  return make<Tensor<>>([&] { return bridge::reduce(document(relations), document(reduction), matrix); });
}

} // namespace data

namespace steps {

std::vector<Json> select(const Json &policy, const Json &candidates) {
  return json(guard([&] { return bridge::select(document(policy), document(candidates)); })).items();
}

Tensor<> join_oof(const Json &request, const Frame &predictions, const Frame &folds) {
  return make<Tensor<>>([&] { return bridge::join_oof_by_folds(document(request), *open(predictions), *open(folds)); });
}

Tensor<> join_oof(const Json &request, const Frame &predictions) {
  return make<Tensor<>>([&] { return bridge::join_oof(document(request), *open(predictions)); });
}

Tensor<> prediction_tensor(const Json &predictions, const Json &bundle, Order order) {
  const bool by_column = order == Order::by_column;
  return make<Tensor<>>([&] { return bridge::prediction_tensor(document(predictions), document(bundle), by_column); });
}

Frame prediction_table(const Json &predictions, const Json &bundle) {
  return make<Frame>([&] { return bridge::prediction_table(document(predictions), document(bundle)); });
}

} // namespace steps

namespace contract {

std::vector<std::string> names() {
  std::vector<std::string> names;
  for (const Json &contract : json(guard(bridge::contracts)).items()) {
    names.push_back(contract["name"].as_string());
  }
  return names;
}

Json schema(std::string_view name) {
  return json(guard([&] { return bridge::schema(str(name)); }));
}

std::optional<std::string> validate(std::string_view name, const Json &checked, const Json &context) {
  const auto fingerprint = guard([&] { return bridge::validate(str(name), document(checked), document(context)); });
  return fingerprint.empty() ? std::nullopt : std::optional(std::string(fingerprint));
}

} // namespace contract

} // namespace v0
} // namespace outfold
