// Images and pages from C. Unlike C++, C says how long its buffers are, and that is checked here.
#include <utility>

#include "c_vision/handles.h"

namespace skiff::c_api {
namespace {

using vision::Image;
using vision::PixelFormat;

// The codes are part of the ABI, so PixelFormat may grow only at its end.
static_assert(PixelFormat{SKIFF_BGRA} == PixelFormat::kBgra &&
              PixelFormat{SKIFF_NV21} == PixelFormat::kNv21 &&
              PixelFormat{SKIFF_YUYV} == PixelFormat::kYuyv);

vision::YuvRange to_range(skiff_yuv_range code) {
  if (code != SKIFF_LIMITED_RANGE && code != SKIFF_FULL_RANGE)
    reject("{} is not a YUV range", "range");
  return code == SKIFF_FULL_RANGE ? vision::YuvRange::kFull : vision::YuvRange::kLimited;
}

const uint8_t* first_sample(const skiff_plane& plane) {
  if (plane.row_stride < 0) reject("{} is negative", "row_stride");
  return static_cast<const uint8_t*>(given(plane.data, "data"));
}

void check_holds(size_t bytes, int64_t needed, const Image& image) {
  require(std::cmp_less_equal(needed, bytes), "a picture of {}x{} needs {} bytes here, found {}",
          image.width(), image.height(), needed, bytes);
}

/// The last row needs no gap after it.
int64_t bytes_needed(skiff_pixel_format format, int64_t width, int64_t height, int64_t stride) {
  constexpr int kPixelBytes[] = {3, 3, 4, 4, 1, 1, 1, 1, 2};
  const int64_t row = width * kPixelBytes[format];
  if (stride == 0) stride = row;
  if (format == SKIFF_I420) return stride * height + stride / 2 * (height - 1) + width / 2;
  const int64_t rows = format == SKIFF_NV12 || format == SKIFF_NV21 ? height * 3 / 2 : height;
  return stride * (rows - 1) + row;
}

Image wrap_planes(int width, int height, std::span<const skiff_plane, 3> planes,
                  vision::YuvRange range) {
  const auto view = [](const skiff_plane& plane) {
    return Image::YuvPlane{first_sample(plane), plane.row_stride, plane.pixel_stride};
  };
  Image image =
      Image::view_yuv420(width, height, view(planes[0]), view(planes[1]), view(planes[2]), range);
  for (const skiff_plane& plane : planes) {
    const int64_t step = &plane == planes.data() ? 1 : 2;
    const int64_t row = width / step * plane.pixel_stride;
    const int64_t stride = plane.row_stride == 0 ? row : plane.row_stride;
    check_holds(plane.bytes, stride * (height / step - 1) + row - plane.pixel_stride + 1, image);
  }
  return image;
}

std::span<const std::byte> file_bytes(const void* file, size_t bytes) {
  return {static_cast<const std::byte*>(bytes > 0 ? given(file, "file") : file), bytes};
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_image_read(const char* path, skiff_image** image) {
  return create(image, [&] { return new skiff_image{Image::read(given(path, "path"))}; });
}

skiff_status skiff_image_decode(const void* file, size_t bytes, skiff_image** image) {
  return create(image, [&] { return new skiff_image{Image::decode(file_bytes(file, bytes))}; });
}

skiff_status skiff_image_wrap(skiff_pixel_format format, int32_t width, int32_t height,
                              const void* data, size_t bytes, int32_t row_stride,
                              skiff_yuv_range range, skiff_image** image) {
  return create(image, [&] {
    if (format < SKIFF_RGB || format > SKIFF_YUYV) reject("{} is not a pixel format", "format");
    const Image::Plane pixels = {first_sample({data, bytes, row_stride}), row_stride};
    const Image view =
        Image::view(static_cast<PixelFormat>(format), width, height, pixels, {}, to_range(range));
    check_holds(bytes, bytes_needed(format, width, height, row_stride), view);
    return new skiff_image{view};
  });
}

skiff_status skiff_image_wrap_yuv420(int32_t width, int32_t height, const skiff_plane planes[3],
                                     skiff_yuv_range range, skiff_image** image) {
  return create(image, [&] {
    const std::span<const skiff_plane, 3> all(given(planes, "planes"), 3);
    return new skiff_image{wrap_planes(width, height, all, to_range(range))};
  });
}

int32_t skiff_image_width(const skiff_image* image) {
  return image != nullptr ? image->width() : 0;
}

int32_t skiff_image_height(const skiff_image* image) {
  return image != nullptr ? image->height() : 0;
}

skiff_status skiff_image_rotate(const skiff_image* image, int32_t degrees, skiff_image** rotated) {
  return create(rotated, [&] { return new skiff_image{given(image, "image")->rotated(degrees)}; });
}

skiff_status skiff_image_straighten(const skiff_image* image, const skiff_point corners[4],
                                    skiff_image** straightened) {
  return create(straightened, [&] {
    given(corners, "corners");
    vision::Quad quad;
    for (size_t i = 0; i < quad.size(); ++i) quad[i] = {corners[i].x, corners[i].y};
    return new skiff_image{given(image, "image")->straightened(quad)};
  });
}

skiff_status skiff_image_flatten(const skiff_image* image, int is_premultiplied,
                                 skiff_image** flattened) {
  return create(flattened, [&] {
    return new skiff_image{given(image, "image")->flattened(is_premultiplied != 0)};
  });
}

skiff_status skiff_image_rgb(const skiff_image* image, skiff_tensor** pixels) {
  return create(pixels, [&] { return new skiff_tensor{given(image, "image")->rgb()}; });
}

skiff_status skiff_image_preprocess(const skiff_image* image, const char* const* settings,
                                    skiff_tensor** input) {
  return create(input, [&] {
    return new skiff_tensor{vision::preprocess(*given(image, "image"), settings_of(settings))};
  });
}

skiff_status skiff_image_write(const skiff_image* image, const char* path) {
  return attempt([&] { given(image, "image")->write(given(path, "path")); });
}

void skiff_image_destroy(skiff_image* image) { delete image; }

skiff_status skiff_pages_read(const char* path, double dpi, skiff_pages** pages) {
  return create(pages, [&] {
    return new skiff_pages{vision::Pages::read(given(path, "path"), {.dpi = dpi})};
  });
}

skiff_status skiff_pages_decode(const void* file, size_t bytes, double dpi, skiff_pages** pages) {
  return create(pages, [&] {
    return new skiff_pages{vision::Pages::decode(file_bytes(file, bytes), {.dpi = dpi})};
  });
}

size_t skiff_pages_count(const skiff_pages* pages) { return pages != nullptr ? pages->size() : 0; }

skiff_status skiff_pages_image(const skiff_pages* pages, size_t index, skiff_image** image) {
  return create(image, [&] {
    if (index >= skiff_pages_count(given(pages, "pages"))) reject("{} is out of range", "index");
    return new skiff_image{pages->at(static_cast<int>(index))};
  });
}

void skiff_pages_destroy(skiff_pages* pages) { delete pages; }
