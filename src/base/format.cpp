#include "base/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace skiff {
namespace {

/// What stands between a pair of braces.
struct Placeholder {
  int position = -1;
  char fill = ' ';
  char align = 0;
  bool plus = false;
  bool prefix = false;
  bool zeros = false;
  int width = 0;
  int precision = -1;
  char type = 0;
};

/// Patterns are Skiff's own, so a bad one is a bug.
void check_pattern(bool is_right) {
  if (!is_right) throw std::logic_error("a text's pattern does not suit its arguments");
}

bool skip(const char*& at, char wanted) {
  if (*at != wanted) return false;
  ++at;
  return true;
}

int read_digits(const char*& at, int otherwise) {
  if (*at < '0' || *at > '9') return otherwise;
  int value = 0;
  while (*at >= '0' && *at <= '9') value = 10 * value + (*at++ - '0');
  return value;
}

/// From after the opening brace to after the closing one.
Placeholder read_placeholder(const char*& at) {
  const auto aligns = [](char c) { return c == '<' || c == '>'; };
  Placeholder holder{.position = read_digits(at, -1)};
  if (skip(at, ':')) {
    if (*at != 0 && *at != '}' && aligns(at[1])) holder.fill = *at++;
    if (aligns(*at)) holder.align = *at++;
    holder.plus = skip(at, '+');
    holder.prefix = skip(at, '#');
    holder.zeros = skip(at, '0');
    holder.width = read_digits(at, 0);
    if (skip(at, '.')) holder.precision = read_digits(at, 0);
    if (*at != 0 && std::string_view("dxXfeg").find(*at) != std::string_view::npos) {
      holder.type = *at++;
    }
  }
  check_pattern(skip(at, '}'));
  return holder;
}

std::string integer_digits(uint64_t value, char type) {
  std::array<char, 20> text{};
  char* first = text.end();
  const bool is_hexadecimal = type == 'x' || type == 'X';
  const char* digits = type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
  do {
    *--first = digits[is_hexadecimal ? value % 16 : value % 10];
    value = is_hexadecimal ? value / 16 : value / 10;
  } while (value != 0);
  return {first, static_cast<size_t>(text.end() - first)};
}

std::string real_digits(double value, bool is_single, const Placeholder& holder) {
  using enum std::chars_format;
  std::array<char, 400> text{};  // the largest double has 309 digits
  std::to_chars_result result{};
  if (holder.type != 0 || holder.precision >= 0) {
    const std::chars_format style = holder.type == 'f'   ? fixed
                                    : holder.type == 'e' ? scientific
                                                         : general;
    result = std::to_chars(text.begin(), text.end(), value, style,
                           holder.precision >= 0 ? holder.precision : 6);
  } else {  // the fewest digits that tell it from its neighbours
    const std::chars_format style =
        value == 0 || (value >= 1e-4 && value < 1e16) ? fixed : scientific;
    result = is_single ? std::to_chars(text.begin(), text.end(), static_cast<float>(value), style)
                       : std::to_chars(text.begin(), text.end(), value, style);
  }
  check_pattern(result.ec == std::errc());
  return {text.data(), static_cast<size_t>(result.ptr - text.data())};
}

std::string number_text(const Printable& number, const Placeholder& holder) {
  using Kind = Printable::Kind;
  const bool is_real = number.kind == Kind::kFloat || number.kind == Kind::kDouble;
  const bool negative = is_real ? std::signbit(number.real)
                                : number.kind == Kind::kSigned && (number.bits >> 63) != 0;
  std::string digits = is_real
                           ? real_digits(std::abs(number.real), number.kind == Kind::kFloat, holder)
                           : integer_digits(negative ? -number.bits : number.bits, holder.type);
  if (!negative && !holder.plus && !holder.prefix && !holder.zeros) return digits;
  std::string text = negative ? "-" : holder.plus ? "+" : "";
  if (holder.prefix) text += "0x";
  const auto length = static_cast<int>(text.size() + digits.size());
  if (holder.zeros) text.append(std::max(holder.width - length, 0), '0');
  return text += digits;
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

void append_argument(std::string& out, const Printable& argument, const Placeholder& holder) {
  using Kind = Printable::Kind;
  const bool is_number = argument.kind < Kind::kChar;
  std::string text;
  if (is_number) {
    text = number_text(argument, holder);
  } else if (argument.kind == Kind::kChar) {
    text += static_cast<char>(argument.bits);
  } else if (argument.kind == Kind::kText) {
    text.append(static_cast<const char*>(argument.object), argument.bits);
  } else {
    text = argument.describe(argument.object);
  }
  if (holder.width == 0 && holder.precision < 0) {
    out += text;
    return;
  }
  // Widths and precisions count UTF-8 characters.
  const int most = is_number ? -1 : holder.precision;
  int characters = 0;
  size_t bytes = 0;
  for (; bytes < text.size() && !(characters == most && starts_character(text[bytes])); ++bytes) {
    characters += starts_character(text[bytes]) ? 1 : 0;
  }
  const int padding = std::max(holder.width - characters, 0);
  const bool to_right = holder.align == 0 ? is_number : holder.align == '>';
  out.append(to_right ? padding : 0, holder.fill);
  out.append(text.data(), bytes);
  out.append(to_right ? 0 : padding, holder.fill);
}

}  // namespace

std::string format_erased(const char* pattern, std::initializer_list<Printable> arguments) {
  std::string text;
  size_t next = 0;
  for (const char* at = pattern; *at != 0;) {
    const char c = *at++;
    if (c == '}') check_pattern(skip(at, '}'));
    if (c != '{' || skip(at, '{')) {
      text += c;
      continue;
    }
    const Placeholder holder = read_placeholder(at);
    const size_t position = holder.position >= 0 ? holder.position : next++;
    check_pattern(position < arguments.size());
    append_argument(text, arguments.begin()[position], holder);
  }
  return text;
}

}  // namespace skiff
