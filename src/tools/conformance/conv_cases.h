// The kinds of convolution that have kernels of their own, for any element type. An `Element` makes
// an input of a shape, and a layer with random weights.
#pragma once

#include "tools/conformance/layers.h"

namespace skiff::conformance {

template <class Element>
Var image(CaseBuilder& m, int64_t channels, int64_t least_side = 1, int64_t most_side = 20) {
  return Element::input(
      m, {m.batch(), channels, m.size(least_side, most_side), m.size(least_side, most_side)});
}

template <class Element>
Vars conv_any(CaseBuilder& m) {
  const Var x = image<Element>(m, m.channels(24));
  const Window window = any_window(m, spatial_sizes(x), 5);
  return Element::layer(m, x, m.channels(40), window);
}

template <class Element>
Vars conv_pointwise(CaseBuilder& m) {
  const Var x = image<Element>(m, m.channels(130));
  const Window window = square(1, m.pick({1, 1, 1, 2}));
  return Element::layer(m, x, m.channels(150), window);
}

template <class Element>
Vars conv_3x3(CaseBuilder& m) {
  const Var x = image<Element>(m, m.channels(40), 3);
  const Window window = usual_window(m, 3, m.pick({1, 2}));
  return Element::layer(m, x, m.channels(70), window);
}

/// A network's last layers: long sums, few pixels.
template <class Element>
Vars conv_deep(CaseBuilder& m) {
  const Var x = image<Element>(m, m.channels(600), 1, 7);
  const Window window = square(m.pick({1, 1, 3}));
  return Element::layer(m, x, m.channels(130), window);
}

template <class Element>
Vars conv_stem(CaseBuilder& m) {
  const Var x = image<Element>(m, m.pick({3, 3, 1, 4}), 7, 50);
  const Window window = m.in_turn({usual_window(m, 3, 2), usual_window(m, 7, 2), square(3),
                                   usual_window(m, 5, 1), usual_window(m, 4, 4)});
  return Element::layer(m, x, m.channels(64), window);
}

template <class Element>
Vars conv_depthwise(CaseBuilder& m) {
  const int64_t kernel = m.in_turn({3, 5, 3, 7});
  const Var x = image<Element>(m, m.channels(80), m.chance() ? kernel : 1, 24);
  const int64_t stride = m.pick({1, 2});
  const bool fits = std::min(x.size(2), x.size(3)) >= kernel;
  Window window = fits ? usual_window(m, kernel, stride) : square(kernel, stride);
  if (m.chance(0.15)) window.strides = {2, 1};
  if (m.chance(0.2)) window = any_window(m, spatial_sizes(x), 7);
  return Element::layer(m, x, x.size(1), window, x.size(1));
}

template <class Element>
Vars conv_grouped(CaseBuilder& m) {
  const int64_t groups = m.size(2, 8);
  const Var x = image<Element>(m, groups * m.pick({1, 2, 3, 4, 8, 16}), 1, 14);
  const Window window = m.chance() ? square(m.pick({1, 3})) : any_window(m, spatial_sizes(x), 3);
  return Element::layer(m, x, groups * m.pick({1, 2, 4, 5, 8, 16}), window, groups);
}

template <class Element>
Vars conv_1d(CaseBuilder& m) {
  const Var x = Element::input(m, {m.batch(), m.channels(24), m.size(1, 100)});
  const Window window = any_window(m, spatial_sizes(x), 7);
  if (m.chance()) return Element::layer(m, x, x.size(1), window, x.size(1));
  return Element::layer(m, x, m.channels(24), window);
}

}  // namespace skiff::conformance
