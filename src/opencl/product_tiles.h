// The tiles that a product can run in, ranked by a model of their cost.
#pragma once

#include "opencl/step.h"

namespace skiff::opencl {

struct ProductSize {
  int64_t groups = 1;
  int64_t pixels = 1;  ///< of the output, over the whole batch
  int64_t inputs = 1;  ///< channels in one group
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t depthwise_taps = 0;  ///< of a depthwise layer that is fused in front
  bool tensor_cores = false;
  bool half_weights = false;  ///< constant ones, packed in half
  bool may_stage = false;  ///< it has no window, so each pixel of the output reads one of the input
  bool raw_input = false;  ///< halves that the tensor cores can take as they lie
};

std::array<int64_t, 3> product_groups(const ProductSize& size, const Variant& variant);
int64_t product_local_bytes(const ProductSize& size, const Variant& variant);

/// The most promising first. Empty only if a fused layer does not fit local memory.
std::vector<Candidate> product_candidates(const Device& device, const ProductSize& size,
                                          int64_t group_limit);

/// The time that a step adds to a run, if its kernel takes `kernel_seconds`.
double with_launch(const Device& device, double kernel_seconds);
/// That time for a product in its best tile.
double product_seconds(const Device& device, const ProductSize& size);
/// That time for a kernel whose items each run `instructions` and move `bytes`.
double items_seconds(const Device& device, int64_t items, int64_t instructions, int64_t bytes);

}  // namespace skiff::opencl
