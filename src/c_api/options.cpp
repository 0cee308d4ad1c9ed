// Options and limits, set by name.
#include <algorithm>
#include <climits>
#include <cmath>

#include "base/limit_table.h"
#include "c_api/handles.h"
#include "runtime/option_table.h"

namespace skiff::c_api {
namespace {

/// Null unless there is an option of this name and type.
template <class T>
T* find_option(Options& options, const char* name) {
  const std::string_view wanted = given(name, "name");
  for (const OptionRow& row : option_table(options)) {
    if (T* const* field = std::get_if<T*>(&row.field); field != nullptr && row.name == wanted)
      return *field;
  }
  return nullptr;
}

int whole_number(const char* name, double value, int most) {
  const bool fits = value >= 0 && value <= most && value == std::floor(value);
  require(fits, "the option '{}' takes a whole number from 0 to {}", name, most);
  return static_cast<int>(value);
}

void set_text(Options& options, const char* name, const char* value) {
  auto* text = find_option<std::string>(options, name);
  if (text == nullptr) reject("there is no option '{}' that takes text", name);
  *text = value;
}

void set_number(Options& options, const char* name, double value) {
  if (auto* on = find_option<bool>(options, name)) {
    *on = whole_number(name, value, 1) == 1;
  } else if (auto* count = find_option<int>(options, name)) {
    *count = whole_number(name, value, INT_MAX);
  } else if (auto* size = find_option<int64_t>(options, name)) {
    *size = whole_number(name, value, INT_MAX);
  } else if (auto* real = find_option<double>(options, name)) {
    *real = value;
  } else {
    reject("there is no option '{}' that takes a number", name);
  }
}

void set_pointer(Options& options, const char* name, void* value) {
  auto* pointer = find_option<void*>(options, name);
  if (pointer == nullptr) reject("there is no option '{}' that takes a pointer", name);
  *pointer = value;
}

void set_limit(Limits& limits, const char* name, int64_t value) {
  const std::string_view wanted = given(name, "name");
  const auto* row = std::find_if(std::begin(kLimitTable), std::end(kLimitTable),
                                 [&](const LimitRow& limit) { return limit.name == wanted; });
  if (row == std::end(kLimitTable)) reject("there is no limit '{}'", name);
  limits.*row->field = value;
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_limits_create(skiff_limits** limits) {
  return create(limits, [] { return new skiff_limits; });
}

skiff_status skiff_limits_set(skiff_limits* limits, const char* name, int64_t value) {
  return attempt([&] { set_limit(*given(limits, "limits"), name, value); });
}

void skiff_limits_destroy(skiff_limits* limits) { delete limits; }

skiff_status skiff_options_create(skiff_options** options) {
  return create(options, [] { return new skiff_options; });
}

skiff_status skiff_options_set_text(skiff_options* options, const char* name, const char* value) {
  return attempt([&] { set_text(*given(options, "options"), name, given(value, "value")); });
}

skiff_status skiff_options_set_number(skiff_options* options, const char* name, double value) {
  return attempt([&] { set_number(*given(options, "options"), name, value); });
}

skiff_status skiff_options_set_pointer(skiff_options* options, const char* name, void* value) {
  return attempt([&] { set_pointer(*given(options, "options"), name, value); });
}

void skiff_options_destroy(skiff_options* options) { delete options; }
