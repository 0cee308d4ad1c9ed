// Tells the pictures that --draw and --mask wrote from the user's own, so that a command can run
// again and still replace nothing else. The seal is a checksum of the rest of the file, in a place
// that viewers pass over. So a drawing that has been edited counts as the user's.
#pragma once

#include <string>
#include <string_view>

namespace skiff::cli {

/// `file` is a PNG, JPEG or BMP file from vision::encode_picture.
std::string sealed(std::string_view file);

/// Whether the file at `path` is as `sealed` gave it.
bool is_drawing(const std::string& path);

}  // namespace skiff::cli
