// The C calls that need no handle: the version, the latest error and the devices.
#include "c_api/handles.h"
#include "platform/threads.h"

using namespace skiff;
using namespace skiff::c_api;

const char* skiff_version() { return version(); }

const char* skiff_last_error() { return platform::thread_text().c_str(); }

void skiff_set_last_error(const char* message) {
  try {
    platform::thread_text() = message != nullptr ? message : "";
  } catch (const std::bad_alloc&) {
    platform::thread_text() = "out of memory";  // short enough to need none
  }
}

skiff_status skiff_list_devices(skiff_device_visitor* visit, void* context) {
  return attempt([&] {
    given(visit, "visit");
    for (const DeviceInfo& device : devices()) {
      visit(context, device.name.c_str(), device.description.c_str(), device.available ? 1 : 0);
    }
  });
}
