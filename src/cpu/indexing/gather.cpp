// Gather and Scatter, of slices, elements or points. Both turn their indices into offsets, a block
// at a time, and differ only in the direction of the copy.
#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "cpu/plan_functions.h"
#include "ir/packing.h"

namespace skiff::cpu {
namespace {

constexpr int64_t kBlockPicks = 256;

/// An operand of indices into some axes of a shape.
struct Indices {
  Indices(const Graph& graph, const Node& node, Address place, const Shape& indexed)
      : address(place),
        is_wide(graph.dtype(node.inputs[1]) == DType::kInt64),
        shape(indexed),
        layer(describe(node)) {}

  int64_t wrapped(int64_t index, int axis) const {
    if (index < -shape[axis] || index >= shape[axis]) {
      fail("{}: index {} is outside axis {} of shape {}", layer, index, axis, shape);
    }
    return index < 0 ? index + shape[axis] : index;
  }
  int64_t at(const Task& task, int64_t i, int axis) const {
    return wrapped(is_wide ? task.at<int64_t>(address)[i] : task.at<int32_t>(address)[i], axis);
  }

  Address address;
  bool is_wide;
  Shape shape;
  std::string layer;
};

/// The runs of a dense tensor that some indices pick: `count` of them, of `length` elements each.
class Picks {
 public:
  int64_t count;
  int64_t length = 1;

  Picks(Planner& planner, const Node& node, op::Indexing indexing, int64_t axis)
      : count(planner.graph.shape(node.inputs[1]).elements()),
        indices_(planner.graph, node, planner.read_dense(node.inputs[1]),
                 planner.graph.shape(node.inputs[0])),
        indexing_(indexing),
        axis_(static_cast<int>(axis)),
        positions_(planner.graph.shape(node.inputs[1])),
        strides_(dense_strides(indices_.shape)) {
    const Shape& shape = indices_.shape;
    if (indexing == op::Indexing::kSlices) {
      count *= shape.slice(0, axis_).elements();
      length = strides_[axis_];
    } else if (indexing == op::Indexing::kPoints) {
      count /= positions_.back();
      length = strides_[axis_ + positions_.back() - 1];
    }
  }

  /// The offset of each pick of a range. Throws Error for an index outside its axis.
  void locate(const Task& task, Range picks, int64_t* offsets) const {
    switch (indexing_) {
      case op::Indexing::kSlices: return locate_slices(task, picks, offsets);
      case op::Indexing::kElements: return locate_elements(task, picks, offsets);
      case op::Indexing::kPoints: return locate_points(task, picks, offsets);
    }
  }

 private:
  void locate_slices(const Task& task, Range picks, int64_t* offsets) const {
    const int64_t in_block = positions_.elements();
    int64_t block = picks.first / in_block;
    for (int64_t i = 0, next = picks.first % in_block; i < picks.count; ++i) {
      offsets[i] = (block * indices_.shape[axis_] + indices_.at(task, next, axis_)) * length;
      if (++next < in_block) continue;
      next = 0;
      ++block;
    }
  }

  void locate_elements(const Task& task, Range picks, int64_t* offsets) const {
    const int last = positions_.rank() - 1;
    const int64_t stride = strides_[axis_];
    for (int64_t pick = picks.first; pick < picks.end();) {
      int64_t offset = 0;
      int64_t rest = pick;
      for (int axis = last; axis >= 0; rest /= positions_[axis--]) {
        if (axis != axis_) offset += rest % positions_[axis] * strides_[axis];
      }
      const int64_t end = std::min(round_up(pick + 1, positions_[last]), picks.end());
      for (; pick < end; ++pick, offset += axis_ == last ? 0 : 1) {
        *offsets++ = offset + indices_.at(task, pick, axis_) * stride;
      }
    }
  }

  void locate_points(const Task& task, Range picks, int64_t* offsets) const {
    const auto coordinates = static_cast<int>(positions_.back());
    const int64_t in_batch = positions_.slice(axis_, positions_.rank() - 1).elements();
    for (int64_t pick = picks.first; pick < picks.end(); ++pick) {
      int64_t slice = axis_ > 0 ? pick / in_batch : 0;
      for (int i = 0; i < coordinates; ++i) {
        slice = slice * indices_.shape[axis_ + i] +
                indices_.at(task, pick * coordinates + i, axis_ + i);
      }
      *offsets++ = slice * length;
    }
  }

