#include <charconv>
#include <cmath>

#include "translate.hpp"

namespace outfold {
inline namespace v0 {

namespace detail {

void refuse_argument(const std::string &message) {
  throw Error(Status::invalid_argument,
              {"validation", "invalid_argument", "error", message, "Correct the argument.", "{}"});
}

void refuse_closed(const char *name) {
  const std::string message = std::string("this ") + name + " was closed or moved from";
  throw Error(Status::invalid_argument, {"validation", "closed", "error", message, "Use an open object.", "{}"});
}

void throw_failure() {
  const bridge::Failure failure = bridge::take_failure();
  if (failure.cause) {
    failure.cause->rethrow();
  }
  throw Error(static_cast<Status>(failure.status),
              {std::string(failure.category), std::string(failure.code), std::string(failure.severity),
               std::string(failure.message), std::string(failure.remediation_hint), json(failure.context)});
}

rust::Str str(std::string_view text) {
  try {
    return text.empty() ? rust::Str() : rust::Str(text.data(), text.size());
  } catch (const std::invalid_argument &) {
    refuse_argument("the text that starts `" + std::string(rust::String::lossy(std::string(text.substr(0, 60)))) +
                    "` is not UTF-8");
  }
}

std::vector<rust::Str> strs(const std::vector<std::string> &texts) {
  std::vector<rust::Str> lent;
  lent.reserve(texts.size());
  for (const std::string &text : texts) {
    lent.push_back(str(text));
  }
  return lent;
}

} // namespace detail

using namespace detail;

std::string version() { return std::string(bridge::version()); }
std::uint32_t abi_version() { return bridge::abi_version(); }
std::size_t live_handles() { return bridge::live_handles(); }

Error::Error(Status status, Descriptor descriptor)
    : std::runtime_error(descriptor.message + "\n" + descriptor.remediation_hint), status_(status),
      descriptor_(std::make_shared<const Descriptor>(std::move(descriptor))) {}

Error::~Error() = default;

// The object goes after the exchange, so that no lock is held while a host's destructor runs.
void Handle::close() noexcept { std::atomic_exchange(&object_, std::shared_ptr<void>()).reset(); }
bool Handle::is_open() const noexcept { return std::atomic_load(&object_) != nullptr; }

std::string Json::decimal(double number) {
  if (std::isinf(number)) {
    refuse_argument("JSON has no infinite numbers");
  }
  if (std::isnan(number)) {
    return "null";
  }
  char digits[32];
  const std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  // A forest reads 1 as a count, and 1.0 as all.
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

Json Json::quote(std::string_view text) { return json(bridge::json_quote(str(text))); }

Json Json::quote_each(const std::vector<std::string> &texts) {
  std::vector<Json> items;
  items.reserve(texts.size());
  for (const std::string &text : texts) {
    items.push_back(quote(text));
  }
  return array(items);
}

Json Json::array(const std::vector<Json> &items) {
  std::string text = "[";
  for (const Json &item : items) {
    text.append(&item == items.data() ? "" : ",").append(item.text_);
  }
  return text + "]";
}

Json Json::object(const std::vector<std::pair<std::string, Json>> &members) {
  std::string text = "{";
  for (const auto &member : members) {
    text.append(&member == members.data() ? "" : ",").append(quote(member.first).text_).append(":");
    text.append(member.second.text_);
  }
  return text + "}";
}

Json Json::with(std::string_view key, const Json &value) const {
  return json(guard([&] { return bridge::json_with(document(*this), str(key), document(value)); }));
}

bool Json::is_null() const noexcept {
  const char *blank = " \t\r\n";
  const std::size_t first = text_.find_first_not_of(blank);
  return first != std::string::npos && text_.compare(first, text_.find_last_not_of(blank) + 1 - first, "null") == 0;
}

Json Json::operator[](std::string_view key) const {
  for (auto &member : members()) {
    if (member.first == key) {
      return std::move(member.second);
    }
  }
  return {};
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> members;
  for (const bridge::Member &member : guard([&] { return bridge::json_members(document(*this)); })) {
    members.emplace_back(std::string(member.key), json(member.value));
  }
  return members;
}

std::vector<Json> Json::items() const {
  const auto items = strings(guard([&] { return bridge::json_items(document(*this)); }));
  return {items.begin(), items.end()};
}

std::vector<std::string> Json::as_strings() const {
  std::vector<std::string> texts;
  for (const Json &item : items()) {
    texts.push_back(item.as_string());
  }
  return texts;
}

std::string Json::as_string() const {
  return std::string(guard([&] { return bridge::json_string(document(*this)); }));
}

double Json::as_number() const {
  return guard([&] { return bridge::json_number(document(*this)); });
}

std::int64_t Json::as_integer() const {
  return guard([&] { return bridge::json_integer(document(*this)); });
}

bool Json::as_bool() const {
  return guard([&] { return bridge::json_flag(document(*this)); });
}

} // namespace v0
} // namespace outfold
