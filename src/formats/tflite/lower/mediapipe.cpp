// MediaPipe's custom operators, as its CPU kernels compute them.
#include <limits>
#include "base/convert.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// For the operators whose options are a C struct of int32: 0 padding, where 1 is SAME, 1 and 2
/// strides, and for pooling 3 and 4 the window and 5 the activation. The width comes first.
int64_t struct_field(const Call& call, size_t index) {
  int32_t value = 0;
  require((index + 1) * sizeof(value) <= call.op.custom_options.size(),
          "its options are too short");
  std::memcpy(&value, call.op.custom_options.data() + index * sizeof(value), sizeof(value));
  return value;
}

Window struct_window(const Call& call, const Shape& kernel) {
  Window window = Window::of(kernel);
  window.strides = {struct_field(call, 2), struct_field(call, 1)};
  if (struct_field(call, 0) == 1) window.padding = Window::Padding::kSameUpper;
  return window;
}

Window pooling_window(const Call& call) {
  constexpr int64_t kMaxTaps = 256;
  const Shape kernel{struct_field(call, 4), struct_field(call, 3)};
  require(kernel[0] > 0 && kernel[1] > 0 && kernel.elements() <= kMaxTaps, "its window is {}",
          kernel);
  return struct_window(call, kernel);
}

Item transposed_with_bias(const Call& call) {
  const Var filters = call.item(1).in_order({3, 0, 1, 2});
  const Window window = struct_window(call, filters.type().shape.slice(2, 4));
  const Var sizes = declared_sizes(call);
  if (!sizes)
    return as_image(
        call.builder().add(op::ConvTranspose{window}, {call.image(0), filters, call[2]}));
  return as_image(convolve_transposed(call.image(0), filters, call[2], window,
                                      struct_field(call, 0) == 1, sizes));
}

/// An index is the number of the first tap that has the maximum, plus 0.1.
Items max_pool_with_taps(const Call& call) {
  Builder& builder = call.builder();
  const Window window = pooling_window(call);
  const Var x = call.image(0);
  const Var largest = builder.add(op::Pool{.window = window}, {x});
  const Var reach = (dims(largest, 2) - 1) * Integers(window.strides).in(builder) + 1;
  const Var margins = maximum(reach + Integers(window.kernel).in(builder)-1 - dims(x, 2), 0);
  const Var padded =
      builder.add(op::Pad{}, {x, concat({margins / 2, margins - margins / 2}, 0),
                              builder.scalar(-std::numeric_limits<double>::infinity()),
                              builder.integers({2, 3})});
  Var indices = builder.scalar(0.1);
  for (int64_t tap = window.kernel.elements() - 1; tap >= 0; --tap) {
    const Var start = builder.integers({tap / window.kernel[1], tap % window.kernel[1]});
    const Var values = slice(padded, start, start + reach, {2, 3}, window.strides);
    indices = select(equal(values, largest), static_cast<double>(tap) + 0.1, indices);
  }
  return {as_image(activated(largest, static_cast<int>(struct_field(call, 5)))), as_image(indices)};
}

Var max_unpool(const Call& call) {
  const Window window = pooling_window(call);
  if (window.strides != window.kernel || !is_float(call.input(1).dtype())) {
    unsupported("only float indices, and strides that equal the window, are supported");
  }
  const Var taps = reshape(iota(call.builder().integers({window.kernel.elements()})),
                           {window.kernel[0], 1, window.kernel[1], 1});
  const Var is_chosen =
      equal(unsqueeze(apply(Fn::kFloor, call[1]), {2, 4}), cast(taps, DType::kFloat32));
  return merge_axes(merge_axes(select(is_chosen, unsqueeze(call[0], {2, 4}), 0), 3, 4), 1, 2);
}

/// image [N,H,W,C] at the pixels xs and ys [N,h,w,1], with zeros round it.
Var sample_pixels(Var image, Var xs, Var ys) {
  const Var pixels = merge_axes(image, 0, 2);
  const Var height = cast(dim(image, 1), DType::kFloat32);
  const Var width = cast(dim(image, 2), DType::kFloat32);
  const Var first_rows = along_axis(cast(iota(dim(image, 0)), DType::kFloat32) * height, image, 0);
  // A neighbour's position within the image, and its weight.
  const auto neighbour = [](Var position, int side, Var size) {
    const Var whole = apply(Fn::kFloor, position) + side;
    const Var is_inside = apply(Fn::kAnd, less_equal(0, whole), less(whole, size));
    return std::pair(select(is_inside, whole, 0),
                     select(is_inside, 1 - apply(Fn::kAbs, position - whole), 0));
  };
  Var sum;
  for (int corner = 0; corner < 4; ++corner) {
    const auto [row, row_weight] = neighbour(ys, corner / 2, height);
    const auto [column, column_weight] = neighbour(xs, corner % 2, width);
    const Var index = cast(first_rows + row, DType::kInt32) * cast(width, DType::kInt32) +
                      cast(column, DType::kInt32);
    const Var term = take(pixels, squeeze(index, {3}), 0) * (row_weight * column_weight);
    sum = sum ? sum + term : term;
  }
  return sum;
}

