#include "cpu/cpu_plan.h"

#include "base/clock.h"
#include "cpu/elementwise/expr_bytecode.h"

namespace skiff::cpu {

void Resources::reserve_arena(int64_t bytes) {
  if (bytes <= arena_bytes) return;
  // The old arena goes only once there is a new one: other plans need it if this one fails.
  arena = allocate_pages(bytes);
  arena_bytes = bytes;
}

void CpuPlan::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  std::vector<StepProfile>* profile) {
  std::byte* const arena = resources.arena.get();
  auto edge = buffers.begin();
  for (const Tensor& input : inputs) {
    *edge++ = static_cast<std::byte*>(const_cast<void*>(input.data()));
  }
  for (Tensor& output : outputs) *edge++ = static_cast<std::byte*>(output.data());
  for (const Placement& block : in_arena) buffers[block.buffer] = arena + block.offset;

  for (const Step& step : steps) {
    if (resources.cancelled) return;
    const double start = profile != nullptr ? now_seconds() : 0;
    resources.pool.run(step.tasks, step.multiplies, [&](int64_t index, int thread) {
      std::byte* own = arena + thread * thread_bytes;
      step.body({index, buffers.data(), own + ExprBytecode::kRegisterBytes,
                 reinterpret_cast<float*>(own)});
    });
    if (profile != nullptr) {
      const double seconds = now_seconds() - start;
      profile->push_back({step.name ? *step.name : "", step.kernel, "cpu", step.precision, start,
                          seconds, step.macs, step.bytes});
    }
  }
}

}  // namespace skiff::cpu
