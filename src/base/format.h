// Text from a pattern and its arguments, in std::format's syntax.
//
//   format("{} has {:.1f} ms in {:<8}", shape, 1.25, name)
//
// A formatting library's back end is a fifth of a trimmed Skiff, so this has only what Skiff uses:
// {[position][:[[fill]< or >][+][#][0][width][.precision][one of d x X f e g]]}. No locale applies.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace skiff {

/// One argument, without its type.
struct Printable {
  enum class Kind : uint8_t { kSigned, kUnsigned, kFloat, kDouble, kChar, kText, kOwn };

  Printable(int64_t value) : kind(Kind::kSigned), bits(static_cast<uint64_t>(value)) {}
  Printable(uint64_t value) : kind(Kind::kUnsigned), bits(value) {}
  Printable(float value) : kind(Kind::kFloat), real(value) {}
  Printable(double value) : kind(Kind::kDouble), real(value) {}
  Printable(char value) : kind(Kind::kChar), bits(static_cast<unsigned char>(value)) {}
  Printable(std::string_view text) : kind(Kind::kText), bits(text.size()), object(text.data()) {}
  Printable(const char* text) : Printable(std::string_view(text)) {}
  Printable(const std::string* text) : Printable(std::string_view(*text)) {}
  /// Skiff's own types print through their to_string.
  template <class T>
  Printable(const T* value) : kind(Kind::kOwn), describe(text_of<T>), object(value) {}

  template <class T>
  static std::string text_of(const void* value) {
    return std::string(to_string(*static_cast<const T*>(value)));
  }

  Kind kind;
  union {
    uint64_t bits;
    double real;
    std::string (*describe)(const void*);
  };
  const void* object = nullptr;
};

/// The argument as one of a few types that fit in registers. Calls then share their templates, and
/// the caller's numbers need no address.
template <class T>
[[gnu::always_inline]] inline auto simplified(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? +"true" : +"false";
  } else if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, char>) {
    return value;
  } else if constexpr (std::is_unsigned_v<T>) {
    return uint64_t{value};
  } else if constexpr (std::is_convertible_v<T, int64_t>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::is_convertible_v<const T&, const char*>) {
    return static_cast<const char*>(value);
  } else if constexpr (std::is_pointer_v<T>) {
    return uint64_t{reinterpret_cast<uintptr_t>(value)};
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return value;
  } else {
    return &value;
  }
}

std::string format_erased(const char* pattern, std::initializer_list<Printable> arguments);

template <class... Simple>
[[gnu::noinline]] std::string format_simplified(const char* pattern, Simple... arguments) {
  return format_erased(pattern, {Printable(arguments)...});
}

/// Call it as skiff::format where std::format could be found by argument lookup.
template <class... Args>
[[gnu::always_inline]] inline std::string format(const char* pattern, const Args&... arguments) {
  return format_simplified(pattern, simplified(arguments)...);
}

}  // namespace skiff
