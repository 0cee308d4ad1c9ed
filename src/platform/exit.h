// Getting a word in before the process ends.
#pragma once

namespace skiff::platform {

/// Has exit() call `action` before it destroys the static objects that exist by now. If this is the
/// main thread and exits, that is also before all that are made later, as a driver's are. Every
/// call must give the same action, which may run more than once.
void call_before_exit(void (*action)());

}  // namespace skiff::platform
