#include "vision/ocr/ground.h"

#include <algorithm>

#include "vision/image/storage.h"

namespace skiff::vision {

Rgb ground_around(const Image& image, const LineBox& box) {
  constexpr size_t kOnEachSide = 32;
  std::array<Rgb, 4 * kOnEachSide> samples{};
  const Quad corners = box.corners();
  for (size_t i = 0; i < samples.size(); ++i) {
    const Point from = corners[i / kOnEachSide];
    const Point to = corners[(i / kOnEachSide + 1) % 4];
    const float share = static_cast<float>(i % kOnEachSide) / kOnEachSide;
    const Point at = clamp_to(from + (to - from) * share, {image.width() - 1, image.height() - 1});
    image.storage().read_rgb(static_cast<int>(at.x), static_cast<int>(at.y), 1, samples[i].data());
  }
  const auto median = samples.begin() + samples.size() / 2;
  std::nth_element(samples.begin(), median, samples.end(), [](const Rgb& a, const Rgb& b) {
    return a[0] + a[1] + a[2] < b[0] + b[1] + b[2];
  });
  return *median;
}

Image cut_out(const Image& image, const LineBox& box, Size size) {
  constexpr float kWidestStep = 1.6F;  // bicubic samples further apart than this miss thin strokes
  if (box.width > kWidestStep * static_cast<float>(size.width)) size.width *= 2;
  if (box.height > kWidestStep * static_cast<float>(size.height)) size.height *= 2;
  const Quad corners = box.corners();
  Image view = straightened(image, corners, size);
  const Bounds picture = Bounds::of(size_of(image));
  const auto is_inside = [&](Point point) { return picture.contains(point); };
  if (std::ranges::all_of(corners, is_inside)) return view;

  const Rgb ground = ground_around(image, box);
  const Point right = (corners[1] - corners[0]) * (1 / static_cast<float>(size.width));
  const Point down = (corners[3] - corners[0]) * (1 / static_cast<float>(size.height));
  Tensor pixels = view.rgb();
  uint8_t* pixel = pixels.values<uint8_t>().data();
  for (int y = 0; y < size.height; ++y) {
    const Point start = corners[0] + down * (static_cast<float>(y) + 0.5F);
    for (int x = 0; x < size.width; ++x, pixel += 3) {
      if (is_inside(start + right * (static_cast<float>(x) + 0.5F))) continue;
      std::ranges::copy(ground, pixel);
    }
  }
  return own_image(pixels);
}

}  // namespace skiff::vision
