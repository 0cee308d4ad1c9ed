// Answers drawn on a copy of their picture. Captions need a system font, such as DejaVu Sans.
#pragma once

#include <span>

#include "skiff/vision/classifier.h"
#include "skiff/vision/depth_estimator.h"
#include "skiff/vision/detector.h"
#include "skiff/vision/segmenter.h"
#include "skiff/vision/text_reader.h"

namespace skiff::vision {

SKIFF_API Image draw(const Image& image, std::span<const Class> classes);
SKIFF_API Image draw(const Image& image, std::span<const Detection> detections);
SKIFF_API Image draw(const Image& image, const Segmentation& segmentation);
/// In grey, from black for the least value to white for the greatest.
SKIFF_API Image draw(const Image& image, const DepthMap& map);
/// The picture with its lines framed and, beside or below it, the text as it was read.
SKIFF_API Image draw(const Image& image, std::span<const TextLine> lines);

}  // namespace skiff::vision
