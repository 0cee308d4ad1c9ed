// Builds a PlanReport while a run goes by. Stages are joined up by the tensors that pass between.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/compiled_stage.h"
#include "skiff/predictor.h"

namespace skiff {

class Reporter {
 public:
  explicit Reporter(const NamedTensors& inputs);

  void add_stage(const PartitionedGraph& partitioned, std::span<const Device> devices,
                 std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void add_dynamic(const Node& node, std::span<const Tensor> operands,
                   std::span<const Tensor> results);

  /// The nodes, with the model's own names for its outputs.
  PlanReport finish(const NamedTensors& outputs);

 private:
  std::string new_name();
  void remember(const Tensor& tensor, const std::string& name);
  std::string name_of(const Tensor& tensor) const;

  PlanReport report_;
  std::map<const void*, NamedTensor> known_;  ///< holds the tensors, so no address comes twice
  int names_ = 0;
};

}  // namespace skiff
