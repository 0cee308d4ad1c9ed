#include "runtime/eager.h"

#include "reference/attention.h"
#include "reference/evaluate.h"

namespace skiff {

bool repays_planning(const Node& node, std::span<const Tensor> operands) {
  // A plan for one node takes about 20 microseconds, and the reference 5 nanoseconds an element.
  constexpr int64_t kFewestElements = 4096;
  if (info(node.op).kind != OpInfo::kCompute || node.is<op::Attention>() ||
      node.is<op::UpdateCache>()) {
    return false;
  }
  return reference::result_types(node.op, operands)[0].shape.elements() >= kFewestElements ||
         std::any_of(operands.begin(), operands.end(),
                     [](const Tensor& operand) { return operand.elements() >= kFewestElements; });
}

std::optional<EagerKernel> run_eagerly(const Node& node, std::span<const Tensor> operands,
                                       Tensor& result, ExecutionContext& execution) {
  const auto* attention = node.as<op::Attention>();
  const bool in_place = node.is<op::UpdateCache>() && result && result.data() == operands[0].data();
  if (attention == nullptr && !in_place) return std::nullopt;
  const Type type = reference::result_types(node.op, operands)[0];
  if (in_place) {
    if (type != Type::of(result)) return std::nullopt;
    reference::write_cache_rows(result, operands[1], operands[2]);
    return EagerKernel{"update_cache", "cpu"};
  }
  Tensor mixed(type.dtype, type.shape);
  for (const Device& device : execution.devices) {
    if (!device.is_host || !device.backend->attend(*attention, operands, mixed)) continue;
    execution.throw_if_cancelled();
    result = mixed;
    return EagerKernel{"attention", device.backend->device()};
  }
  return std::nullopt;
}

}  // namespace skiff
