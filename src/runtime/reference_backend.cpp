// The reference kernels behind the back-end seam: the last fallback, and the device "reference".
#include <cstring>

#include "base/clock.h"
#include "ir/cost.h"
#include "passes/optimize.h"
#include "reference/evaluate.h"
#include "runtime/backends.h"

namespace skiff {
namespace {

class ReferencePlan final : public Plan {
 public:
  ReferencePlan(Graph graph, const Cancellation& cancelled)
      : graph_(std::move(graph)), uses_(graph_), cancelled_(cancelled) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           std::vector<StepProfile>* profile) override {
    std::vector<Tensor> values(graph_.values.size());
    for (size_t i = 0; i < inputs.size(); ++i) values[graph_.inputs[i]] = inputs[i];
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (cancelled_) return;
      const Node& node = graph_.nodes[index];
      const double start = now_seconds();
      reference::evaluate(graph_, node, values);
      for (const ValueId id : node.inputs) {
        if (id != kNone && uses_.last[id] == index) values[id] = {};
      }
      if (profile == nullptr) continue;
      profile->push_back({node.name, std::string(info(node.op).name), "reference",
                          computes_in_integers(node) ? "int8" : "fp32", start,
                          now_seconds() - start, count_macs(graph_, node),
                          count_bytes(graph_, node)});
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].bytes() == 0) continue;
      std::memcpy(outputs[i].data(), values[graph_.outputs[i]].data(), outputs[i].bytes());
    }
  }

 private:
  Graph graph_;
  Uses uses_;
  const Cancellation& cancelled_;
};

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(const BackendContext& context)
      : cancelled_(context.cancelled), in_integers_(context.options.precision == "int8") {}

  std::string device() const override { return "reference"; }
  std::string precision() const override { return "fp32"; }
  LoweringOptions lowering_options() const override {
    return {in_integers_ ? LoweringOptions::Quantized::kIntegers
                         : LoweringOptions::Quantized::kFloats};
  }

  Support supports(const Graph& graph, const Node& node) const override {
    // About a nanosecond for each multiply or byte.
    return {{},
            1e-9 * static_cast<double>(count_macs(graph, node)) +
                1e-9 * static_cast<double>(count_bytes(graph, node))};
  }

  std::unique_ptr<Plan> plan(const Graph& region) override {
    return std::make_unique<ReferencePlan>(region, cancelled_);
  }

 private:
  const Cancellation& cancelled_;
  bool in_integers_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const BackendContext& context) {
  return std::make_unique<ReferenceBackend>(context);
}

}  // namespace skiff
