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

/// A row has `width` pixels, of which `pixel_bytes` each are read.
StridedPlane strided_plane(Image::YuvPlane plane, int width, int64_t pixel_bytes = 1) {
  require(plane.data != nullptr, "the picture's pixels are a null pointer");
  require(plane.pixel_stride > 0 && plane.pixel_stride <= kMaxSide,
          "a pixel stride of {} bytes is not from 1 to {}", plane.pixel_stride, kMaxSide);
  if (plane.row_stride == 0) plane.row_stride = width * plane.pixel_stride;
  const int64_t row_bytes = (width - 1) * plane.pixel_stride + pixel_bytes;
  require(plane.row_stride >= row_bytes || plane.row_stride <= -row_bytes,
          "a stride of {} bytes is less than the {} bytes in a row", plane.row_stride, row_bytes);
  return {plane.data, plane.pixel_stride, plane.row_stride};
}

StridedPlane shifted(StridedPlane plane, int64_t bytes) {
  return {plane.origin + bytes, plane.x_stride, plane.y_stride};
}

void check_even_sides(Size size) {
  require(size.width % 2 == 0 && size.height % 2 == 0,
          "NV12, NV21 and I420 need even sides, not {}", size);
}

/// Of NV12, NV21 or I420, which follows the brightness unless it is `given`.
Chroma chroma_420(const Storage& storage, Image::Plane given) {
  check_even_sides(storage.size);
  const auto [width, height] = storage.size;
  const bool is_planar = storage.format == PixelFormat::kI420;
  if (given.data == nullptr) {
    given = {storage.pixels.at(0, height), storage.pixels.y_stride / (is_planar ? 2 : 1)};
  }
  const int64_t step = is_planar ? 1 : 2;
  const StridedPlane first = strided_plane({given.data, given.stride, step}, width / 2, step);
  const StridedPlane second = shifted(first, is_planar ? first.y_stride * (height / 2) : 1);
  return storage.format == PixelFormat::kNv21 ? Chroma{second, first} : Chroma{first, second};
}

/// Each four bytes are Y, U, Y, V.
Chroma chroma_yuyv(const Storage& storage) {
  require(storage.size.width % 2 == 0, "YUYV needs an even width, not {}", storage.size.width);
  const StridedPlane pairs = {storage.pixels.origin, 4, storage.pixels.y_stride};
  return {.u = shifted(pairs, 1), .v = shifted(pairs, 3), .y_shift = 0};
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

PixelBuffer::PixelBuffer(PixelFormat format, int64_t width, int64_t height)
    : format_(format), size_{static_cast<int>(width), static_cast<int>(height)} {
  check_picture_size(width, height);
  // Fresh pages are zero already, so calloc touches none of a large picture's.
  pixels_.reset(static_cast<uint8_t*>(std::calloc(bytes(), 1)), std::free);
  require(pixels_ != nullptr, "there is no memory for a picture of {}", size_);
}

PixelBuffer PixelBuffer::copy() const {
  PixelBuffer result(format_, size_.width, size_.height);
  std::copy_n(row(0), bytes(), result.row(0));
  return result;
}

Image oriented(const Image& image, int orientation) {
  const Symmetry& symmetry = kExifOrientations[orientation - 1];
  Storage storage = with_pixels(image);
  Size& size = storage.size;
  storage.pixels = symmetry.of(storage.pixels, size);
  if (storage.chroma) {
    Chroma& chroma = *storage.chroma;
    const Size samples = {size.width >> chroma.x_shift, size.height >> chroma.y_shift};
    chroma.u = symmetry.of(chroma.u, samples);
    chroma.v = symmetry.of(chroma.v, samples);
    if (symmetry.swap_axes) std::swap(chroma.x_shift, chroma.y_shift);
  }
  if (symmetry.swap_axes) std::swap(size.width, size.height);
  return image_of(std::move(storage));
}

Image straightened(const Image& image, const Quad& corners, Size size) {
  return image_of({.size = size,
                   .source = std::make_shared<const Storage>(with_pixels(image)),
                   .to_source = homography(size, corners)});
}

Image Image::view(PixelFormat format, int width, int height, Plane pixels, Plane chroma,
                  YuvRange range) {
  check_picture_size(width, height);
  const int64_t pixel_bytes = bytes_per_pixel(format);
  Storage storage = {format,
                     {width, height},
                     strided_plane({pixels.data, pixels.stride, pixel_bytes}, width, pixel_bytes)};
  if (format == PixelFormat::kNv12 || format == PixelFormat::kNv21 ||
      format == PixelFormat::kI420) {
    storage.chroma = chroma_420(storage, chroma);
  } else {
    require(chroma.data == nullptr, "only NV12, NV21 and I420 have a chroma plane");
    if (format == PixelFormat::kYuyv) storage.chroma = chroma_yuyv(storage);
  }
  if (storage.chroma) storage.chroma->range = range;
  return image_of(std::move(storage));
}

Image Image::view_yuv420(int width, int height, YuvPlane y, YuvPlane u, YuvPlane v,
                         YuvRange range) {
  check_picture_size(width, height);
  check_even_sides({width, height});
  return image_of(
      {PixelFormat::kI420,
       {width, height},
       strided_plane(y, width),
       Chroma{.u = strided_plane(u, width / 2), .v = strided_plane(v, width / 2), .range = range}});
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
