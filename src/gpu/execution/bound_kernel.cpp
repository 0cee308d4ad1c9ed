#include "gpu/execution/bound_kernel.h"

#include <algorithm>
#include <cmath>

namespace skiff::gpu {

BoundKernel::BoundKernel(const GpuTarget& target, Launch launch, CompiledProgram program)
    : launch_(std::move(launch)),
      program_(std::move(program)),
      kernel_(target.context->make_kernel(program_, launch_.grid)),
      group_limit_(kernel_->group_limit()),
      memory_(launch_.storages.size()),
      numbers_(launch_.numbers) {}

bool BoundKernel::fits() const {
  const auto [lanes, rows, split] = launch_.grid.local;
  return static_cast<int64_t>(lanes * rows * split) <= group_limit_;
}

void BoundKernel::bind(const Locate& locate, size_t dispatch) {
  for (size_t i = 0; i < memory_.size(); ++i) memory_[i] = locate(launch_.storages[i]).memory;
  for (const auto& [number, storage] : launch_.offsets) {
    const int64_t elements = locate(storage).offset / static_cast<int64_t>(size_of(storage->dtype));
    numbers_[number] = launch_.numbers[number] + static_cast<int32_t>(elements);
  }
  if (launch_.mark) numbers_[*launch_.mark] = dispatch_mark(static_cast<int64_t>(dispatch));
  kernel_->set_arguments(memory_, launch_.local_bytes, numbers_);
}

double BoundKernel::time(CommandQueue& queue, size_t runs) const {
  double shortest = INFINITY;
  for (const KernelTime& run : queue.time(std::vector(runs, &kernel()), nullptr)) {
    shortest = std::min(shortest, run.seconds);
  }
  return shortest;
}

}  // namespace skiff::gpu
