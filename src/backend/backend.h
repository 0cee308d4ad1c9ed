// The seam between the runtime and a device.
//
// The runtime specialises the graph to the input shapes (passes/specialize.h says what then holds),
// asks each back end about each node, and hands every back end its regions. A region is a Graph of
// its own, and dense row-major tensors cross its edge. Fusions (passes/fusion/composites.h) and
// views (view_planner.h) are found by shared code. Layouts and the choice of algorithm are the back
// end's own affair, decided in plan() and never in run().
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/cancellation.h"
#include "backend/weight_cache.h"
#include "ir/graph.h"
#include "skiff/options.h"
#include "skiff/report.h"

namespace skiff {

/// A back end's answer about one node.
struct Support {
  std::string refusal;  ///< why it cannot run the node; empty if it can
  double seconds = 0;   ///< a rough time, to weigh against the cost of transfers

  explicit operator bool() const { return refusal.empty(); }
};

/// One region at one set of shapes. A Plan may refer to its Backend, which outlives it.
class Plan {
 public:
  virtual ~Plan() = default;

  /// Tensors come in the order of the region's inputs and outputs, with exactly their types. They
  /// are aligned only to their element size, must not be read past their ends, and do not overlap.
  /// The outputs are complete on return. With `profile`, appends one timed entry for each step,
  /// whose start_seconds is on the clock of base/clock.h. Without, allocates nothing.
  virtual void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                   std::vector<StepProfile>* profile) = 0;
};

/// The form in which a back end wants a model. All of a predictor's back ends get the first one's.
struct LoweringOptions {
  enum class Quantized : uint8_t {
    kFloats,    ///< quantised layers compute in floats, with the file's rounding and clamping
    kFaster,    ///< in integers (ir/integers.h), but for the layers that are faster in floats
    kIntegers,  ///< all in integers
  };
  Quantized quantized = Quantized::kFloats;
  bool epilogues = true;      ///< otherwise Maps stay nodes of their own
  bool keeps_caches = false;  ///< it has Backend::make_cache
};

/// A decoder's keys or values, [1,heads,rows,depth], in a device's own memory. A region has
/// `tensor` as a constant, of which only the place is fixed: op::UpdateCache writes there.
struct DeviceCache {
  Tensor tensor;
  std::shared_ptr<void> memory;  ///< must outlive the plans that use it
};

/// What makes one run's noise differ from another's.
struct RunCount {
  uint64_t entropy = 0;  ///< for a model without a seed
  uint64_t finished = 0;
};

/// What a back end is made from. All that it refers to outlives the back end.
struct BackendContext {
  const Options& options;
  /// Shared by all predictors of the model, on any thread.
  WeightCache& weights;
  /// A plan looks at it between steps, and returns early.
  const Cancellation& cancelled;
  /// The N of "opencl:N", or -1 for the best device.
  int device_index = -1;
  /// Whether the model declares every input size but the batch, so that new shapes will be rare.
  bool fixed_shapes = true;
  /// The names of the nodes that a precision plan keeps in fp32.
  std::vector<std::string> fp32_layers;
  /// The predictor's, so that all its engines draw the same noise in one run. Null is all zeros.
  const RunCount* runs = nullptr;
};

/// The layers, by name, that a device in half precision computes in fp32, and why.
enum class Fp32Reason : uint8_t { kPlan, kOverflow, kAccuracy };
using Fp32Layers = std::map<std::string, Fp32Reason, std::less<>>;

/// One device, for one predictor: its threads or queue, and the arena that its plans share.
/// One thread uses it at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  /// As Options::device and Options::precision spell them, such as "opencl:0" and "fp16".
  virtual std::string device() const = 0;
  virtual std::string precision() const = 0;

  virtual Support supports(const Graph& graph, const Node& node) const = 0;

  /// Every node of `region` is supported. Each of its outputs is made by one of its nodes, and is
  /// listed once. The plan copies what it needs: the graph does not outlive the call.
  virtual std::unique_ptr<Plan> plan(const Graph& region) = 0;

  /// The rest is optional.

  /// Whether plan() is to get this op::Composite, whose parts are all supported, and not the parts.
  virtual bool takes_whole(const Graph& /*region*/, const Node& /*composite*/) const {
    return false;
  }
  /// Computes an op::Attention on tensors in host memory with no plan, if it has such a kernel. The
  /// shape rule has accepted them.
  virtual bool attend(const op::Attention& /*attention*/, std::span<const Tensor> /*operands*/,
                      Tensor& /*result*/) {
    return false;
  }
  /// A cache that starts with the first `rows` of `kept`, which is on the host or is another such.
  virtual DeviceCache make_cache(const Type& /*type*/, const Tensor& /*kept*/, int64_t /*rows*/) {
    return {};
  }
  virtual LoweringOptions lowering_options() const { return {}; }
  /// The rough time to move a tensor between host and device; 0 for a back end on the host.
  virtual double transfer_seconds(int64_t /*bytes*/) const { return 0; }
  virtual PeakRates peak_rates() { return {}; }
  /// Arenas, scratch and staging, as they stand.
  virtual int64_t activation_bytes() const { return 0; }
  /// Frees those. No plan exists at the time.
  virtual void trim() {}
  /// What it did other than what was asked, such as using fp32 for a layer that overflowed fp16.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// A device whose default precision is fp16 has these too (runtime/precision/half_guard.h).

  /// A run adds the layers that overflow. Others may be added while no plan exists.
  virtual Fp32Layers* fp32_layers() { return nullptr; }
  /// Differs between devices, drivers and settings that round differently.
  virtual std::string identity() const { return {}; }
  /// What it does to suit fp16 besides moving whole layers.
  virtual std::vector<std::string> repairs() const { return {}; }
};

}  // namespace skiff
