// The Fourier transform, as MatMuls by sines and cosines, and the ways back to real numbers. The
// cost grows with the square of a frame's length, which suits frames of speech.
#include <numbers>
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// [inputs, outputs] each: the real and the imaginary parts of a transform of this length.
std::pair<Var, Var> fourier_terms(Var inputs, Var outputs, Var length) {
  const Var steps = apply(Fn::kMod, unsqueeze(iota(inputs), {1}) * iota(outputs), length);
  const Var angles =
      cast(steps, DType::kFloat64) * (-2 * std::numbers::pi) / cast(length, DType::kFloat64);
  return {cast(apply(Fn::kCos, angles), DType::kFloat32),
          cast(apply(Fn::kSin, angles), DType::kFloat32)};
}

/// An input is cut to the lengths, or filled up with zeros.
Item real_fourier_2d(const Call& call) {
  const auto product = [&](Var a, Var b) { return call.builder().add(op::MatMul{}, {a, b}); };
  const Var height = part_of(call.integers(1), 0, 0);
  const Var width = part_of(call.integers(1), 0, 1);
  const Var x = slice(call[0], {0, 0}, call.integers(1), {-2, -1});
  const auto [cosines, sines] = fourier_terms(dim(x, -1), width / 2 + 1, width);
  const Var real = product(x, cosines);
  const Var imaginary = product(x, sines);
  if (height.constant() && height.constant().values<int64_t>()[0] == 1)
    return {.var = real, .imaginary = imaginary};
  const auto [down_cosines, down_sines] = fourier_terms(height, dim(x, -2), height);
  return {.var = product(down_cosines, real) - product(down_sines, imaginary),
          .imaginary = product(down_cosines, imaginary) + product(down_sines, real)};
}

Item magnitude(const Call& call) {
  const Item& z = call.item(0);
  return z.with(apply(Fn::kSqrt, z.var * z.var + z.imaginary * z.imaginary));
}

constexpr OperatorImporter kSignalImporters[] = {
    {"COMPLEX_ABS", magnitude, kComplex},
    {"IMAG", [](const Call& n) { return n.item(0).with(n.item(0).imaginary); }, kComplex},
    {"REAL", [](const Call& n) { return n.item(0).with(n.item(0).var); }, kComplex},
    {"RFFT2D", real_fourier_2d},
};

}  // namespace

OperatorImporters signal_importers() { return kSignalImporters; }

}  // namespace skiff::tflite
