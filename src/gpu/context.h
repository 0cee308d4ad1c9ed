// An OpenCL context, with the memory and the programs that are made in it.
//
// All predictors on one device share a context, and with it their weights and programs. It stays
// until the process ends, as a new one can take seconds; a caller's goes with its last user.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include "backend/disk_cache.h"
#include "gpu/device.h"
#include "skiff/dtype.h"

namespace skiff::opencl {

/// All that a program is built from.
struct ProgramSource {
  std::string prelude;
  std::vector<std::string_view> files;  ///< of kernels/, without the suffix; the last has `run`
  bool exact_division = false;

  uint64_t hash() const;
};

using Program = std::shared_ptr<std::remove_pointer_t<cl_program>>;

class Context {
 public:
  static std::shared_ptr<Context> of_device(const Device& device);
  static std::shared_ptr<Context> of_caller(const Device& device, cl_context context);

  Context(const Device& device, Handle<cl_context> handle);

  const Driver& driver() const { return driver_; }
  cl_context handle() const { return handle_.get(); }

  Handle<cl_command_queue> make_queue(bool profiling) const;
  Handle<cl_mem> make_buffer(cl_mem_flags flags, int64_t bytes,
                             const void* content = nullptr) const;
  /// RGBA, of float16 or float32.
  Handle<cl_mem> make_image(DType dtype, int64_t width, int64_t height) const;
  Handle<cl_kernel> make_kernel(const Program& program) const;
  /// The largest work-group that this kernel can run in.
  int64_t group_limit(cl_kernel kernel) const;

  /// A program for each source: from memory, from the cache, or built on several threads.
  std::vector<Program> programs(std::span<const ProgramSource* const> sources,
                                const DiskCache& cache);
  /// Builds a program and remembers nothing, for trials.
  Program compile(const ProgramSource& source) const;
  /// Makes programs() find one that compile() gave.
  void keep(const ProgramSource& source, const Program& program, const DiskCache& cache);

 private:
  Program load(std::string_view binary, const ProgramSource& source) const;
  void save(const ProgramSource& source, const Program& program, const DiskCache& cache) const;
  Program recall(uint64_t key);
  void remember(uint64_t key, const Program& program);

  const Driver& driver_;
  cl_device_id device_;
  bool builds_in_parallel_;
  Handle<cl_context> handle_;
  std::mutex mutex_;
  std::map<uint64_t, Program> programs_;
};

}  // namespace skiff::opencl
