// Errors and handles of Skiff's C interface, for the other headers here. Not for applications.
#pragma once

#include <skiff/c_api.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

namespace paddle {
namespace lite_api {
namespace bridge {

[[noreturn]] inline void fail(const std::string& message) {
#ifdef __cpp_exceptions
  throw std::runtime_error(message);
#else
  std::fprintf(stderr, "skiff: %s\n", message.c_str());
  std::abort();  // as Paddle-Lite does: its interface has no other way to fail
#endif
}

inline void check(skiff_status status) {
  if (status != SKIFF_OK) fail(skiff_last_error());
}

/// Calls a function that takes the place for its new handle last.
template <class Handle, class Create, class... Arguments>
std::shared_ptr<Handle> make(void (*destroy)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return std::shared_ptr<Handle>(handle, destroy);
}

/// The hardware behind the first OpenCL device; empty if there is none.
inline std::string opencl_hardware() {
  std::string hardware;
  const auto visit = [](void* found, const char* name, const char* description, int available) {
    if (available != 0 && std::string(name) == "opencl:0") {
      *static_cast<std::string*>(found) = description;
    }
  };
  check(skiff_list_devices(visit, &hardware));
  return hardware;
}

}  // namespace bridge
}  // namespace lite_api
}  // namespace paddle
