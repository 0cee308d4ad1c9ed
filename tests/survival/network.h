// A small network with free sizes, and with a little of everything that allocates.
#pragma once

#include "core/support.h"
#include "runtime/model_state.h"
#include "skiff/skiff.h"

namespace skiff {

inline Model small_network() {
  Builder b;
  Window window = Window::of({3, 3});
  window.pads_begin = window.pads_end = {1, 1};
  const Var image = b.input(floats({1, 3, kFree, kFree}));
  const Var stem = maximum(b.add(op::Conv{window}, {image, b.constant(noise({16, 3, 3, 3}))}), 0);
  const Var spread = b.add(op::Conv{window, 16}, {stem, b.constant(noise({16, 1, 3, 3}))});
  const Var mixed = b.add(op::Conv{window}, {spread, b.constant(noise({16, 16, 3, 3}))}) + stem;
  const Var rows = reshape(mixed, {16, -1});
  const Var scores = b.add(op::MatMul{}, {transpose(rows, {1, 0}), b.constant(noise({16, 5}))});
  const Var shares = b.add(op::Softmax{}, {scores});
  return make_model({.graph = b.finish({shares, b.add(op::NonZero{}, {less(shares, 0.5)})})});
}

inline std::vector<double> answer(Predictor& predictor, const Tensor& image) {
  return to_doubles(predictor.run(image)[0].tensor);
}

}  // namespace skiff
