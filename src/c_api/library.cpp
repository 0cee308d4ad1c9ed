// The C calls that need no handle: the version, the latest error and the devices.
#include "c_api/handles.h"
#include "platform/threads.h"

namespace skiff::c_api {
namespace {

std::string& last_error() { return platform::thread_text(); }

skiff_status note(skiff_status status, const char* message) noexcept {
  try {
    last_error() = message;
  } catch (const std::bad_alloc&) {
    last_error() = "out of memory";  // short enough to need none
  }
  return status;
}

}  // namespace

void reject(const char* pattern, const char* name) {
  throw InvalidArgument(skiff::format(pattern, name));
}

skiff_status note_failure() noexcept {
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return note(SKIFF_INVALID_ARGUMENT, error.what());
  } catch (const Unsupported& error) {
    return note(SKIFF_UNSUPPORTED, error.what());
  } catch (const std::bad_alloc&) {
    return note(SKIFF_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return note(SKIFF_ERROR, error.what());
  } catch (...) {
    return note(SKIFF_ERROR, "a driver or a callback threw an unknown exception");
  }
}

}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

const char* skiff_version() { return version(); }

const char* skiff_last_error() { return last_error().c_str(); }

skiff_status skiff_list_devices(skiff_device_visitor* visit, void* context) {
  return attempt([&] {
    given(visit, "visit");
    for (const DeviceInfo& device : devices()) {
      visit(context, device.name.c_str(), device.description.c_str(), device.available ? 1 : 0);
    }
  });
}
