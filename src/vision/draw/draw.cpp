// Draws answers. Every mark is a function from a pixel to an opacity, within a bounding box.
#include "skiff/vision/draw.h"

#include <algorithm>

#include "vision/detect/masks.h"
#include "vision/draw/font.h"
#include "vision/image/storage.h"

namespace skiff::vision {
namespace {

using Colour = std::array<uint8_t, 3>;

constexpr Colour kWhite = {255, 255, 255};
constexpr Colour kBlack = {20, 20, 20};
/// All dark enough to carry white text.
constexpr Colour kPalette[] = {{0, 114, 178},  {213, 94, 0},  {0, 138, 100}, {176, 64, 140},
                               {112, 84, 200}, {200, 36, 52}, {150, 112, 0}, {0, 130, 150}};

Colour colour_of(size_t index) { return kPalette[index % std::size(kPalette)]; }

Quad corners_of(const Box& box) {
  return {
      {{box.left, box.top}, {box.right, box.top}, {box.right, box.bottom}, {box.left, box.bottom}}};
}

class Canvas {
 public:
  /// The picture at the top left, and white wherever the canvas is larger.
  Canvas(const Image& image, Size size)
      : size_(size),
        pixels_(DType::kUInt8, {size.height, size.width, 3}),
        levels_(pixels_.values<uint8_t>()),
        unit_(std::max(std::sqrt(static_cast<float>(size_of(image).area())) / 700, 1.0F)) {
    std::fill(levels_.begin(), levels_.end(), 255);
    for (int y = 0; y < image.height(); ++y)
      image.storage().read_rgb(0, y, image.width(), at(0, y));
  }
  explicit Canvas(const Image& image) : Canvas(image, size_of(image)) {}

  Image finish() const { return own_image(pixels_); }

  void blend(int x, int y, Colour colour, float opacity) {
    uint8_t* level = at(x, y);
    for (const uint8_t target : colour) {
      *level = static_cast<uint8_t>(*level + (target - *level) * double{opacity} + 0.5);
      ++level;
    }
  }

  void outline(const Quad& quad, Colour colour) {
    for (size_t i = 0; i < quad.size(); ++i) line(quad[i], quad[(i + 1) % quad.size()], colour);
  }

  void line(Point from, Point to, Colour colour) { stroke(from, to, unit_, colour); }
  void spot(Point at, Colour colour) {
    stroke(at, at, 3.5F * unit_, kWhite);
    stroke(at, at, 2.5F * unit_, colour);
  }

  /// White text on a coloured tab, whose bottom left is at `anchor` if that fits.
  void caption(Point anchor, const std::string& text, Colour colour) {
    const TextBitmap bitmap = fonts_.render(text, static_cast<int>(caption_height()));
    const Point extent = {static_cast<float>(bitmap.size.width),
                          static_cast<float>(bitmap.size.height)};
    const float left =
        std::max(std::min(std::floor(anchor.x), static_cast<float>(size_.width) - extent.x), 0.0F);
    const float top = std::max(std::floor(anchor.y) - extent.y, 0.0F);
    const Quad tab = corners_of({left, top, left + extent.x, top + extent.y});
    paint(tab, 0, colour, [](Point /*pixel*/) { return 1.0F; });
    print(bitmap, tab, kWhite);
  }
  float caption_height() const { return std::floor(18 * unit_); }

  /// Text as large as fits a line's box.
  void write(const Quad& box, const std::string& text) {
    constexpr float kTallest = 256;
    const auto render = [&](float height) {
      return fonts_.render(text, static_cast<int>(std::clamp(height, 4.0F, kTallest)));
    };
    const TextBitmap trial = render(height_of(box));
    const float squeeze = std::min(width_of(box) / static_cast<float>(trial.size.width + 1), 1.0F);
    const float height = height_of(box) * squeeze;
    const TextBitmap bitmap = render(height);
    const float aspect =
        static_cast<float>(bitmap.size.width) / static_cast<float>(bitmap.size.height);
    const Point down = (box[3] - box[0]) * (height / height_of(box));
    const Point across = (box[1] - box[0]) * std::min(height * aspect / width_of(box), 1.0F);
    const Point start = (box[0] + box[3] - down) * 0.5F;
    print(bitmap, {start, start + across, start + across + down, start + down}, kBlack);
  }

