// Names the files that users mistake for a model, so that the error can say what to do.
#pragma once

#include <string_view>

#include "base/file.h"

namespace skiff {

/// Such as "is a zip archive: unpack it first". Empty if the content is none of those.
std::string_view explain_non_model(Bytes content);

}  // namespace skiff
