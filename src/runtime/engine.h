// A model on one chosen device: the back ends, and the plans made on them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/executor.h"
#include "runtime/half_guard.h"
#include "runtime/model_state.h"

namespace skiff {

class Engine {
 public:
  Engine(const Model::State& model, const std::string& device, const BackendContext& context)
      : model_(model),
        context_(context),
        machine_{context.options, context.cancelled, context.weights,
                 open_devices(device, context)},
        form_(model.form(chosen().form().quantized)),
        needs_guard_(chosen().fp32_layers() != nullptr && chosen().precision() == "fp16" &&
                     context.options.precision != "fp16") {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() {
    executor_.reset();
    machine_.weights.sweep();
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace = {}) {
    if (!kHasAccelerator || !needs_guard_) return run_unchecked(inputs, outputs, trace);
    if (!guard_) guard_.emplace(model_, context_, *this);
    guard_->before_run(inputs);
    run_unchecked(inputs, outputs, trace);
    guard_->after_run();
  }

  void run_unchecked(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                     const Trace& trace = {}) {
    if (!executor_) executor_.emplace(form_.schedule, machine_);
    machine_.trips = 0;
    machine_.accelerated_macs = 0;
    executor_->run(inputs, outputs, trace);
  }

  /// Of the last run.
  int64_t accelerated_macs() const { return machine_.accelerated_macs; }

  Backend& chosen() const { return *machine_.devices[0].backend; }
  const ModelForm& form() const { return form_; }

  int64_t activation_bytes() const {
    int64_t bytes = machine_.arena.size();
    for (const Device& device : machine_.devices) bytes += device.backend->activation_bytes();
    return bytes;
  }

  void trim() {
    executor_.reset();
    machine_.arena.release();
    for (const Device& device : machine_.devices) device.backend->trim();
    machine_.weights.sweep();
  }

 private:
  const Model::State& model_;
  const BackendContext context_;
  Machine machine_;
  const ModelForm& form_;
  const bool needs_guard_;
  std::optional<Executor> executor_;
  std::optional<HalfGuard> guard_;
};

/// For the device "auto": times the model on these inputs on every device, keeps the fastest, and
/// notes it in the cache folder, so that a later process need not measure.
std::unique_ptr<Engine> fastest_engine(const Model::State& model, const BackendContext& context,
                                       std::span<const Tensor> inputs);

}  // namespace skiff
