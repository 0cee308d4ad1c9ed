// device="auto": a GPU is often slower than the CPU on a small model, and only a run tells.
//
// Loading a driver and building its programs takes far longer than an answer on the CPU. So the CPU
// answers at first, while a thread runs the model once on the other devices. That leaves their
// programs and weights in the caches of the process, and nothing else passes between the threads.
// The next run then times the devices, or takes the one that the cache folder remembers.
#pragma once

#include <memory>
#include <span>

#include "runtime/background_task.h"
#include "runtime/precision/half_guard.h"

namespace skiff {

/// Lives until the choice is made.
class AutoDevice {
 public:
  AutoDevice(const Model::State& model, const BackendContext& context)
      : model_(model), context_(context) {}

  /// Sets `engine` to the one that is to answer, and returns whether that is the choice for good.
  /// It is, if the run `must_choose`, however long that takes.
  bool before_run(std::unique_ptr<GuardedEngine>& engine, std::span<const Tensor> inputs,
                  bool must_choose);
  /// Starts to prepare the other devices, now that they cannot delay the first answer.
  void after_run(std::span<const Tensor> inputs);

 private:
  const Model::State& model_;
  const BackendContext& context_;
  std::vector<Tensor> sample_;  ///< the inputs for which the devices are prepared
  std::unique_ptr<BackgroundTask> preparation_;
};

}  // namespace skiff
