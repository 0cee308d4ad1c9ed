// SHA-256, as in FIPS 180-4, for models that were put in place where there is no Python.
#pragma once

#include <string>

#include "base/file.h"

namespace skiff::hub {

/// In lower case.
std::string sha256_hex(Bytes message);

}  // namespace skiff::hub
