// Makes images and views of them.
#include "skiff/vision/image.h"

#include <cstdlib>
#include <utility>

#include "vision/image/storage.h"

namespace skiff::vision {
namespace {

using Storage = Image::Storage;

Image image_of(Storage storage) {
  return Image(std::make_shared<const Storage>(std::move(storage)));
}

StridedPlane strided_plane(Image::Plane plane, int64_t x_stride, int64_t row_bytes) {
  require(plane.stride == 0 || std::abs(plane.stride) >= row_bytes,
          "a stride of {} bytes is less than the {} bytes in a row", plane.stride, row_bytes);
  return {plane.data, x_stride, plane.stride == 0 ? row_bytes : plane.stride};
}

/// The image's storage, after sampling it if it has no pixels of its own.
Storage with_pixels(const Image& image) {
  return image.storage().source ? own_image(image.rgb()).storage() : image.storage();
}

/// Any of the eight symmetries of a rectangle: mirrorings, then a swap of the axes.
struct Symmetry {
  bool mirror_x;
  bool mirror_y;
  bool swap_axes;

  StridedPlane of(StridedPlane plane, Size size) const {
    plane = {plane.at(mirror_x ? size.width - 1 : 0, mirror_y ? size.height - 1 : 0),
             mirror_x ? -plane.x_stride : plane.x_stride,
             mirror_y ? -plane.y_stride : plane.y_stride};
    if (swap_axes) std::swap(plane.x_stride, plane.y_stride);
    return plane;
  }
};

constexpr Symmetry kExifOrientations[] = {
    {false, false, false}, {true, false, false}, {true, true, false}, {false, true, false},
    {false, false, true},  {false, true, true},  {true, true, true},  {true, false, true},
};

bool is_convex(const Quad& quad) {
  int turns = 0;
  for (int i = 0; i < 4; ++i) {
    const Quad from = starting_at(quad, i);
    const float turn = cross(from[1] - from[0], from[2] - from[1]);
    if (std::isfinite(turn) && turn != 0) turns += turn > 0 ? 1 : -1;
  }
  return std::abs(turns) == 4;
}

/// The homography that takes the corners of a picture of `size` to those of `quad`.
std::array<double, 9> homography(Size size, const Quad& quad) {
  // The perspective terms say how far the quadrilateral is from a parallelogram.
  const Point excess = (quad[0] - quad[1]) + (quad[2] - quad[3]);
  const Point right = quad[1] - quad[2];
  const Point bottom = quad[3] - quad[2];
  const double along = cross(excess, bottom) / cross(right, bottom);
  const double down = cross(right, excess) / cross(right, bottom);
  const auto [width, height] = size;
  return {(quad[1].x * (1 + along) - quad[0].x) / width,
          (quad[3].x * (1 + down) - quad[0].x) / height,
          quad[0].x,
          (quad[1].y * (1 + along) - quad[0].y) / width,
          (quad[3].y * (1 + down) - quad[0].y) / height,
          quad[0].y,
          along / width,
          down / height,
          1};
}

}  // namespace

void check_picture_size(int64_t width, int64_t height) {
  require(width > 0 && height > 0, "a picture of {}x{} has no pixels", width, height);
  require(width <= kMaxSide && height <= kMaxSide && width * height <= kMaxPixels,
          "a picture of {}x{} is past the limit of {} million pixels and {} on a side", width,
          height, kMaxPixels / 1'000'000, kMaxSide);
}

Image own_image(PixelFormat format, Size size, const uint8_t* pixels,
                std::shared_ptr<const void> owner) {
  const int64_t pixel_bytes = bytes_per_pixel(format);
  return image_of({.format = format,
                   .size = size,
                   .pixels = {pixels, pixel_bytes, pixel_bytes * size.width},
                   .owner = std::move(owner)});
}

Image own_image(const Tensor& rgb) {
  const Size size = {static_cast<int>(rgb.shape()[1]), static_cast<int>(rgb.shape()[0])};
  return own_image(PixelFormat::kRgb, size, rgb.values<uint8_t>().data(), rgb.owner());
}

Image oriented(const Image& image, int orientation) {
  const Symmetry& symmetry = kExifOrientations[orientation - 1];
  Storage storage = with_pixels(image);
  Size& size = storage.size;
  storage.pixels = symmetry.of(storage.pixels, size);
  if (storage.chroma.origin) {
    storage.chroma = symmetry.of(storage.chroma, {size.width / 2, size.height / 2});
  }
  if (symmetry.swap_axes) std::swap(size.width, size.height);
  return image_of(std::move(storage));
}

Image straightened(const Image& image, const Quad& corners, Size size) {
  return image_of({.size = size,
                   .source = std::make_shared<const Storage>(with_pixels(image)),
                   .to_source = homography(size, corners)});
}

Image Image::view(PixelFormat format, int width, int height, Plane pixels, Plane chroma) {
  check_picture_size(width, height);
  require(pixels.data != nullptr, "the picture's pixels are a null pointer");
  const int64_t pixel_bytes = bytes_per_pixel(format);
  Storage storage = {
      format, {width, height}, strided_plane(pixels, pixel_bytes, pixel_bytes * width)};
  if (format == PixelFormat::kNv12 || format == PixelFormat::kNv21) {
    require(width % 2 == 0 && height % 2 == 0, "NV12 and NV21 need even sides, not {}",
            storage.size);
    if (!chroma.data) chroma = {storage.pixels.at(0, height), storage.pixels.y_stride};
    storage.chroma = strided_plane(chroma, 2, width);
  } else {
    require(chroma.data == nullptr, "only NV12 and NV21 have a chroma plane");
  }
  return image_of(std::move(storage));
}

int Image::width() const { return storage_->size.width; }
int Image::height() const { return storage_->size.height; }

Image Image::rotated(int degrees) const {
  require(degrees % 90 == 0, "cannot rotate by {} degrees, only by a multiple of 90", degrees);
  constexpr int kOrientationOfQuarters[] = {1, 6, 3, 8};
  return oriented(*this, kOrientationOfQuarters[(degrees / 90 % 4 + 4) % 4]);
}

Image Image::straightened(const Quad& corners) const {
  require(is_convex(corners), "the four corners do not go round a convex shape");
  const auto whole = [](float side) {
    return static_cast<int>(std::clamp(side, 1.0F, 1e9F) + 0.5F);
  };
  const Size size = {whole(width_of(corners)), whole(height_of(corners))};
  check_picture_size(size.width, size.height);
  return vision::straightened(*this, corners, size);
}

Tensor Image::rgb() const {
  Tensor result(DType::kUInt8, {height(), width(), 3});
  uint8_t* row = result.values<uint8_t>().data();
  for (int y = 0; y < height(); ++y, row += int64_t{3} * width()) {
    storage_->read_rgb(0, y, width(), row);
  }
  return result;
}

}  // namespace skiff::vision