 private:
  uint8_t* at(int x, int y) { return &levels_[(int64_t{y} * size_.width + x) * 3]; }

  template <class Opacity>
  void paint(const Quad& around, float margin, Colour colour, const Opacity& opacity_at) {
    const auto [left, right] = std::minmax({around[0].x, around[1].x, around[2].x, around[3].x});
    const auto [top, bottom] = std::minmax({around[0].y, around[1].y, around[2].y, around[3].y});
    if (!std::isfinite(left + right + top + bottom)) return;
    const Point first = clamp_to({left - margin, top - margin}, size_);
    const Point end = clamp_to({right + margin, bottom + margin}, size_);
    for (auto y = static_cast<int>(first.y); static_cast<float>(y) < end.y; ++y) {
      for (auto x = static_cast<int>(first.x); static_cast<float>(x) < end.x; ++x) {
        const float opacity =
            opacity_at({static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F});
        if (opacity > 0) blend(x, y, colour, std::min(opacity, 1.0F));
      }
    }
  }

  void stroke(Point from, Point to, float radius, Colour colour) {
    const Point run = to - from;
    paint({from, to, to, from}, radius + 1, colour, [&](Point pixel) {
      const float along = std::clamp(dot(pixel - from, run) / (dot(run, run) + 1e-6F), 0.0F, 1.0F);
      return radius + 0.5F - length(pixel - from - run * along);
    });
  }

  /// Stretches the bitmap over a parallelogram.
  void print(const TextBitmap& bitmap, const Quad& box, Colour colour) {
    const Point across = box[1] - box[0];
    const Point down = box[3] - box[0];
    const auto coverage = [&](float x, float y) -> float {
      const bool inside = x >= 0 && y >= 0 && x < static_cast<float>(bitmap.size.width) &&
                          y < static_cast<float>(bitmap.size.height);
      return inside ? bitmap.coverage[static_cast<int64_t>(y) * bitmap.size.width +
                                      static_cast<int64_t>(x)]
                    : 0;
    };
    paint(box, 0, colour, [&](Point pixel) {
      const Point offset = (pixel - box[0]) * (1 / cross(across, down));
      const float x = cross(offset, down) * static_cast<float>(bitmap.size.width) - 0.5F;
      const float y = cross(across, offset) * static_cast<float>(bitmap.size.height) - 0.5F;
      const auto row = [&](float at_y) {
        return std::lerp(coverage(x, at_y), coverage(x + 1, at_y), x - std::floor(x));
      };
      return std::lerp(row(y), row(y + 1), y - std::floor(y)) / 255;
    });
  }

