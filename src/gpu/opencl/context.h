// An OpenCL context, with the memory and the programs that are made in it.
//
// All predictors on one device share a context, and with it their weights and programs. It stays
// until the process ends, as a new one can take seconds; a caller's goes with its last user.
#pragma once

#include "gpu/execution/program_cache.h"
#include "gpu/opencl/devices.h"
#include "gpu/opencl/imports.h"

namespace skiff::gpu::opencl {

class ClKernel final : public DeviceKernel {
 public:
  ClKernel(const DriverApi& driver, cl_device_id device, const CompiledProgram& program,
           const Grid& grid);

  int64_t group_limit() const override;
  void set_arguments(std::span<void* const> memory, int64_t local_bytes,
                     std::span<const int32_t> numbers) override;
  void enqueue(cl_command_queue queue, cl_event* event) const;
  cl_kernel handle() const { return handle_.get(); }
  const Grid& grid() const { return grid_; }

 private:
  const DriverApi& driver_;
  cl_device_id device_;
  Handle<cl_kernel> handle_;
  Grid grid_;
};

class ClContext final : public DeviceContext {
 public:
  static std::shared_ptr<ClContext> of_device(const ClDevice& device);
  static std::shared_ptr<ClContext> of_caller(const ClDevice& device, cl_context context);

  ClContext(const ClDevice& device, Handle<cl_context> handle);

  const DriverApi& driver() const { return driver_; }
  cl_context handle() const { return handle_.get(); }
  ProgramCache& programs() { return programs_; }
  Imports& imports() { return imports_; }
  const Imports& imports() const { return imports_; }
  Handle<cl_command_queue> make_queue(cl_command_queue_properties properties) const;
  Handle<cl_mem> allocate(cl_mem_flags flags, int64_t bytes, const void* content = nullptr) const;

  DeviceMemory make_buffer(int64_t bytes) const override;
  DeviceMemory make_constant(Bytes content) const override;
  DeviceMemory make_image(DType dtype, int64_t width, int64_t height) const override;
  std::unique_ptr<PreludeWriter> make_prelude() const override;
  uint64_t kernels_hash() const override;
  CompiledProgram compile(std::span<const ProgramSource* const> sources) const override;
  CompiledProgram member(const CompiledProgram& bundle, size_t index) const override;
  std::string binary(const CompiledProgram& program) const override;
  CompiledProgram load(std::string_view binary, const ProgramSource& source) const override;
  std::unique_ptr<DeviceKernel> make_kernel(const CompiledProgram& program,
                                            const Grid& grid) const override;

 private:
  const DriverApi& driver_;
  cl_device_id device_;
  Handle<cl_context> handle_;
  ProgramCache programs_;
  Imports imports_;
};

}  // namespace skiff::gpu::opencl
