// Opens the models and files that a command line names, by a path or an hf:// address.
#pragma once

#include <string>
#include <string_view>

#include "skiff/model.h"

namespace skiff::cli {

Model open_model(const std::string& source);

/// The path of the file that an address names. Anything else comes back as it is.
std::string local_file(const std::string& source);

/// The path of PP-OCRv6's "det" or "rec" model, "small" or "tiny", with its inference.yml beside
/// it. The first call downloads it.
std::string default_ocr_model(std::string_view role, std::string_view size);

}  // namespace skiff::cli
