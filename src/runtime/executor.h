// Runs a Schedule for one predictor: static stages through cached programs, the rest on the host.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/program.h"
#include "runtime/schedule.h"

namespace skiff {

class Reporter;

/// What to record of a run.
struct Trace {
  std::vector<StepProfile>* profile = nullptr;
  Reporter* reporter = nullptr;
};

class Executor {
 public:
  /// The programs that one stage keeps; the least recently used goes first.
  static constexpr size_t kCachedPrograms = 32;

  Executor(const Schedule& schedule, Machine& machine);

  /// Outputs are treated as by Program::run.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const Trace& trace);

 private:
  struct CachedProgram {
    std::vector<Value> key;
    std::unique_ptr<Program> program;
  };

  struct StageState {
    std::vector<CachedProgram> programs;  ///< the most recently used first
    std::vector<Executor> children;
    std::vector<Tensor> inputs;  ///< these two are kept to save allocating
    std::vector<Tensor> outputs;
  };

  void run_stage(const Stage& stage, StageState& state, const Trace& trace);
  Program& program_for(const Stage& stage, StageState& state);
  void run_dynamic(const Stage& stage, StageState& state, const Trace& trace);
  std::vector<Tensor> call(std::span<const Tensor> inputs, const Trace& trace);
  std::vector<Tensor> loop(const op::Loop& loop, std::vector<Tensor> operands, Trace trace);
  void release();

  const Schedule& schedule_;
  Machine& machine_;
  std::vector<StageState> stages_;
  std::vector<Tensor> values_;
};

}  // namespace skiff
