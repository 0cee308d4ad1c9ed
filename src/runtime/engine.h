// A model on one chosen device: the back ends, and the plans made on them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/executor.h"
#include "runtime/model_state.h"

namespace skiff {

class Engine {
 public:
  Engine(const Model::State& model, const std::string& device, const BackendContext& context)
      : execution_{context.options, context.cancelled, context.weights,
                   open_devices(device, context), context.runs},
        form_(model.form(chosen().lowering_options().quantized, execution_.devices[0].is_host)) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() {
    executor_.reset();
    execution_.weights.sweep();
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace = {}) {
    if (!executor_) executor_.emplace(form_.staged, execution_);
    execution_.trips = 0;
    execution_.draws = 0;
    execution_.accelerated_macs = 0;
    executor_->run(inputs, outputs, trace);
  }

  void observe_passes(PassObserver observer) { execution_.observer = std::move(observer); }

  /// Of the last run.
  int64_t accelerated_macs() const { return execution_.accelerated_macs; }

  Backend& chosen() const { return *execution_.devices[0].backend; }
  const LoweredModel& form() const { return form_; }

  int64_t activation_bytes() const {
    int64_t bytes = execution_.arena.size();
    for (const Device& device : execution_.devices) bytes += device.backend->activation_bytes();
    return bytes;
  }

  void trim() {
    executor_.reset();
    execution_.arena.release();
    for (const Device& device : execution_.devices) device.backend->trim();
    execution_.weights.sweep();
  }

 private:
  ExecutionContext execution_;
  const LoweredModel& form_;
  std::optional<Executor> executor_;
};

}  // namespace skiff
