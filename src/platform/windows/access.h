// Who owns a file, and who may use it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "platform/windows/win32.h"

namespace skiff::platform {

/// Those parts of its security descriptor. Empty, with the cause in GetLastError(), on failure.
std::vector<std::byte> security_of(const std::string& path, SECURITY_INFORMATION parts);

}  // namespace skiff::platform
