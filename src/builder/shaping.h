// Shorthands for the operators that measure, rearrange and reduce tensors.
#pragma once

#include "builder/builder.h"

namespace skiff {

/// A list of integers: a Var of rank 1, or numbers in braces.
class Integers {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Integers(Var var) : var_(var), is_var_(true) {}
  Integers(std::initializer_list<int64_t> numbers) : numbers_(numbers) {}
  Integers(std::vector<int64_t> numbers) : numbers_(std::move(numbers)) {}
  Integers(const Shape& numbers) : numbers_(numbers.begin(), numbers.end()) {}
  // NOLINTEND(google-explicit-constructor)

  /// An absent Var stays absent.
  Var in(Builder& builder) const { return is_var_ ? var_ : builder.integers(numbers_); }

 private:
  Var var_;
  std::vector<int64_t> numbers_;
  bool is_var_ = false;
};

/// The end of a slice that runs to the end of its axis.
inline constexpr int64_t kEnd = INT64_MAX;

/// int64 [rank]
Var shape_of(Var x);
/// int64 [1]: the size of one axis. It is a constant as soon as that size is known.
Var dim(Var x, int64_t axis);

/// -1 is inferred, and 0 means 0.
Var reshape(Var x, const Integers& shape);
Var squeeze(Var x, const Integers& axes);
Var unsqueeze(Var x, const Integers& axes);
/// Makes one axis of those from `first` to `last`, inclusive.
Var merge_axes(Var x, int64_t first, int64_t last);
Var transpose(Var x, const Shape& permutation);
Var slice(Var x, const Integers& starts, const Integers& ends, const Integers& axes,
          const Integers& steps = Var());
Var concat(const Vars& parts, int64_t axis);
Var expand(Var x, const Integers& shape);
/// Whole slices along `axis`, like numpy.take.
Var take(Var x, Var indices, int64_t axis);
/// int64 0, 1, ... up to the single element of `count`.
Var iota(Var count);

/// Absent axes mean all.
Var reduce(op::Reduce::Kind kind, Var x, const Integers& axes, bool keep_dims);

}  // namespace skiff
