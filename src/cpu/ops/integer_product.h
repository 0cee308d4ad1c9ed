// The algorithms for int8 products. integer_product.cpp chooses among them.
#pragma once

#include <utility>

#include "base/memory.h"
#include "cpu/ops/integer_output.h"
#include "cpu/ops/staging.h"

namespace skiff::cpu {

/// The rows in a block of sums. 48 is whole tiles on every set, and a block may be a third taller.
inline constexpr int64_t kSumRows = 48;

/// Cuts a thread's scratch into parts that each start at a cache line.
class ScratchParts {
 public:
  /// Gives the new part's offset, in floats.
  int64_t add(int64_t bytes) {
    return std::exchange(floats_, checked_add(floats_, round_up(bytes, kAlignment) / 4));
  }
  int64_t floats() const { return floats_; }

  template <class T>
  static T* at(const Task& task, int64_t offset) {
    return reinterpret_cast<T*>(task.scratch + offset);
  }

 private:
  int64_t floats_ = 0;
};

/// Adds the step that a Product runs. It is made in place, since its copy constructor is large.
template <class Product, class... Arguments>
void add_product(Planner& planner, const char* kernel, const Arguments&... arguments) {
  const auto product = std::make_shared<const Product>(planner, arguments...);
  planner.add({kernel, product->tasks(), product->scratch_floats(), true,
               [product](const Task& task) { product->run(task); }, "int8"});
}

void plan_integer_conv_transpose(Planner& planner, const IntegerChain& chain);
/// Plans the chain and returns true, if the algorithm is exact for it and the fastest.
bool try_integer_depthwise(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes);
bool try_integer_listed(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes);
bool try_integer_winograd(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes);

}  // namespace skiff::cpu