  Indices indices_;
  op::Indexing indexing_;
  int axis_;
  Shape positions_;  // the shape of the indices
  Shape strides_;
};

/// Adds a step that calls body(task, block, offsets) for all the picks, in order within each task.
template <class Body>
void add_pick_step(Planner& planner, const char* kernel, const Picks& picks, int64_t tasks,
                   Body body) {
  planner.add({.kernel = kernel, .tasks = tasks, .body = [=](const Task& task) {
                 for_blocks(part_of(picks.count, tasks, task.index), kBlockPicks, [&](Range block) {
                   std::array<int64_t, kBlockPicks> offsets;
                   picks.locate(task, block, offsets.data());
                   body(task, block, offsets.data());
                 });
               }});
}

/// A copy of one element is a single instruction, if its size is known.
void copy_pick(std::byte* to, const std::byte* from, int64_t bytes) {
  switch (bytes) {
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, static_cast<size_t>(bytes));
  }
}

float combined(op::Scatter::Reduction how, float old, float update) {
  using enum op::Scatter::Reduction;
  if (how == kAdd) return old + update;
  if (how == kMul) return old * update;
  return (how == kMax ? update > old : update < old) || std::isnan(update) ? update : old;
}

Address write_dense(Planner& planner, const Node& node) {
  return planner.write(node.output(), Folding::flat(planner.graph.shape(node.output()))).origin;
}

}  // namespace

const char* refuses_indices(const Graph& graph, const Node& node) {
  const DType indices = graph.dtype(node.inputs[1]);
  return indices == DType::kInt32 || indices == DType::kInt64 ? nullptr
                                                              : "indices are not int32 or int64";
}

const char* refuses_scatter(const Graph& graph, const Node& node) {
  const bool replaces = node.as<op::Scatter>()->reduction == op::Scatter::Reduction::kReplace;
  if (replaces || graph.dtype(node.output()) == DType::kFloat32)
    return refuses_indices(graph, node);
  return "the CPU kernel combines updates only in float32";
}

void plan_gather(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const ValueId indices = node.inputs[1];
  const auto [indexing, axis] = *node.as<op::Gather>();
  if (indexing == op::Indexing::kSlices && graph.is_constant(indices) &&
      graph.shape(indices).elements() == 1) {
    const int64_t index =
        Indices(graph, node, {}, graph.shape(node.inputs[0]))
            .wrapped(to_integers(graph.constant(indices))[0], static_cast<int>(axis));
    const View slice = planner.view(node.inputs[0]).part(static_cast<int>(axis), index, 1);
    return planner.alias(node.output(), node.inputs[0],
                         Planner::reshaped(slice, graph.shape(node.output())));
  }

  const Address table = planner.read_dense(node.inputs[0]);
  const Picks picks(planner, node, indexing, axis);
  const Address out = write_dense(planner, node);
  const auto element = static_cast<int64_t>(size_of(graph.dtype(node.output())));
  const int64_t bytes = picks.length * element;
  const int64_t tasks = std::min(picks.count, planner.tasks_for(picks.count * (4 + bytes / 8)));
  add_pick_step(planner, "gather", picks, tasks,
                [=](const Task& task, Range block, const int64_t* offsets) {
                  const std::byte* from = task.at<std::byte>(table);
                  std::byte* to = task.at<std::byte>(out) + block.first * bytes;
                  for (int64_t i = 0; i < block.count; ++i)
                    copy_pick(to + i * bytes, from + offsets[i] * element, bytes);
                });
}

void plan_scatter(Planner& planner, const Node& node) {
  const op::Scatter scatter = *node.as<op::Scatter>();
  const Picks picks(planner, node, scatter.indexing, scatter.axis);
  const Address updates = planner.read_dense(node.inputs[2]);
  const View input = planner.view(node.inputs[0]);
  const View result = planner.place(node.output(), Folding::flat(input.shape));
  planner.add_copy(input, result);
  const auto element = static_cast<int64_t>(size_of(result.dtype));

  // One task, since updates to one place apply in their order.
  add_pick_step(planner, "scatter", picks, 1,
                [=, out = result.origin, length = picks.length](const Task& task, Range block,
                                                                const int64_t* offsets) {
                  for (int64_t i = 0; i < block.count; ++i) {
                    const int64_t first = (block.first + i) * length;
                    if (scatter.reduction == op::Scatter::Reduction::kReplace) {
                      copy_pick(task.at<std::byte>(out) + offsets[i] * element,
                                task.at<std::byte>(updates) + first * element, length * element);
                      continue;
                    }
                    float* to = task.at(out) + offsets[i];
                    std::transform(to, to + length, task.at(updates) + first, to,
                                   [&](float old, float update) {
                                     return combined(scatter.reduction, old, update);
                                   });
                  }
                });
}

void plan_packed_gather(Planner& planner, const Node& node) {
  const PanelLayout layout(node.as<op::PackedGather>()->matrix);
  const Address table = planner.read_dense(node.inputs[0]);
  const Indices indices(planner.graph, node, planner.read_dense(node.inputs[1]),
                        {layout.columns, layout.depth});
  const Address out = write_dense(planner, node);
  const int64_t count = planner.graph.shape(node.inputs[1]).elements();
  const int64_t tasks = std::min(count, planner.tasks_for(4 * count * layout.depth));
  const auto body = [=](const Task& task) {
    const Range picks = part_of(count, tasks, task.index);
    for (int64_t i = picks.first; i < picks.end(); ++i) {
      unpack_column(layout, task.at<void>(table), indices.at(task, i, 0),
                    task.at(out) + i * layout.depth);
    }
  };
  planner.add({.kernel = "gather_packed", .tasks = tasks, .body = body});
}

}  // namespace skiff::cpu
