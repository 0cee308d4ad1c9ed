#include "cpu/cpu_plan.h"

#include <atomic>
#include <utility>

#include "base/clock.h"
#include "cpu/elementwise/expr_bytecode.h"

namespace skiff::cpu {

void Resources::reserve_arena(int64_t bytes) {
  if (bytes <= arena_bytes) return;
  // The old arena goes only once there is a new one: other plans need it if this one fails.
  arena = allocate_pages(bytes);
  arena_bytes = bytes;
}

void CpuPlan::follow(const Layers& layers) {
  std::vector<Step> planned = std::exchange(steps, {});
  steps.reserve(planned.size());
  loops_.reserve(planned.size());
  int branch = -1;
  for (const Layer& layer : layers.in_order) {
    if (layer.branch >= 0) {
      if (&layer == &layers.in_order[layer.fork.first]) forks.emplace_back();
      if (std::exchange(branch, layer.branch) != layer.branch)
        forks.back().push_back({{std::ssize(steps), 0}});
      forks.back().back().steps.count += layer.steps.count;
    }
    for (int64_t step = layer.steps.first; step < layer.steps.end(); ++step) {
      loops_.push_back({this, &steps.emplace_back(std::move(planned[step]))});
    }
  }
  if (!forks.empty()) resources.pool.start_workers();
}

void CpuPlan::StepLoop::operator()(int64_t index, int thread) const {
  std::byte* own = plan->resources.arena.get() + thread * plan->thread_bytes;
  step->body({index, plan->buffers.data(), own + ExprBytecode::kRegisterBytes,
              reinterpret_cast<float*>(own)});
}

void CpuPlan::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  std::vector<StepProfile>* profile) {
  std::byte* const arena = resources.arena.get() + resources.pool.threads() * thread_bytes;
  auto edge = buffers.begin();
  for (const Tensor& input : inputs) {
    *edge++ = static_cast<std::byte*>(const_cast<void*>(input.data()));
  }
  for (Tensor& output : outputs) *edge++ = static_cast<std::byte*>(output.data());
  for (const auto& block : in_arena) buffers[block.buffer] = arena + block.offset;

  int64_t done = 0;
  // A profile times one step at a time.
  for (auto fork = forks.begin(); fork != forks.end() && profile == nullptr; ++fork) {
    run_steps({done, fork->front().steps.first - done}, nullptr);
    run_fork(*fork);
    done = fork->back().steps.end();
  }
  run_steps({done, std::ssize(steps) - done}, profile);
}

void CpuPlan::run_steps(Range range, std::vector<StepProfile>* profile) {
  for (int64_t index = range.first; index < range.end() && !resources.cancelled; ++index) {
    const Step& step = steps[index];
    const double start = profile != nullptr ? now_seconds() : 0;
    resources.pool.run(step.tasks, step.multiplies, loops_[index]);
    if (profile != nullptr) {
      const double seconds = now_seconds() - start;
      profile->push_back({step.name ? *step.name : "", step.kernel, "cpu", step.precision, start,
                          seconds, step.macs, step.bytes});
    }
  }
}

/// The last branch to be running stops at its next step that can be shared. So neither a wrong
/// estimate nor a slow core leaves the other threads idle for long.
void CpuPlan::run_fork(Fork& fork) {
  struct alignas(64) {
    std::atomic<size_t> branches;
  } running{fork.size()};
  resources.pool.run(std::ssize(fork), false, [&](int64_t branch, int thread) {
    const Range range = fork[branch].steps;
    int64_t index = range.first;
    for (; index < range.end() && !resources.cancelled; ++index) {
      const Step& step = steps[index];
      if (step.tasks > 1 && running.branches.load(std::memory_order_relaxed) == 1) break;
      const FlushSubnormals flush(step.multiplies);
      for (int64_t task = 0; task < step.tasks; ++task) loops_[index](task, thread);
    }
    fork[branch].next = index;
    running.branches.fetch_sub(1, std::memory_order_relaxed);
  });
  for (const Branch& branch : fork)
    run_steps({branch.next, branch.steps.end() - branch.next}, nullptr);
}

}  // namespace skiff::cpu
