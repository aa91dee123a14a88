// Between the public types and those of the bridge.
#pragma once

#include <atomic>

#include "outfold-cpp/src/lib.rs.h"
#include "outfold.hpp"

namespace outfold {
inline namespace v0 {
namespace detail {

[[noreturn]] void refuse_argument(const std::string &message);
[[noreturn]] void refuse_closed(const char *name);
// Throws what a rust::Error stands for: an Error, or the exception of a host.
[[noreturn]] void throw_failure();

// Makes calls of the bridge that can fail.
template <class Call> auto guard(Call &&call) {
  try {
    return call();
  } catch (const rust::Error &) {
    throw_failure();
  }
}

// Refuses text that is not UTF-8.
rust::Str str(std::string_view text);
inline rust::Str document(const Json &json) { return str(json.text()); }
std::vector<rust::Str> strs(const std::vector<std::string> &texts);
inline Json json(const rust::String &text) { return std::string(text); }
inline std::string_view text_of(rust::Str text) { return {text.data(), text.size()}; }

template <class Texts> std::vector<std::string> strings(const Texts &texts) {
  std::vector<std::string> copies;
  copies.reserve(texts.size());
  for (const rust::String &text : texts) {
    copies.emplace_back(text.data(), text.size());
  }
  return copies;
}

template <class T> rust::Slice<T> slice(Span<T> span) {
  // Rust may assume all this of a slice.
  if (!span.empty() && (span.data() == nullptr || span.size() > PTRDIFF_MAX / sizeof(T) ||
                        reinterpret_cast<std::uintptr_t>(span.data()) % alignof(T) != 0)) {
    refuse_argument("a span of " + std::to_string(span.size()) + " elements is null, misaligned or too long");
  }
  return span.empty() ? rust::Slice<T>() : rust::Slice<T>(span.data(), span.size());
}

template <class T> rust::Slice<const T> slice(const std::vector<T> &items) { return slice(Span<const T>(items)); }

inline rust::Slice<const std::uint8_t> path_of(const std::string &path) {
  return {reinterpret_cast<const std::uint8_t *>(path.data()), path.size()};
}

template <class T> Span<const T> span(rust::Slice<const T> items) {
  return items.empty() ? Span<const T>() : Span<const T>(items.data(), items.size());
}

template <class T> std::vector<T> copy(const rust::Vec<T> &items) {
  return {items.data(), items.data() + items.size()};
}

template <class T> Native native(rust::Box<T> box) {
  return Native(std::shared_ptr<T>(box.into_raw(), [](T *object) { rust::Box<T>::from_raw(object); }));
}

// Wraps the object that a call of the bridge makes.
template <class Public, class Call> Public make(Call &&call) { return Public(native(guard(call))); }

// What the public classes keep from their users.
struct Access {
  // A call holds this until it returns, so that neither a callback nor another thread can close the object under it.
  template <class T> static std::shared_ptr<T> open(const Handle &handle, const char *name) {
    return cast<T>(std::atomic_load(&handle.object_), name);
  }

  // Closes the handle, and gives its object to one caller alone.
  template <class T> static std::shared_ptr<T> take(Handle &handle, const char *name) {
    return cast<T>(std::atomic_exchange(&handle.object_, std::shared_ptr<void>()), name);
  }

  // These borrow from their arguments. `columns` takes what a matrix that is given by column needs besides.
  static bridge::Matrix lend(const MatrixView &matrix, std::vector<bridge::MatrixColumn> &columns);
  static bridge::LentColumn lend(const Column &column, std::vector<rust::Str> &texts);
  static std::vector<bridge::Input> lend(const Inputs &inputs);

  static std::vector<Task> tasks(rust::Slice<const bridge::Task> tasks);
  static std::uint64_t handle(const Answer &answer) { return answer.handle_; }
  static void send(Answer &answer, bridge::Answers &answers);

private:
  template <class T> static std::shared_ptr<T> cast(const std::shared_ptr<void> &object, const char *name) {
    if (!object) {
      refuse_closed(name);
    }
    return std::static_pointer_cast<T>(object);
  }
};

inline auto open(const Frame &frame) { return Access::open<const bridge::Frame>(frame, "Frame"); }
inline auto open(const Table &table) { return Access::open<bridge::Table>(table, "Table"); }
inline auto open(const Runtime &runtime) { return Access::open<const bridge::Runtime>(runtime, "Runtime"); }
inline auto open(const Run &run) { return Access::open<const bridge::Run>(run, "Run"); }
inline auto open(const Model &model) { return Access::open<const bridge::Model>(model, "Model"); }
template <class T> auto open(const Tensor<T> &tensor) { return Access::open<const bridge::Tensor>(tensor, "Tensor"); }
inline auto open(const View &view) { return Access::open<const bridge::View>(view, "View"); }
inline auto open(const Data &data) { return Access::open<const bridge::Data>(data, "Data"); }
inline auto open(const Provider &provider) { return Access::open<const bridge::Provider>(provider, "Provider"); }
inline auto open(const Adapters &adapters) { return Access::open<const bridge::Adapters>(adapters, "Adapters"); }
inline auto open(const AdapterStore &store) { return Access::open<const bridge::AdapterStore>(store, "AdapterStore"); }

// Wraps a request with its tasks.
Request request_of(rust::Box<bridge::Request> request);

} // namespace detail
} // namespace v0
} // namespace outfold
