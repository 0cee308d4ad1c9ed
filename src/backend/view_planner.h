// Decides where the values of a region lie, so that data movement mostly costs no step.
//
// Looking back, the result of a Transpose, Slice or Expand, and of most Reshapes, is an alias: new
// strides over its operand. Looking ahead, a value that is to be joined, rearranged or returned is
// written straight to its destination:
//
//   a = Conv(x)    b = Conv(x)    y = Concat(a, b)    a and b are placed within y, so y is no step
//
// A back end plans its nodes in order, and asks here for their operands and results. It supplies
// only what it can address: memory, and which views its kernels can write.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "backend/movement.h"

namespace skiff {

/// What a back end's kernels can do with any tensor.
struct Addressing {
  /// Other nodes may read a value from its destination, which may be the caller's tensor.
  bool reads_destinations = false;
  /// They write with any strides, so a result may be laid out for a node far ahead, and reached
  /// through a whole chain of Reshapes and Transposes.
  bool writes_any_strides = false;
};

/// A Layout says how a kernel will write its result. A View is false until it lies somewhere. It
/// has `shape` and `strides`, and gives other views of its memory: part(axis, start, count),
/// transposed(permutation) and restrided(shape, strided), whose offset counts from its own.
template <class View, class Layout>
class ViewPlanner {
 public:
  ViewPlanner(const ViewPlanner&) = delete;
  ViewPlanner& operator=(const ViewPlanner&) = delete;

  const Graph& graph;
  const Uses uses;

  /// The one node that reads the value, if it reads it once and the region does not return it.
  const Node* sole_reader(ValueId id) const {
    const bool alone = uses.count[id] == 1 && uses.last[id] < std::ssize(graph.nodes);
    return alone ? &graph.nodes[uses.last[id]] : nullptr;
  }

  /// Where an operand lies.
  View view(ValueId id) {
    if (!views_[id]) {
      assert(graph.is_constant(id));
      views_[id] = constant_view(id);
    }
    return views_[id];
  }

  /// Decides where a result goes, unless that is decided.
  View place(ValueId id, const Layout& layout) {
    if (!views_[id]) views_[id] = destination(id, layout);
    if (!views_[id]) give_memory(id, layout);
    return views_[id];
  }

  /// Says that a result is another view of the operand `source`.
  void alias(ValueId id, ValueId source, const View& view) {
    views_[id] = view;
    facts_[id].written_into = nullptr;
    facts_[id].is_alone = facts_[source].is_alone = false;
  }

  /// Plans a Transpose, Slice, Expand or Reshape as no step. False for a Reshape that needs a copy.
  bool plan_as_view(const Node& node) {
    const ValueId source = node.inputs[0];
    const ValueId result = node.output();
    if (facts_[source].written_into == &node) return true;
    const View input = view(source);
    View output;
    if (const auto* transpose = node.as<op::Transpose>()) {
      output = input.transposed(transpose->permutation);
    } else if (!node.is<op::Reshape>()) {
      output = input.restrided(graph.shape(result), viewed_as(graph, node, {0, input.strides}));
    } else if (!views_[result]) {
      output = reshaped(input, graph.shape(result));
    }
    if (output) alias(result, source, output);
    return static_cast<bool>(output);
  }

  /// Whether an operand of a Concat has yet to be copied to its concat_part().
  bool needs_copy(const Node& concat, size_t slot) const {
    const ValueId id = concat.inputs[slot];
    return graph.shape(id).elements() > 0 &&
           (facts_[id].written_into != &concat || facts_[id].slot != slot);
  }

  /// Where an operand of a Concat belongs. The first to ask decides the layout of the whole.
  View concat_part(const Node& concat, size_t slot, const Layout& layout) {
    if (const View part = shuffled_part(concat, slot)) return part;
    const int axis = axis_of(concat);
    int64_t start = 0;
    for (size_t i = 0; i < slot; ++i) start += graph.shape(concat.inputs[i])[axis];
    return place(concat.output(), concat_layout(concat, layout))
        .part(axis, start, graph.shape(concat.inputs[slot])[axis]);
  }

  /// The same elements under another shape; false if that takes a copy.
  static View reshaped(const View& view, const Shape& shape) {
    const std::optional<Shape> strides = reshaped_strides(view.shape, view.strides, shape);
    return strides ? view.restrided(shape, {0, *strides}) : View{};
  }

 protected:
  /// The back end then fills in views_ for the region's inputs, and outputs_.
  ViewPlanner(const Graph& region, Addressing addressing)
      : graph(region),
        uses(region),
        views_(region.values.size()),
        addressing_(addressing),
        facts_(region.values.size()) {
    for (const Node& node : graph.nodes) {
      if (!node.is<op::Concat>()) continue;
      for (size_t slot = node.inputs.size(); slot-- > 0;) {
        facts_[node.inputs[slot]] = {.concat = &node, .slot = slot};
      }
    }
  }
  virtual ~ViewPlanner() = default;