/// Version 1 has other operands and formulas.
void expect_version_2(const Call& call) {
  if (call.op.version != 2) unsupported("version {} is not supported, only 2", call.op.version);
}

/// A row of a 4x4 matrix, applied to the points (xs, ys, 0, 1).
Var transformed(Var matrix, int row, Var xs, Var ys) {
  const auto entry = [&](int column) { return part_of(flatten(matrix), 0, 4 * row + column); };
  return xs * entry(0) + ys * entry(1) + entry(3);
}

/// The matrix takes the centre of each output pixel to the input. Outside its centres the result is
/// 0.
Var transform_tensor(const Call& call) {
  expect_version_2(call);
  const CustomOptions options(call.op.custom_options);
  const auto centers = [&](const char* key, const Shape& shape) {
    return reshape(cast(iota(call.builder().integers({options.count(key)})), DType::kFloat32) + 0.5,
                   shape);
  };
  const Var columns = centers("output_width", {1, 1, -1, 1});
  const Var rows = centers("output_height", {1, -1, 1, 1});
  const auto coordinate = [&](int row, int64_t axis) {
    const Var position = transformed(call[1], row, columns, rows) - 0.5;
    const Var last = cast(dim(call[0], axis) - 1, DType::kFloat32);
    return select(equal(clamp(position, 0, last), position), position, -2);
  };
  return sample_pixels(call[0], coordinate(0, 2), coordinate(1, 1));
}

/// Points [1,n,2] or [1,n,3], whose depth stays.
Var transform_landmarks(const Call& call) {
  expect_version_2(call);
  const Var xs = part_of(call[0], 2, 0);
  const Var ys = part_of(call[0], 2, 1);
  Vars parts{transformed(call[1], 0, xs, ys), transformed(call[1], 1, xs, ys)};
  if (call.item(0).size(2) != 2) parts.push_back(part_of(call[0], 2, 2, kEnd));
  return concat(parts, 2);
}

/// The matrix from a crop's pixels to the image. The crop is the box round some of the landmarks,
/// turned so that the line between two others has a given angle.
Var landmarks_to_matrix(const Call& call) {
  expect_version_2(call);
  Builder& builder = call.builder();
  const CustomOptions options(call.op.custom_options);
  const Var points = reshape(call[0], {-1, 3});
  const auto landmarks = [&](const char* key) {
    const std::vector<double>& indices = options.numbers(key);
    return take(points,
                builder.constant(from_doubles(DType::kInt32, {std::ssize(indices)}, indices)), 0);
  };
  const Var line = flatten(landmarks("right_rotation_idx") - landmarks("left_rotation_idx"));
  const Var angle = options.number("target_rotation_radians", 0) -
                    apply(Fn::kAtan2, part_of(line, 0, 1), part_of(line, 0, 0));
  const Var cosine = apply(Fn::kCos, angle);
  const Var sine = apply(Fn::kSin, angle);
  const Var subset = landmarks("subset_idxs");
  // For one axis of the crop: the size of a pixel, and where the first begins, in the turned image.
  const auto measure = [&](Var along_x, Var along_y, const char* scale, const char* size) {
    const Var turned = part_of(subset, 1, 0) * along_x + part_of(subset, 1, 1) * along_y;
    const Var low = reduce(op::Reduce::Kind::kMin, turned, {0}, false);
    const Var high = reduce(op::Reduce::Kind::kMax, turned, {0}, false);
    const Var extent = (high - low) * options.number(scale);
    return std::pair(extent / static_cast<double>(options.count(size)),
                     (low + high - extent) * 0.5);
  };
  const auto [across, left] = measure(cosine, -sine, "scale_x", "output_width");
  const auto [down, top] = measure(sine, cosine, "scale_y", "output_height");
  const Var zero = filled(builder, {1}, 0, DType::kFloat32);
  const Var last_rows =
      builder.constant(Tensor::copy_of({8}, std::array<float, 8>{0, 0, 1, 0, 0, 0, 0, 1}));
  return reshape(
      concat({cosine * across, sine * down, zero, cosine * left + sine * top,  //
              -sine * across, cosine * down, zero, cosine * top - sine * left, last_rows},
             0),
      {1, 4, 4});
}

constexpr OperatorImporter kMediapipeImporters[] = {
    {"Convolution2DTransposeBias", transposed_with_bias, kImages},
    {"Landmarks2TransformMatrix", landmarks_to_matrix},
    {"MaxPoolingWithArgmax2D", max_pool_with_taps, kImages},
    {"MaxUnpooling2D", max_unpool},
    {"Resampler",
     [](const Call& n) { return sample_pixels(n[0], part_of(n[1], 3, 0), part_of(n[1], 3, 1)); }},
    {"TransformLandmarks", transform_landmarks},
    {"TransformTensorBilinear", transform_tensor},
};

}  // namespace

OperatorImporters mediapipe_importers() { return kMediapipeImporters; }

}  // namespace skiff::tflite
