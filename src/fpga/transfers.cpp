#include "fpga/transfers.h"

#include <algorithm>
#include <cstring>

#include "fpga/compiler/filters.h"

namespace skiff::fpga {
namespace {

void copy_strided(const int8_t* from, int64_t from_stride, int8_t* to, int64_t to_stride,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

void scale_sums(const int8_t* from, int64_t pitch, float factor, const float* bias, float* to,
                int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    int32_t sum = 0;
    std::memcpy(&sum, from + i * pitch, sizeof sum);
    to[i] = static_cast<float>(sum) * factor;
    if (bias != nullptr) to[i] += *bias;
  }
}

}  // namespace

void quantize_import(const HostInput& import, const float* from, int8_t* to,
                     std::span<float> scales) {
  const int64_t length = import.dims.channels / import.groups * import.dims.plane();
  for (int64_t i = 0; i < std::ssize(scales); ++i) {
    scales[i] = quantize_by_maximum(from + i * length, to + i * length, length);
  }
}

void write_import(const HostInput& import, const Buffer& buffer, const int8_t* from, int8_t* to) {
  std::memset(to, import.pad, buffer.bytes);
  const MapDims& dims = import.dims;
  const Axis& y = import.y;
  const int64_t cropped = std::max<int64_t>(-import.left, 0);
  const int64_t count = std::min(dims.width, import.row_pixels - import.left) - cropped;
  if (count <= 0) return;
  for (int64_t row = 0; row < dims.images * y.results; ++row) {
    int8_t* pixels = to + (row * import.row_pixels + import.left + cropped) * buffer.pitch;
    const int8_t* image = from + row / y.results * dims.channels * dims.plane() + cropped;
    for (int64_t tap = 0; tap < y.taps; ++tap) {
      const int64_t source = y.origin + row % y.results * y.stride + tap * y.dilation;
      if (source < 0 || source >= dims.height) continue;
      for (int64_t channel = 0; channel < std::ssize(import.lanes); ++channel) {
        copy_strided(image + channel % dims.channels * dims.plane() + source * dims.width, 1,
                     pixels + tap * dims.channels + import.lanes[channel], buffer.pitch, count);
      }
    }
  }
}

void read_export(const HostOutput& result, int64_t pitch, const int8_t* from,
                 std::span<const float> scales, void* to) {
  const MapDims& dims = result.dims;
  const int64_t planes = dims.images * dims.channels;
  const int64_t pixel = pitch * result.pixel_stride;
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t channel = plane % dims.channels;
    const int8_t* image = from + plane / dims.channels * dims.plane() * pixel;
    if (result.factors.empty()) {
      copy_strided(image + result.lanes[channel], pixel,
                   static_cast<int8_t*>(to) + plane * dims.plane(), 1, dims.plane());
      continue;
    }
    float factor = result.factors[channel % std::ssize(result.factors)];
    if (!scales.empty()) factor *= scales[plane / (planes / std::ssize(scales))];
    scale_sums(image + result.lanes[channel] * kWideWords, pixel, factor,
               result.biases.empty() ? nullptr : &result.biases[channel],
               static_cast<float*>(to) + plane * dims.plane(), dims.plane());
  }
}

}  // namespace skiff::fpga