  virtual View constant_view(ValueId id) = 0;
  /// Memory for this value alone.
  virtual View allocate(ValueId id, const Layout& layout) = 0;
  virtual bool can_write(const View& view, const Layout& layout) const = 0;
  /// For the result of a Concat, one part of which is written this way.
  virtual Layout concat_layout(const Node& concat, const Layout& part) const = 0;
  /// For a value that is written through a Reshape or a Transpose, and so must have no gaps.
  virtual Layout dense_layout(ValueId id) const = 0;

  /// Whether the value has memory of its own, of which no other value is a view.
  bool is_alone(ValueId id) const { return facts_[id].is_alone; }

  std::vector<View> views_;
  /// The caller's tensors. The back end copies an output that ended up elsewhere.
  std::map<ValueId, View> outputs_;

 private:
  struct Facts {
    const Node* concat = nullptr;  ///< the last that reads the value, first as operand `slot`
    size_t slot = 0;
    const Node* written_into = nullptr;  ///< the reader in whose result it lies
    bool is_alone = false;
  };

  static int axis_of(const Node& concat) { return static_cast<int>(concat.as<op::Concat>()->axis); }
  bool is_output(ValueId id) const { return uses.last[id] == std::ssize(graph.nodes); }

  void give_memory(ValueId id, const Layout& layout) {
    views_[id] = allocate(id, layout);
    facts_[id].is_alone = true;
  }

  /// The place within a later value where this one would end up anyway; false if there is none.
  View destination(ValueId id, const Layout& layout) {
    if (uses.count[id] > 1 && !addressing_.reads_destinations) return {};
    if (is_output(id)) return can_write(outputs_.at(id), layout) ? outputs_.at(id) : View{};
    const Node* reader = facts_[id].concat != nullptr ? facts_[id].concat : sole_reader(id);
    if (reader == nullptr) return {};
    View wanted;
    if (reader->is<op::Concat>()) {
      wanted = concat_part(*reader, facts_[id].slot, layout);
    } else if (reader->is<op::Reshape>() || reader->is<op::Transpose>()) {
      wanted = behind_rearrangement(*reader);
    }
    if (!wanted || !can_write(wanted, layout)) return {};
    facts_[id].written_into = reader;
    facts_[reader->output()].is_alone = false;
    return wanted;
  }

  /// The operand of a Reshape or a Transpose, as a view of where the result is to be.
  View behind_rearrangement(const Node& node) {
    const ValueId source = node.inputs[0];
    const ValueId result = node.output();
    const auto* transpose = node.as<op::Transpose>();
    if (!views_[result] && (addressing_.writes_any_strides || is_output(result))) {
      views_[result] = destination(result, dense_layout(result));
    }
    // A Reshape can seldom be a view of a Transpose, but a Transpose is always a view of a dense
    // result. So the Reshape's result is made dense, or the Transpose's if no chain is followed.
    const int maker = uses.producer[source];
    const bool starts_here =
        addressing_.writes_any_strides
            ? transpose == nullptr && maker >= 0 && graph.nodes[maker].template is<op::Transpose>()
            : transpose != nullptr;
    if (!views_[result] && starts_here) give_memory(result, dense_layout(result));
    if (!views_[result]) return {};
    if (transpose == nullptr) return reshaped(views_[result], graph.shape(source));
    Shape inverse = transpose->permutation;
    for (int axis = 0; axis < inverse.rank(); ++axis) inverse[transpose->permutation[axis]] = axis;
    return views_[result].transposed(inverse);
  }

  /// In a channel shuffle the joined tensor is no strided view of the result, but each part is.
  View shuffled_part(const Node& concat, size_t slot) {
    const ValueId whole = concat.output();
    const Node* reshape = sole_reader(whole);
    if (!addressing_.writes_any_strides || views_[whole] || reshape == nullptr ||
        !reshape->is<op::Reshape>()) {
      return {};
    }
    const int axis = axis_of(concat);
    const ValueId parts = reshape->output();
    const Shape& part = graph.shape(concat.inputs[slot]);
    const Shape& split = graph.shape(parts);
    const auto is_like_part = [&](ValueId id) { return graph.shape(id) == part; };
    if (!std::all_of(concat.inputs.begin(), concat.inputs.end(), is_like_part) ||
        split.rank() != part.rank() + 1 || split.slice(0, axis) != part.slice(0, axis) ||
        split.slice(axis + 1, split.rank()) != part.slice(axis, part.rank())) {
      return {};
    }
    if (!views_[parts]) views_[parts] = destination(parts, dense_layout(parts));
    if (!views_[parts]) return {};
    facts_[whole].written_into = reshape;
    return reshaped(views_[parts].part(axis, static_cast<int64_t>(slot), 1), part);
  }

  Addressing addressing_;
  std::vector<Facts> facts_;  // by value
};

}  // namespace skiff
