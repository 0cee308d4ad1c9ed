// A launch that is ready to run: its kernel is made, and holds its arguments.
#pragma once

#include "gpu/step.h"
#include "gpu/target.h"

namespace skiff::opencl {

/// Where a store lies at present.
struct Location {
  cl_mem memory = nullptr;
  int64_t offset = 0;  ///< in bytes

  bool operator==(const Location&) const = default;
};

/// Is given null for the status words.
using Locate = std::function<Location(const Store*)>;

/// Makes the earliest step's report the largest. The same function turns a mark back into a step.
constexpr int32_t step_mark(int64_t step) { return static_cast<int32_t>(INT32_MAX - step); }

class Command {
 public:
  Command(const Target& target, Launch launch, Program program);

  const Launch& launch() const { return launch_; }
  const Program& program() const { return program_; }
  /// Whether the compiled kernel can run in work-groups as large as the launch's.
  bool fits() const;
  int64_t group_limit() const { return group_limit_; }

  void bind(const Locate& locate, size_t step);
  void enqueue(cl_command_queue queue, cl_event* event = nullptr) const;
  /// The shortest of a few runs on a profiling queue.
  double time(cl_command_queue queue, int runs) const;

 private:
  const Driver* driver_;
  Launch launch_;
  Program program_;
  Handle<cl_kernel> kernel_;
  int64_t group_limit_;
};

/// The device's clock at the start and the end of a finished command.
std::pair<double, double> event_seconds(const Driver& driver, cl_event event);

}  // namespace skiff::opencl
