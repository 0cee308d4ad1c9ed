// Options and limits, set by name.
#include <climits>
#include <cmath>
#include <cstring>

#include "c_api/handles.h"

namespace skiff::c_api {
namespace {

template <class T>
struct Field {
  const char* name;
  T* value;
};

/// Null if no field has the name.
template <class T>
T* field_named(const char* name, std::initializer_list<Field<T>> fields) {
  given(name, "name");
  for (const Field<T>& field : fields) {
    if (std::strcmp(field.name, name) == 0) return field.value;
  }
  return nullptr;
}

int whole_number(const char* name, double value, int most) {
  const bool fits = value >= 0 && value <= most && value == std::floor(value);
  require(fits, "the option '{}' takes a whole number from 0 to {}", name, most);
  return static_cast<int>(value);
}

void set_text(Options& options, const char* name, const char* value) {
  auto* text = field_named<std::string>(name, {{"device", &options.device},
                                               {"precision", &options.precision},
                                               {"max_isa", &options.max_isa},
                                               {"cache_dir", &options.cache_dir},
                                               {"precision_plan", &options.precision_plan},
                                               {"opencl_storage", &options.opencl.storage},
                                               {"fpga_configuration", &options.fpga.configuration},
                                               {"fpga_memory", &options.fpga.memory}});
  if (text == nullptr) reject("there is no option '{}' that takes text", name);
  *text = value;
}

void set_number(Options& options, const char* name, double value) {
  OpenClOptions& opencl = options.opencl;
  if (auto* flag = field_named<bool>(name, {{"strict", &options.strict},
                                            {"opencl_portable", &opencl.portable},
                                            {"opencl_smooth_ui", &opencl.smooth_ui}})) {
    *flag = whole_number(name, value, 1) == 1;
  } else if (auto* size = field_named<int64_t>(
                 name, {{"opencl_max_image_size", &opencl.max_image_size},
                        {"opencl_max_work_group_size", &opencl.max_work_group_size}})) {
    *size = whole_number(name, value, INT_MAX);
  } else if (std::strcmp(name, "threads") == 0) {
    options.threads = whole_number(name, value, INT_MAX);
  } else if (std::strcmp(name, "tune_seconds") == 0) {
    options.tune_seconds = value;
  } else {
    reject("there is no option '{}' that takes a number", name);
  }
}

void set_pointer(Options& options, const char* name, void* value) {
  auto* pointer = field_named<void*>(name, {{"opencl_queue", &options.opencl.queue}});
  if (pointer == nullptr) reject("there is no option '{}' that takes a pointer", name);
  *pointer = value;
}

void set_limit(Limits& limits, const char* name, int64_t value) {
  auto* limit = field_named<int64_t>(name, {{"nesting", &limits.nesting},
                                            {"rank", &limits.rank},
                                            {"nodes", &limits.nodes},
                                            {"tensor_bytes", &limits.tensor_bytes},
                                            {"folded_bytes", &limits.folded_bytes},
                                            {"loop_trips", &limits.loop_trips}});
  if (limit == nullptr) reject("there is no limit '{}'", name);
  *limit = value;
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
