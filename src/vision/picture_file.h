// The bytes that Image::write would write, for a caller that adds to them.
#pragma once

#include <string>

#include "skiff/vision/image.h"

namespace skiff::vision {

/// In the format that the extension of `path` names.
std::string encode_picture(const Image& image, const std::string& path);

}  // namespace skiff::vision
