// Where a tensor lies on the device, and how a kernel sees it.
//
// A Storage is a piece of memory, a GpuView is a tensor within one, and an Accessor sorts a view's
// axes into the four coordinates of kernels/common.cl. Every kernel takes any Accessor, so no
// layout is ever required: the packed one, with four channels side by side, is merely the fastest.
#pragma once

#include <memory>
#include <vector>

#include "backend/movement.h"
#include "gpu/driver.h"
#include "skiff/shape.h"

namespace skiff::gpu {

/// A buffer that was filled once, such as packed weights.
struct ConstantBuffer {
  std::shared_ptr<DeviceContext> context;
  DeviceMemory memory;
};

struct Storage {
  enum class Kind : uint8_t { kBuffer, kImage, kConstant, kInput, kOutput };
  Kind kind = Kind::kBuffer;
  DType dtype = DType::kFloat32;  ///< of the elements as they are stored
  bool narrowed = false;          ///< holds float32 values in half, so stores can overflow
  int64_t width = 0;              ///< a buffer's bytes, or an image's texels
  int64_t height = 1;
  size_t index = 0;  ///< among the region's inputs or outputs, or the slot in the workspace
  std::shared_ptr<const ConstantBuffer> constant;

  bool is_image() const { return kind == Kind::kImage; }
  /// The type in which kernels load and store its elements.
  DType computed_type() const { return is_float(dtype) ? DType::kFloat32 : dtype; }
};

inline constexpr int kChannelAxis = 1;
/// In place of an axis: the lanes run along none, and only the first is used.
inline constexpr int kNoAxis = -1;

/// An image holds [N,C,H,W] as W*ceil(C/4) by N*H texels. Its offset and strides count texels to
/// the right, plus this for each row down; and the stride of C is that of a whole slice.
inline constexpr int64_t kImageRow = int64_t{1} << 32;

constexpr int64_t slices_of(int64_t channels) { return (channels + 3) / 4; }

struct GpuView {
  Storage* storage = nullptr;
  Shape shape;
  Shape strides;
  int64_t offset = 0;
  /// The axis whose last slice has spare lanes that belong to this view.
  int padded_axis = kNoAxis;

  explicit operator bool() const { return storage != nullptr; }
  /// The axis along which a kernel should lay its lanes to reach this view fastest.
  int lane_axis() const;

  /// `count` positions of an axis. Along an image's channels, `start` is a multiple of 4.
  GpuView part(int axis, int64_t start, int64_t count) const;
  GpuView broadcast(const Shape& to) const;
  /// These two are for buffers.
  GpuView transposed(const Shape& permutation) const;
  GpuView restrided(const Shape& to, const Strided& place) const {
    return {storage, to, place.strides, offset + place.offset};
  }
};

struct AxisRun {
  int64_t size = 1;
  int64_t stride = 0;
};
/// The axes that one coordinate counts through, outermost first.
using AxisRuns = std::vector<AxisRun>;

struct Accessor {
  Storage* storage = nullptr;
  int64_t offset = 0;
  AxisRuns n, y, x;
  AxisRun lanes;
  bool padded = false;

  /// Whether every slice of a buffer starts at a multiple of `elements`, with its lanes adjacent.
  bool is_aligned(int64_t elements) const;
};

/// The axes of a view that each coordinate stands for.
struct Axes {
  Shape n, y, x;
  int lanes = kNoAxis;

  /// [N,C,H,W], or [N,C,D,H,W] with both D and H in y.
  static Axes of_image(int rank = 4);
  /// Any tensor, for work on each element: the last two axes besides the lanes are y and x.
  static Axes of_elements(int rank, int lanes);
};

Accessor access(const GpuView& view, const Axes& axes);
/// The last axis as the lanes, and all the others as coordinate x.
Accessor see_rows(const GpuView& view);
/// A whole view as coordinate n.
Accessor flattened(const GpuView& view);

/// The axes from `first` up to `last`, but for two.
Shape axes_between(int first, int last, int except = kNoAxis, int and_except = kNoAxis);

}  // namespace skiff::gpu
