// Fourier transforms, windows and the mel matrix.
//
// A transform is a MatMul by a matrix of sines and cosines, which folds to a constant. That
// suits the few hundred points of a speech frame; its cost grows with the square of the length.
#include <numbers>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Var wide(Var x) { return cast(x, DType::kFloat64); }

Var count_of(Var x) { return cast(flatten(x), DType::kInt64); }

/// [inputs, 2, outputs, 2]: what the real and imaginary part of each input adds to each output.
Var fourier_matrix(Var inputs, Var outputs, Var length, bool inverse) {
  const Var steps = apply(Fn::kMod, unsqueeze(iota(inputs), {1}) * iota(outputs), length);
  const Var angles = unsqueeze(wide(steps) * (inverse ? kTurn : -kTurn) / wide(length), {1, 3});
  // Rounding would leave 1e-16 where a quarter turn gives exactly 0.
  const auto exact = [](Var x) { return select(less(apply(Fn::kAbs, x), 1e-14), 0, x); };
  const Var cosine = exact(apply(Fn::kCos, angles));
  const Var sine = exact(apply(Fn::kSin, angles));
  const Var matrix = concat({concat({cosine, sine}, 3), concat({-sine, cosine}, 3)}, 1);
  return inverse ? matrix / wide(length) : matrix;
}

Var dft(const Call& node) {
  Builder& builder = node.builder();
  const Var x = node[0];
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const Var given_axis = node.optional(2)
                             ? flatten(node[2])
                             : builder.integers({node.integer("axis", node.opset() < 20 ? 1 : -2)});
  const Var axis = select(less(given_axis, 0), given_axis + rank_of(x), given_axis);
  const Var before = slice(shape_of(x), {0}, axis, {0});
  const Var after = slice(shape_of(x), axis + 1, {-1}, {0});
  const Var size = take(shape_of(x), axis, 0);
  const bool to_real = inverse && one_sided;
  Var length = to_real ? (size - 1) * 2 : size;
  if (node.optional(1)) length = count_of(node[1]);
  const Var inputs = minimum(size, to_real ? length / 2 + 1 : length);
  const Var outputs = one_sided && !inverse ? length / 2 + 1 : length;

  Var matrix = slice(fourier_matrix(inputs, outputs, length, inverse), {0}, dim(x, -1), {1});
  if (to_real) {
    // Each frequency but the lowest and the highest stands for its mirror image too.
    const Var unpaired = equal(apply(Fn::kMod, iota(inputs) * 2, length), 0);
    matrix = slice(matrix, {0}, {1}, {3}) * unsqueeze(2 - wide(unpaired), {1, 2, 3});
  }
  const auto product = [](Var sizes) {
    return reduce(op::Reduce::Kind::kProduct, sizes, {0}, true);
  };
  const Var lines = reshape(x, concat({product(before), size, product(after), dim(x, -1)}, 0));
  const Var y = einsum("ajbc,jckd->akbd", {wide(slice(lines, {0}, inputs, {1})), matrix});
  return cast(reshape(y, concat({before, outputs, after, dim(y, -1)}, 0)), x.dtype());
}

/// The lowest bin of a real signal is real, and if it is negative its phase is pi. But exporters
/// spell atan2 so that an imaginary part of exactly 0 gives -pi, and vocoders feed that phase to a
/// layer. So the bin is turned by far less than any rounding, to the side that PyTorch and ONNX
/// Runtime take.
Var tilt_lowest_bin(Var matrix) {
  constexpr double kTilt = 0x1p-40;
  const Var real = slice(matrix, {0}, {1}, {3});
  const Var tilt = select(unsqueeze(equal(iota(dim(matrix, 2)), 0), {1}), real * kTilt, 0);
  return concat({real, slice(matrix, {1}, {2}, {3}) - tilt}, 3);
}

Var stft(const Call& node) {
  const Var signal = node[0].rank() == 2 ? unsqueeze(node[0], {2}) : node[0];
  const Var window = node.optional(2);
  Var length = window ? dim(window, 0) : dim(signal, 1);
  if (node.optional(3)) length = count_of(node[3]);
  const Var step = count_of(node[1]);
  const Var starts = iota((dim(signal, 1) - length) / step + 1) * step;
  const Var frames = take(signal, unsqueeze(starts, {1}) + iota(length), 1);
  const Var outputs = node.flag("onesided", true) ? length / 2 + 1 : length;
  Var matrix = slice(fourier_matrix(length, outputs, length, false), {0}, dim(signal, 2), {1});
  matrix = tilt_lowest_bin(matrix);
  if (window) matrix = matrix * unsqueeze(wide(window), {1, 2, 3});
  return einsum("bfjc,jckd->bfkd", {frames, cast(matrix, signal.dtype())});
}

Var cosine_window(const Call& node, double a0, double a1, double a2) {
  const Var size = count_of(node[0]);
  const Var angles = wide(iota(size)) * kTurn / wide(node.flag("periodic", true) ? size : size - 1);
  return cast(a0 - apply(Fn::kCos, angles) * a1 + apply(Fn::kCos, angles * 2) * a2,
              node.dtype("output_datatype", DType::kFloat32));
}

Var hamming_window(const Call& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.number("alpha", 0.54F), node.number("beta", 0.46F), 0);
}

Var mel_weight_matrix(const Call& node) {
  // The mel scale's own factor cancels between these two.
  const auto to_mel = [](Var hertz) { return apply(Fn::kLog, wide(hertz) / 700 + 1); };
  const auto to_hertz = [](Var mel) { return (apply(Fn::kExp, mel) - 1) * 700; };
  const Var points = count_of(node[0]) + 2;
  const Var length = count_of(node[1]);
  const Var low = to_mel(node[3]);
  const Var hertz = to_hertz(wide(iota(points)) * (to_mel(node[4]) - low) / wide(points) + low);
  const Var edges = apply(Fn::kFloor, hertz * wide(length + 1) / wide(node[2]));
  const Var left = slice(edges, {0}, {-2}, {0});
  const Var peak = slice(edges, {1}, {-1}, {0});
  const Var right = slice(edges, {2}, {kEnd}, {0});
  const Var bin = unsqueeze(wide(iota(length / 2 + 1)), {1});
  const Var slope = select(less(bin, peak), (bin - left) / maximum(peak - left, 1),
                           (right - bin) / maximum(right - peak, 1));
  return cast(select(equal(bin, peak), 1, maximum(slope, 0)),
              node.dtype("output_datatype", DType::kFloat32));
}

constexpr OperatorImporter kSignal[] = {
    {"BlackmanWindow", [](const Call& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
    {"DFT", dft},
    {"HammingWindow", hamming_window},
    {"HannWindow", [](const Call& n) { return cosine_window(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", mel_weight_matrix},
    {"STFT", stft},
};

}  // namespace

OperatorImporters signal_importers() { return kSignal; }

}  // namespace skiff::onnx
