// The C++ that the bridge calls.
#pragma once

#include "outfold/hosts.hpp"
#include "rust/cxx.h"

namespace bridge {

struct Answers;
struct Frame;
struct Task;

// An exception on its way through the library.
class Thrown {
public:
  explicit Thrown(std::exception_ptr exception);

  rust::String message() const noexcept;
  bool is_refusal() const noexcept { return refusal_; }
  std::unique_ptr<Thrown> copy() const noexcept { return std::make_unique<Thrown>(*this); }
  [[noreturn]] void rethrow() const { std::rethrow_exception(exception_); }

private:
  std::exception_ptr exception_;
  std::string message_;
  bool refusal_ = false;
};

// Keeps the exception that is being handled, for take_thrown on this thread.
void keep_thrown() noexcept;
std::unique_ptr<Thrown> take_thrown() noexcept;

// One of a host's objects. The bridge calls only the methods of the one that is set.
struct Host {
  std::shared_ptr<outfold::Controller> controller;
  std::shared_ptr<outfold::DataProvider> provider;
  std::shared_ptr<outfold::ArtifactStore> artifacts;
  std::shared_ptr<outfold::PredictionCache> cache;

  void invoke(rust::Slice<const Task> tasks, Answers &answers) const;
  std::uint64_t materialize(rust::Str request) const;
  std::uint64_t make_view(std::uint64_t data, rust::Str selector) const;
  rust::Box<Frame> identity(std::uint64_t view) const;
  rust::Box<Frame> targets(std::uint64_t view, rust::Slice<const rust::String> ids) const;
  rust::Box<Frame> features(std::uint64_t view, rust::Str selector) const;
  std::uint64_t find_artifact(rust::Str artifact, rust::Vec<std::uint8_t> &payload) const;
  void store(rust::Str record, rust::Slice<const std::uint8_t> payload) const;
  bool load(rust::Str record, rust::Vec<std::uint8_t> &payload) const;
  void release(std::uint64_t handle) const noexcept;
};

} // namespace bridge

namespace rust::behavior {

// cxx wraps each call of a Host in this. Its own version would keep only the message, and only of a std::exception.
template <class Try, class Fail> void trycatch(Try &&call, Fail &&fail) noexcept {
  try {
    call();
  } catch (...) {
    bridge::keep_thrown();
    fail("a host threw");
  }
}

} // namespace rust::behavior
