// Runs a step on a device that keeps the cache, as one plan with one wait.
#pragma once

#include <memory>
#include <span>

#include "backend/backend.h"
#include "decoder/split_step.h"
#include "decoder/step_graph.h"
#include "platform/process.h"

namespace skiff::decoding {

class DeviceStep {
 public:
  /// In a forked child the driver's threads are gone, and a step is not safe even to destroy.
  struct Deleter {
    void operator()(DeviceStep* step) const;
  };

  /// `step` must outlive it. No cache gets more than `max_length` rows, unless that is 0.
  DeviceStep(const StepGraph& step, Options options, int64_t max_length);

  /// Gives the logits. `inputs` are the step's, with each cache as the host has it, if it does.
  /// That is read only when it is another tensor than the last time.
  ///
  /// Gives a false tensor if the device cannot take the step, which only the first calls find out.
  Tensor run(std::vector<Tensor> inputs, const StepSizes& sizes);

  std::vector<std::string> warnings() const;
  int64_t activation_bytes() const;
  void cancel() { cancelled_.request(); }
  void clear_cancellation() { cancelled_.clear(); }

 private:
  struct Resident {
    size_t input;
    Tensor source;  ///< the host's tensor that it was last filled from
    DeviceCache cache;
  };

  struct Program {
    std::vector<Type> key;  ///< of the step's inputs, but for the attention mask
    SplitStep split;
    std::vector<Type> operand_types;
    std::unique_ptr<Plan> plan;
    Type logits;
  };

  void place_caches(std::span<Tensor> inputs, const StepSizes& sizes);
  Program& program_for(std::span<const Tensor> inputs);
  std::vector<Tensor> operands_of(const Program& program, std::span<const Tensor> inputs) const;
  /// Returns why it cannot.
  std::string make_plan(Program& program, std::span<const Tensor> operands);

  const StepGraph& step_;
  const Graph& graph_;
  const Options options_;
  const int64_t max_length_;
  Cancellation cancelled_;
  platform::ForkWatch fork_watch_;
  std::unique_ptr<Backend> backend_;
  std::vector<Resident> residents_;
  int64_t capacity_ = 0;  ///< the rows that every growing cache has
  std::vector<Program> programs_;
  std::string refusal_;  ///< why the device cannot take the step, as far as is known
  bool has_run_ = false;
};

}  // namespace skiff::decoding
