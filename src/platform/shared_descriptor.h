// File descriptors that pass to a driver, which then owns them.
#pragma once

namespace skiff::platform {

/// Another descriptor of the same file, which a program that is executed does not get; -1 if there
/// can be none.
int duplicate_descriptor(int descriptor);
void close_descriptor(int descriptor);

}  // namespace skiff::platform
