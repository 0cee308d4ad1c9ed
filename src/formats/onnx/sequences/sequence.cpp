#include "formats/onnx/sequences/sequence.h"

#include "builder/arithmetic.h"
#include "builder/axes.h"

namespace skiff::onnx {
namespace {

/// The columns of PackedSequence::layouts.
constexpr int64_t kCountColumn = 0;
constexpr int64_t kRankColumn = 1;
constexpr int64_t kSizesColumn = 2;
constexpr int64_t kLayoutColumns = kSizesColumn + Shape::kMaxRank;

int rank_or_any(Var x) { return x.ranked() ? x.rank() : PackedSequence::kAnyRank; }

/// One row of the layouts.
Var layout_of(Var x) {
  const Var spare = filled(x.builder(), {Shape::kMaxRank}, 0, DType::kInt64);
  const Var row = concat({dim(flatten(x), 0), rank_of(x), shape_of(x), spare}, 0);
  return reshape(slice(row, {0}, {kLayoutColumns}, {0}), {1, kLayoutColumns});
}

/// Of tensors that lie one after another.
PackedSequence consecutive(Var elements, Var layouts, int rank) {
  Builder& b = elements.builder();
  const Var counts = take(layouts, b.scalar(kCountColumn, DType::kInt64), 1);
  const Var starts = b.add(op::Cumulative{.exclusive = true}, {counts, b.integers({0})});
  return {elements, starts, layouts, rank};
}

/// int64 [1]: the position from the start, among `count`. The lookup fails for one outside them.
Var checked_position(Var position, Var count) {
  return take(iota(count), reshape(position, {1}), 0);
}

/// `rows`, with those from `first` up to `end` replaced by `others?`.
Var spliced(Var rows, Var first, Var end, Var others = {}) {
  Vars parts{slice(rows, {0}, first, {0}), slice(rows, end, {kEnd}, {0})};
  if (others) parts.insert(parts.begin() + 1, others);
  return concat(parts, 0);
}

}  // namespace

int common_rank(int a, int b) {
  if (a == PackedSequence::kNoTensors || b == PackedSequence::kNoTensors) return std::max(a, b);
  return a == b ? a : PackedSequence::kAnyRank;
}

Var PackedSequence::length() const { return dim(starts, 0); }

Var PackedSequence::at(Var position) const {
  Builder& b = elements.builder();
  position = as_scalar(position);
  const Var layout = take(layouts, position, 0);
  const auto column = [&](int64_t index) { return take(layout, b.integers({index}), 0); };
  const Var sizes =
      take(layout, iota(rank >= 0 ? b.integers({rank}) : column(kRankColumn)) + kSizesColumn, 0);
  // A slice would be planned anew for each start.
  const Var indices = take(starts, position, 0) + iota(column(kCountColumn));
  return reshape(take(elements, indices, 0), sizes);
}

PackedSequence PackedSequence::erased(Var position) const {
  const Var first = checked_position(position, length());
  return {elements, spliced(starts, first, first + 1), spliced(layouts, first, first + 1), rank};
}

PackedSequence PackedSequence::inserted(const PackedSequence& other, Var position) const {
  // The place after the last tensor has no negative number.
  const Var place =
      position ? checked_position(select(less(position, 0), position - 1, position), length() + 1)
               : length();
  return {concat({elements, other.elements}, 0),
          spliced(starts, place, place, other.starts + dim(elements, 0)),
          spliced(layouts, place, place, other.layouts), common_rank(rank, other.rank)};
}

PackedSequence Sequence::pack(Builder& builder) const {
  if (packed || !list) return packed.value_or(PackedSequence());
  Vars elements{builder.constant(Tensor(list->empty() ? dtype : list->front().dtype(), {0}))};
  Vars layouts{builder.constant(Tensor(DType::kInt64, {0, kLayoutColumns}))};
  int rank = PackedSequence::kNoTensors;
  for (const Var x : *list) {
    elements.push_back(flatten(x));
    layouts.push_back(layout_of(x));
    rank = common_rank(rank, rank_or_any(x));
  }
  return consecutive(concat(elements, 0), concat(layouts, 0), rank);
}

void SequenceCollector::give(const Vars& tensors, Vars& results) {
  ranks_.clear();
  for (const Var x : tensors) {
    results.insert(results.end(), {flatten(x), layout_of(x)});
    ranks_.push_back(rank_or_any(x));
  }
}

std::vector<PackedSequence> SequenceCollector::take(Vars& results) const {
  const size_t first = results.size() - kValues * ranks_.size();
  std::vector<PackedSequence> sequences;
  for (size_t i = 0; i < ranks_.size(); ++i) {
    const size_t own = first + kValues * i;
    sequences.push_back(consecutive(results[own], results[own + 1], ranks_[i]));
  }
  results.resize(first);
  return sequences;
}

std::vector<PackedSequence> generate_sequences(Var length, size_t width,
                                               const std::function<Vars(Var position)>& make) {
  SequenceCollector collector;
  const auto body = [&](const Vars& in) {
    Vars results{in[1]};
    collector.give(make(in[0]), results);
    return results;
  };
  Vars results = length.builder().loop(length, Var(), {}, body, SequenceCollector::kValues * width);
  return collector.take(results);
}

}  // namespace skiff::onnx
