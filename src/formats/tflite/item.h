// A tensor of the file, as a value of the graph with its axes in some order.
//
// The file's images are NHWC and the graph's are NCHW. A convolution asks for its input in that
// order and gives its result in it. Most other operators work in whichever order they find, and
// TRANSPOSE only changes the order. So a Transpose is added only where the order of the elements
// shows: at the model's edges, and before a RESHAPE.
#pragma once

#include <map>
#include <memory>

#include "builder/arithmetic.h"
#include "builder/axes.h"

namespace skiff::tflite {

struct Item {
  using Transposes = std::map<std::vector<int64_t>, Tensor>;

  /// For a quantised tensor, the real numbers that it stands for.
  Var var;
  /// Axis i of `var` is the file's axis order[i]. Empty for the file's own order.
  Shape order;
  /// For a quantised constant, the operands of the Dequantize that makes `var`. Rearranging those
  /// leaves the weights in sight of the integer passes.
  Vars levels;
  /// For a constant, its Transposes so far, by their permutation. Layers may share weights.
  std::shared_ptr<Transposes> transposes;
  Var imaginary;         ///< the other part of complex numbers
  std::string resource;  ///< for a variable's handle, which has no `var`

  int rank() const { return var.rank(); }
  bool is_constant() const { return !levels.empty() || (var && var.constant()); }
  /// `order`, spelt out.
  Shape axes() const;
  /// The axis of `var` for one of the file's, which may count from the end.
  int position(int64_t axis) const;
  /// int64 [rank]: position() of each of the file's axes.
  Var positions() const;
  int64_t size(int64_t axis) const { return var.size(position(axis)); }

  /// Another value in the same order.
  Item with(Var other) const { return {other, order}; }
  Var in_order(const Shape& wanted) const;
  Var in_file_order() const;
  /// The same, but a quantised constant becomes a constant of floats.
  Var folded() const;
  /// Axis i of the result is this one's axis sources[i], or for -1 a new one of size 1. Axes that
  /// are left out must have size 1.
  Item regrouped(const Shape& sources) const;
};

using Items = std::vector<Item>;

/// 0, 1, ...
Shape file_order(int rank);
/// The order of the graph's images: N, C and then the spatial axes.
Shape channels_first(int rank);
inline Item as_image(Var x) { return {x, channels_first(x.rank())}; }

/// Operands that broadcast against each other, or are joined, in the order of one of them.
struct Aligned {
  explicit Aligned(const Items& items);

  Vars vars;
  Shape order;
};

}  // namespace skiff::tflite
