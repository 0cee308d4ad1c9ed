// The file's tensors as constants of the graph, each read once however often it is named, and what
// several nodes derive alike from the same operands.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "formats/onnx/item.h"
#include "formats/onnx/tensors.h"

namespace skiff::onnx {

class Constants {
 public:
  Constants(TensorReader reader, Builder& builder, Budget& budget)
      : reader_(std::move(reader)), builder_(builder), budget_(budget) {}

  /// `may_recur` is false for a tensor of the main graph, which is walked only once.
  Item of(const TensorProto& proto, bool may_recur);
  Item of(const SparseTensorProto& proto);

  /// A matrix transposed, which for a weight is done once for all the layers that share it.
  Var transposed(Var matrix);

  /// See Call::once.
  Vars once(std::string what, Vars operands, const std::function<Vars()>& derive);

  /// These bracket a branch or a loop body in the builder, whose values end with it.
  void enter_sub_graph() { open_graphs_.push_back(++last_graph_); }
  void leave_sub_graph() { open_graphs_.pop_back(); }

 private:
  struct Entry {
    Tensor tensor;
    Var value;
    int64_t graph = 0;  ///< the one that `value` belongs to
  };

  struct Derived {
    Vars values;
    int64_t graph = 0;
  };

  bool is_in_reach(int64_t graph) const;
  template <class Proto>
  Var shared(const Proto& proto);

  TensorReader reader_;
  Builder& builder_;
  Budget& budget_;
  std::unordered_map<const void*, Entry> entries_;
  /// By the original's elements, which the entry's tensor keeps alive.
  std::map<const void*, Entry> transposes_;
  std::map<std::pair<std::string, Vars>, Derived> derived_;
  std::vector<int64_t> open_graphs_ = {0};
  int64_t last_graph_ = 0;
};

}  // namespace skiff::onnx
