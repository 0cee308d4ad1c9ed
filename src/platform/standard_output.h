// Keeping the standard output for a protocol, in a process whose libraries print at will.
#pragma once

#include <cstdio>

namespace skiff::platform {

/// Returns the only stream that still leads there: whatever else is printed goes to the standard
/// error from now on. Throws Error if the system refuses.
std::FILE* claim_standard_output();

}  // namespace skiff::platform
