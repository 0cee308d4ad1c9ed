#include "gpu/command.h"

#include <cmath>

namespace skiff::opencl {

Command::Command(const Target& target, Launch launch, Program program)
    : driver_(&target.driver()),
      launch_(std::move(launch)),
      program_(std::move(program)),
      kernel_(target.context->make_kernel(program_)),
      group_limit_(target.context->group_limit(kernel_.get())) {}

bool Command::fits() const {
  return static_cast<int64_t>(launch_.local[0] * launch_.local[1] * launch_.local[2]) <=
         group_limit_;
}

void Command::bind(const Locate& locate, size_t step) {
  cl_uint index = 0;
  const auto set = [&](size_t bytes, const void* value) {
    check(driver_->clSetKernelArg(kernel_.get(), index++, bytes, value), "set a kernel's argument");
  };
  for (const Store* store : launch_.stores) {
    const Location location = locate(store);
    set(sizeof(cl_mem), static_cast<const void*>(&location.memory));
  }
  if (launch_.local_bytes > 0) set(static_cast<size_t>(launch_.local_bytes), nullptr);
  for (size_t first = 0; first < launch_.numbers.size(); first += 16) {
    cl_int16 numbers;
    std::copy_n(&launch_.numbers[first], 16, numbers.s);
    for (const auto& [number, store] : launch_.offsets) {
      if (number / 16 != first / 16) continue;
      numbers.s[number % 16] +=
          static_cast<cl_int>(locate(store).offset / static_cast<int64_t>(size_of(store->dtype)));
    }
    if (launch_.mark && *launch_.mark / 16 == first / 16) {
      numbers.s[*launch_.mark % 16] = step_mark(static_cast<int64_t>(step));
    }
    set(sizeof(numbers), &numbers);
  }
}

void Command::enqueue(cl_command_queue queue, cl_event* event) const {
  check(driver_->clEnqueueNDRangeKernel(queue, kernel_.get(), 3, nullptr, launch_.global.data(),
                                        launch_.local.data(), 0, nullptr, event),
        "launch a kernel");
}

double Command::time(cl_command_queue queue, int runs) const {
  std::vector<Handle<cl_event>> events;
  for (int run = 0; run < runs; ++run) {
    cl_event event = nullptr;
    enqueue(queue, &event);
    events.emplace_back(event, Releaser<cl_event>{driver_->clReleaseEvent});
  }
  check(driver_->clFinish(queue), "time a kernel");
  double shortest = INFINITY;
  for (const Handle<cl_event>& event : events) {
    const auto [start, end] = event_seconds(*driver_, event.get());
    shortest = std::min(shortest, end - start);
  }
  return shortest;
}

std::pair<double, double> event_seconds(const Driver& driver, cl_event event) {
  // Some clocks count from 1970, which would leave a double no nanoseconds.
  constexpr cl_ulong kPeriod = cl_ulong{1} << 52;
  const auto start =
      query<cl_ulong>(driver.clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
  const auto end = query<cl_ulong>(driver.clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END);
  const double first = static_cast<double>(start % kPeriod) * 1e-9;
  return {first, first + static_cast<double>(end - start) * 1e-9};
}

}  // namespace skiff::opencl
