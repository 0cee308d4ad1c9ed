// Sequences of tensors. One whose length the file fixes is a list during import, and costs nothing
// at run time. Any other is packed into three tensors, which branches and loops can pass on.
#pragma once

#include <functional>
#include <optional>

#include "builder/builder.h"

namespace skiff::onnx {

struct PackedSequence {
  /// What `rank` holds where the tensors have no rank in common, and where there are none.
  static constexpr int kAnyRank = -1;
  static constexpr int kNoTensors = -2;

  Var elements;  ///< those of all the tensors, in one list
  Var starts;    ///< int64 [n]: where each tensor's elements begin
  Var layouts;   ///< int64 [n,?]: each tensor's count of elements, its rank and its sizes
  int rank = kNoTensors;

  /// int64 [1]
  Var length() const;
  /// A position may count from the end. One outside the sequence fails the run.
  Var at(Var position) const;
  PackedSequence erased(Var position) const;
  /// With the tensors of `other` before that position; without one, at the end.
  PackedSequence inserted(const PackedSequence& other, Var position = {}) const;
};

/// It has one form at least.
struct Sequence {
  std::optional<Vars> list;
  std::optional<PackedSequence> packed;
  DType dtype = DType::kFloat32;  ///< for an empty list

  PackedSequence pack(Builder& builder) const;
};

int common_rank(int a, int b);

/// Makes sequences of tensors that a loop gives one by one, in time that grows with their size.
class SequenceCollector {
 public:
  /// The loop's last results are so many joined values for each sequence.
  static constexpr size_t kValues = 2;

  /// In the body: appends those values for this trip's tensors.
  void give(const Vars& tensors, Vars& results);
  /// After the loop: removes them from its results.
  std::vector<PackedSequence> take(Vars& results) const;

 private:
  std::vector<int> ranks_;
};

/// `width` sequences of `length` tensors, which `make` gives for each position.
std::vector<PackedSequence> generate_sequences(Var length, size_t width,
                                               const std::function<Vars(Var position)>& make);

}  // namespace skiff::onnx
