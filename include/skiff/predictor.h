// Runs a model on a device.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "skiff/model.h"
#include "skiff/options.h"
#include "skiff/report.h"

namespace skiff {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
using NamedTensors = std::vector<NamedTensor>;

/// Cheap to make. One thread at a time may use a predictor, and it may move between threads.
/// Any input shape that the model allows may come on any call: the first call with a shape plans
/// for it, and a bounded cache keeps the plans.
class SKIFF_API Predictor {
 public:
  explicit Predictor(const Model& model, const Options& options = {});
  explicit Predictor(const std::string& path, const Options& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  const Model& model() const;
  const std::vector<TensorInfo>& inputs() const { return model().inputs(); }
  const std::vector<TensorInfo>& outputs() const { return model().outputs(); }

  /// Returns the outputs in the model's order. The caller owns them.
  NamedTensors run(const NamedTensors& inputs);
  /// The same for a model with one input.
  NamedTensors run(const Tensor& input);
  /// Both lists are in the model's order. An output that already has the right type and shape is
  /// written in place, and any other is replaced, so repeated calls allocate nothing.
  void run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Runs once and times every step.
  std::vector<StepProfile> profile(const NamedTensors& inputs);
  /// Runs once and tells what ran where, and why.
  PlanReport inspect(const NamedTensors& inputs);

  /// The device in use, such as "opencl:0". With "auto" it is the CPU at first.
  std::string device() const;
  /// The precision in use, such as "fp16".
  std::string precision() const;
  /// What Skiff did other than what was asked, such as using a precision that the device has.
  std::vector<std::string> warnings() const;
  /// Measures the device's ceilings, which takes a fraction of a second.
  PeakRates peak_rates();

  MemoryUse memory() const;
  /// Drops the cached plans and their memory. The next run plans again.
  void trim();
  /// The one call that another thread may make during a run: that run stops soon and throws Error.
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skiff
