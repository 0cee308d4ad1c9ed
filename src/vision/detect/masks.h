// An object's mask, from the weights that a model gives its prototypes.
#pragma once

#include <span>

#include "skiff/vision/detector.h"
#include "vision/preprocess/resize_geometry.h"

namespace skiff::vision {

/// The pixels within `box`, which is in the picture's pixels, at which the weighted sum of the
/// prototypes is positive. Those are [batch, weights, height, width], and cover the model's input.
Mask make_mask(const Tensor& prototypes, std::span<const float> weights, const Box& box,
               const ResizeGeometry& geometry);

/// Calls `visit(x, top, bottom)` for each part of a column that lies inside. Throws Error unless
/// the runs add up to the mask's size.
template <class Visit>
void for_each_run(const Mask& mask, const Visit& visit) {
  int64_t total = 0;
  for (const uint32_t run : mask.runs) total += run;
  const Size size = {mask.width, mask.height};
  require(size.shorter() > 0 && total == size.area(), "runs of {} pixels are no mask of {}", total,
          size);
  int64_t start = 0;
  for (size_t i = 0; i < mask.runs.size(); ++i) {
    const int64_t end = start + mask.runs[i];
    for (int64_t x = start / mask.height; i % 2 == 1 && x * mask.height < end; ++x) {
      const int64_t first = x * mask.height;
      visit(static_cast<int>(x), static_cast<int>(std::max<int64_t>(start - first, 0)),
            static_cast<int>(std::min<int64_t>(end - first, mask.height)));
    }
    start = end;
  }
}

}  // namespace skiff::vision
