// Views, documents, errors and ownership.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace outfold {
inline namespace v0 {

// The release of the library, such as "0.1.0".
std::string version();
std::uint32_t abi_version();
// The number of handles in this process that are not yet released, those of the C ABI included.
std::size_t live_handles();

using Bytes = std::vector<std::uint8_t>;

// Borrowed contiguous elements. An array, a std::vector, a std::array or a std::span converts to it.
template <class T> class Span {
public:
  using value_type = std::remove_cv_t<T>;
  using iterator = T *;
  using const_iterator = const T *;

  constexpr Span() noexcept = default;
  constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}

  template <class Range, class Element = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>,
            class = std::enable_if_t<std::is_convertible_v<Element (*)[], T (*)[]>>>
  constexpr Span(Range &&range) noexcept : data_(std::data(range)), size_(std::size(range)) {}

  constexpr T *data() const noexcept { return data_; }
  constexpr std::size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  constexpr T *begin() const noexcept { return data_; }
  constexpr T *end() const noexcept { return data_ + size_; }
  constexpr T &operator[](std::size_t at) const noexcept { return data_[at]; }

private:
  T *data_ = nullptr;
  std::size_t size_ = 0;
};

// A JSON document, kept as text. It is checked where it is used.
//
// A string converts as JSON text, such as a JSON library writes. Json::quote makes a document of plain text.
class Json {
public:
  Json() = default;
  Json(std::string text) : text_(std::move(text)) {}
  Json(const char *text) : text_(text == nullptr ? "null" : text) {}

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>> Json(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      text_ = number ? "true" : "false";
    } else if constexpr (std::is_integral_v<Number>) {
      text_ = std::to_string(number);
    } else {
      text_ = decimal(static_cast<double>(number));
    }
  }

  static Json quote(std::string_view text);
  static Json quote_each(const std::vector<std::string> &texts);
  static Json array(const std::vector<Json> &items);
  static Json object(const std::vector<std::pair<std::string, Json>> &members);
  // This object, or an empty one in place of null, with one member set.
  [[nodiscard]] Json with(std::string_view key, const Json &value) const;

  const std::string &text() const noexcept { return text_; }
  bool is_null() const noexcept;

  // Each of these parses the text, and throws `invalid_json` for another type. Null has no members and no items.

  // Null if there is no such member.
  Json operator[](std::string_view key) const;
  std::vector<std::pair<std::string, Json>> members() const;
  std::vector<Json> items() const;
  std::vector<std::string> as_strings() const;
  std::string as_string() const;
  double as_number() const;
  std::int64_t as_integer() const;
  bool as_bool() const;

private:
  // NaN is null, and an infinity is refused.
  static std::string decimal(double number);

  std::string text_ = "null";
};

// Who is at fault.
enum class Status {
  // The calling program: a wrong length or a closed object, for example.
  invalid_argument,
  // The data, pipeline, document or model file.
  refused,
  // Neither: a full disk or a cancelled run, for example.
  failed,
  // outfold itself.
  panic,
};

// What went wrong, where, and what to do about it.
struct Descriptor {
  std::string category;
  std::string code;
  std::string severity;
  std::string message;
  std::string remediation_hint;
  Json context;
};

// Every failure of the library. what() is the message, then the hint.
class Error : public std::runtime_error {
public:
  Error(Status status, Descriptor descriptor);
  // There is no move, which would leave an error without its descriptor.
  Error(const Error &) = default;
  Error &operator=(const Error &) = default;
  ~Error() override;

  Status status() const noexcept { return status_; }
  const std::string &code() const noexcept { return descriptor_->code; }
  const Descriptor &descriptor() const noexcept { return *descriptor_; }

private:
  Status status_;
  std::shared_ptr<const Descriptor> descriptor_;
};

namespace detail {
struct Access;

// Selects the constructor by which the library wraps an object of its own.
struct Native {
  explicit Native(std::shared_ptr<void> object) noexcept : object(std::move(object)) {}
  std::shared_ptr<void> object;
};
} // namespace detail

// The base of every class that owns something in the library. It moves, and never copies.
//
// After a move or close(), each call throws an Error with the code `closed`. Threads may share an object and call its
// const methods and close() at once: calls under way finish first. A move or the destructor needs it alone.
class Handle {
public:
  explicit Handle(detail::Native native) noexcept : object_(std::move(native.object)) {}
  Handle(const Handle &) = delete;
  Handle &operator=(const Handle &) = delete;

  // Closing twice is harmless.
  void close() noexcept;
  bool is_open() const noexcept;

protected:
  Handle() noexcept = default;
  Handle(Handle &&) noexcept = default;
  Handle &operator=(Handle &&) noexcept = default;
  ~Handle() = default;

private:
  friend detail::Access;
  std::shared_ptr<void> object_;
};

} // namespace v0
} // namespace outfold