  Size size_;
  Tensor pixels_;
  std::span<uint8_t> levels_;
  float unit_;  ///< half a line's thickness; marks grow with the picture
  Fonts fonts_;
};

std::string name_of(int index, const std::string& label) {
  return label.empty() ? skiff::format("class {}", index) : label;
}

void add_legend_row(Canvas& canvas, int row, const std::string& text, Colour colour) {
  canvas.caption({0, canvas.caption_height() * static_cast<float>(row + 1)}, text, colour);
}

/// The limbs between COCO's 17 key points of a person: nose, eyes, ears, shoulders, elbows, wrists,
/// hips, knees and ankles, each left before right.
constexpr size_t kPersonKeypoints = 17;
constexpr std::pair<int, int> kLimbs[] = {{0, 1},   {0, 2},   {1, 3},   {2, 4},  {5, 6},  {5, 7},
                                          {7, 9},   {6, 8},   {8, 10},  {5, 11}, {6, 12}, {11, 12},
                                          {11, 13}, {13, 15}, {12, 14}, {14, 16}};

void draw_keypoints(Canvas& canvas, std::span<const Keypoint> points, Colour colour) {
  const auto is_visible = [&](size_t i) { return points[i].score >= 0.5F; };
  const auto at = [&](size_t i) { return Point{points[i].x, points[i].y}; };
  for (const auto& [from, to] : kLimbs) {
    if (points.size() == kPersonKeypoints && is_visible(from) && is_visible(to)) {
      canvas.line(at(from), at(to), colour);
    }
  }
  for (size_t i = 0; i < points.size(); ++i) {
    if (is_visible(i)) canvas.spot(at(i), colour);
  }
}

void tint_mask(Canvas& canvas, Size picture, const Mask& mask, Colour colour) {
  const Size size = {mask.width, mask.height};
  require(size == picture, "a mask of {} does not fit a picture of {}", size, picture);
  for_each_run(mask, [&](int x, int top, int bottom) {
    for (int y = top; y < bottom; ++y) canvas.blend(x, y, colour, 0.45F);
  });
}

}  // namespace

Image draw(const Image& image, std::span<const Class> classes) {
  Canvas canvas(image);
  int row = 0;
  for (const auto& [index, label, score] : classes) {
    add_legend_row(canvas, row, skiff::format("{:.2f} {}", score, name_of(index, label)),
                   row == 0 ? colour_of(0) : kBlack);
    ++row;
  }
  return canvas.finish();
}

Image draw(const Image& image, std::span<const Detection> detections) {
  Canvas canvas(image);
  for (const Detection& detection : detections) {
    if (detection.mask) {
      tint_mask(canvas, size_of(image), *detection.mask, colour_of(detection.index));
    }
  }
  for (const Detection& detection : detections) {
    const Colour colour = colour_of(detection.index);
    canvas.outline(detection.corners.value_or(corners_of(detection.box)), colour);
    draw_keypoints(canvas, detection.keypoints, colour);
  }
  // The best caption is drawn last, on top.
  for (auto it = detections.rbegin(); it != detections.rend(); ++it) {
    const Point highest =
        std::ranges::min(it->corners.value_or(corners_of(it->box)), {}, &Point::y);
    canvas.caption({highest.x - 1, highest.y},
                   skiff::format("{} {:.2f}", name_of(it->index, it->label), it->score),
                   colour_of(it->index));
  }
  return canvas.finish();
}

Image draw(const Image& image, const Segmentation& segmentation) {
  const Size size = size_of(image);
  require(segmentation.mask.shape() == Shape{size.height, size.width},
          "a mask of shape {} does not fit a picture of {}", segmentation.mask.shape(), size);
  Canvas canvas(image);
  const uint8_t* index = segmentation.mask.values<uint8_t>().data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, ++index) {
      if (*index != 0) canvas.blend(x, y, colour_of(*index - 1), 0.55F);
    }
  }
  int row = 0;
  for (const Region& region : segmentation.regions) {
    if (region.index == 0) continue;
    add_legend_row(canvas, row++, name_of(region.index, region.label), colour_of(region.index - 1));
  }
  return canvas.finish();
}

Image draw(const Image& image, const DepthMap& map) {
  const Size size = size_of(image);
  require(map.depth.shape() == Shape{size.height, size.width},
          "a depth map of shape {} does not fit a picture of {}", map.depth.shape(), size);
  const auto [least, most] = std::ranges::minmax(map.depth.values<float>());
  Tensor grey(DType::kUInt8, {size.height, size.width, 3});
  uint8_t* level = grey.values<uint8_t>().data();
  for (const float value : map.depth.values<float>()) {
    const float share = (value - least) / (most - least);
    level = std::fill_n(level, 3, share > 0 ? static_cast<uint8_t>(std::lround(share * 255)) : 0);
  }
  return own_image(grey);
}

Image draw(const Image& image, std::span<const TextLine> lines) {
  const Size size = size_of(image);
  const bool below = size.width > 2 * size.height;
  const Size shift = below ? Size{0, size.height} : Size{size.width, 0};
  const Size both = {size.width + shift.width, size.height + shift.height};
  // A picture near the limits has no room for a second half, and gets only its frames.
  const bool fits = both.longer() <= kMaxSide && both.area() <= kMaxPixels;
  Canvas canvas(image, fits ? both : size);
  for (size_t i = 0; i < lines.size(); ++i) {
    Quad box = lines[i].corners;
    canvas.outline(box, colour_of(i));
    for (Point& corner : box) {
      corner = corner + Point{static_cast<float>(shift.width), static_cast<float>(shift.height)};
    }
    if (fits && height_of(box) > 0) canvas.write(box, lines[i].text);
  }
  return canvas.finish();
}

}  // namespace skiff::vision
