#include "translate.hpp"

namespace bridge {

using namespace outfold::detail;

namespace {

// A plain pointer has no destructor, so it still works while its thread ends.
thread_local Thrown *last_thrown = nullptr;

outfold::Json json_of(rust::Str text) { return std::string(text); }

} // namespace

Thrown::Thrown(std::exception_ptr exception) : exception_(std::move(exception)) {
  try {
    rethrow();
  } catch (const outfold::Refusal &refusal) {
    message_ = refusal.what();
    refusal_ = true;
  } catch (const std::exception &other) {
    message_ = other.what();
  } catch (...) {
    message_ = "the host threw something that is no std::exception";
  }
}

rust::String Thrown::message() const noexcept { return rust::String::lossy(message_); }

void keep_thrown() noexcept { last_thrown = std::make_unique<Thrown>(std::current_exception()).release(); }
std::unique_ptr<Thrown> take_thrown() noexcept { return std::unique_ptr<Thrown>(std::exchange(last_thrown, nullptr)); }

void Host::invoke(rust::Slice<const Task> tasks, Answers &answers) const {
  const auto lent = Access::tasks(tasks);
  std::vector<outfold::Answer> given = controller->invoke_batch(lent);
  if (given.size() != lent.size()) {
    for (const outfold::Answer &answer : given) {
      if (Access::handle(answer) != 0) {
        controller->release(Access::handle(answer));
      }
    }
    refuse_argument("a controller gave " + std::to_string(given.size()) + " answers to " + std::to_string(lent.size()) +
                    " tasks");
  }
  for (outfold::Answer &answer : given) {
    Access::send(answer, answers);
  }
}

std::uint64_t Host::materialize(rust::Str request) const { return provider->materialize(json_of(request)); }

std::uint64_t Host::make_view(std::uint64_t data, rust::Str selector) const {
  return provider->make_view(data, json_of(selector));
}

rust::Box<Frame> Host::identity(std::uint64_t view) const { return open(provider->identity(view))->share(); }

rust::Box<Frame> Host::targets(std::uint64_t view, rust::Slice<const rust::String> ids) const {
  return open(provider->targets(view, strings(ids)))->share();
}

rust::Box<Frame> Host::features(std::uint64_t view, rust::Str selector) const {
  return open(provider->features(view, json_of(selector)))->share();
}

std::uint64_t Host::find_artifact(rust::Str artifact, rust::Vec<std::uint8_t> &payload) const {
  const outfold::ArtifactStore::Found found = artifacts->materialize(json_of(artifact));
  if (found.handle != 0 && !found.payload.empty()) {
    artifacts->release(found.handle);
    refuse_argument("an artifact store gave both a payload and a handle");
  }
  payload = copy_bytes(slice(found.payload));
  return found.handle;
}

void Host::store(rust::Str record, rust::Slice<const std::uint8_t> payload) const {
  cache->store(json_of(record), span(payload));
}

bool Host::load(rust::Str record, rust::Vec<std::uint8_t> &payload) const {
  const auto found = cache->load(json_of(record));
  if (found) {
    payload = copy_bytes(slice(*found));
  }
  return found.has_value();
}

void Host::release(std::uint64_t handle) const noexcept {
  if (controller) {
    controller->release(handle);
  } else if (provider) {
    provider->release(handle);
  } else {
    artifacts->release(handle);
  }
}

} // namespace bridge
