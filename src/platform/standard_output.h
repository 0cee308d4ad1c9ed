// The standard streams, for a program. A library leaves them alone.
#pragma once

#include <cstdio>

namespace skiff::platform {

/// From now on they pass every byte unchanged, and a console shows those as UTF-8.
void use_utf8_streams();

/// For a protocol, in a process whose libraries print at will. Returns the only stream that still
/// leads to the standard output: whatever else is printed goes to the standard error from now on.
/// Throws Error if the system refuses.
std::FILE* claim_standard_output();

}  // namespace skiff::platform
