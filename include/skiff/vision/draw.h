// Answers drawn on a copy of their picture. Captions need a system font, such as DejaVu Sans.
#pragma once

#include <span>

#include "skiff/vision/tasks.h"

namespace skiff::vision {

SKIFF_API Image draw(const Image& image, std::span<const Class> classes);
SKIFF_API Image draw(const Image& image, std::span<const Detection> detections);
SKIFF_API Image draw(const Image& image, const Segmentation& segmentation);
/// The picture with its lines framed and, beside or below it, the text as it was read.
SKIFF_API Image draw(const Image& image, std::span<const TextLine> lines);

}  // namespace skiff::vision
