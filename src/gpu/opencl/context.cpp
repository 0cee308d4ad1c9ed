#include "gpu/opencl/context.h"

#include <algorithm>
#include <cassert>

#include "base/error.h"
#include "base/hash.h"
#include "gpu/opencl/prelude.h"
#include "gpu/opencl/program_text.h"

namespace skiff::gpu::opencl {
namespace {

// Relaxed maths would let the compiler drop the tests for infinity and NaN.
const char* build_options(const ProgramSource& source) {
  return source.exact_division ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                               : "-cl-std=CL1.2 -w";
}

/// What a CompiledProgram points to.
struct ClProgram {
  std::shared_ptr<std::remove_pointer_t<cl_program>> handle;
  size_t index = 0;  ///< of its source in the bundle
};

const ClProgram& own_program(const CompiledProgram& program) {
  return *static_cast<const ClProgram*>(program.get());
}

cl_program handle_of(const CompiledProgram& program) { return own_program(program).handle.get(); }

CompiledProgram shared_program(Handle<cl_program> handle) {
  return std::make_shared<ClProgram>(ClProgram{std::move(handle)});
}

struct SharedContexts {
  std::mutex mutex;
  std::map<std::pair<const DriverApi*, cl_device_id>, std::shared_ptr<ClContext>> own;
  std::map<std::pair<cl_context, cl_device_id>, std::weak_ptr<ClContext>> callers;
};

// Never destroyed: at exit the driver may be gone before us.
SharedContexts& shared_contexts() {
  static auto& contexts = *new SharedContexts;
  return contexts;
}

}  // namespace

ClKernel::ClKernel(const DriverApi& driver, cl_device_id device, const CompiledProgram& program,
                   const Grid& grid)
    : driver_(driver),
      device_(device),
      handle_(create("make a kernel", driver.clReleaseKernel, driver.clCreateKernel,
                     handle_of(program), kernel_name(own_program(program).index).c_str())),
      grid_(grid) {}

int64_t ClKernel::group_limit() const {
  return static_cast<int64_t>(query<size_t>(driver_.clGetKernelWorkGroupInfo, handle_.get(),
                                            device_, CL_KERNEL_WORK_GROUP_SIZE));
}

void ClKernel::set_arguments(std::span<void* const> memory, int64_t local_bytes,
                             std::span<const int32_t> numbers) {
  assert(numbers.size() % kNumbersInVector == 0);
  cl_uint index = 0;
  const auto set = [&](size_t bytes, const void* value) {
    check(driver_.clSetKernelArg(handle_.get(), index++, bytes, value), "set a kernel's argument");
  };
  for (void* const& object : memory) set(sizeof(cl_mem), static_cast<const void*>(&object));
  if (local_bytes > 0) set(static_cast<size_t>(local_bytes), nullptr);
  for (size_t first = 0; first < numbers.size(); first += kNumbersInVector) {
    cl_int16 vector;  // a driver may rely on its alignment
    std::copy_n(&numbers[first], kNumbersInVector, vector.s);
    set(sizeof(vector), &vector);
  }
}

void ClKernel::enqueue(cl_command_queue queue, cl_event* event) const {
  check(driver_.clEnqueueNDRangeKernel(queue, handle_.get(), 3, nullptr, grid_.global.data(),
                                       grid_.local.data(), 0, nullptr, event),
        "launch a kernel");
}

std::shared_ptr<ClContext> ClContext::of_device(const ClDevice& device) {
  SharedContexts& contexts = shared_contexts();
  const std::lock_guard lock(contexts.mutex);
  std::shared_ptr<ClContext>& context = contexts.own[{device.driver, device.id}];
  if (!context) {
    const DriverApi& driver = *device.driver;
    const cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM,
        query<cl_context_properties>(driver.clGetDeviceInfo, device.id, CL_DEVICE_PLATFORM), 0};
    context = std::make_shared<ClContext>(
        device, create("open " + device.name, driver.clReleaseContext, driver.clCreateContext,
                       properties, 1U, &device.id, nullptr, nullptr));
  }
  return context;
}

std::shared_ptr<ClContext> ClContext::of_caller(const ClDevice& device, cl_context context) {
  SharedContexts& contexts = shared_contexts();
  const std::lock_guard lock(contexts.mutex);
  if (auto shared = contexts.callers[{context, device.id}].lock()) return shared;
  std::erase_if(contexts.callers, [](const auto& entry) { return entry.second.expired(); });
  check(device.driver->clRetainContext(context), "share the caller's context");
  auto shared = std::make_shared<ClContext>(
      device, Handle<cl_context>(context, {device.driver->clReleaseContext}));
  contexts.callers[{context, device.id}] = shared;
  return shared;
}

ClContext::ClContext(const ClDevice& device, Handle<cl_context> handle)
    : driver_(*device.driver),
      device_(device.id),
      handle_(std::move(handle)),
      programs_(*this, builds_in_parallel(device.name)) {}

Handle<cl_command_queue> ClContext::make_queue(cl_command_queue_properties properties) const {
  return create("make a queue", driver_.clReleaseCommandQueue, driver_.clCreateCommandQueue,
                handle(), device_, properties);
}

Handle<cl_mem> ClContext::allocate(cl_mem_flags flags, int64_t bytes, const void* content) const {
  return create(skiff::format("allocate {} bytes", bytes), driver_.clReleaseMemObject,
                driver_.clCreateBuffer, handle(),
                content != nullptr ? flags | CL_MEM_COPY_HOST_PTR : flags,
                static_cast<size_t>(bytes), const_cast<void*>(content));
}

DeviceMemory ClContext::make_buffer(int64_t bytes) const {
  return allocate(CL_MEM_READ_WRITE, bytes);
}

DeviceMemory ClContext::make_constant(Bytes content) const {
  return allocate(CL_MEM_READ_ONLY, std::ssize(content), content.data());
}

DeviceMemory ClContext::make_image(DType dtype, int64_t width, int64_t height) const {
  assert(dtype == DType::kFloat16 || dtype == DType::kFloat32);
  const cl_image_format texels{
      CL_RGBA, static_cast<cl_channel_type>(dtype == DType::kFloat16 ? CL_HALF_FLOAT : CL_FLOAT)};
  cl_image_desc size{};
  size.image_type = CL_MEM_OBJECT_IMAGE2D;
  size.image_width = static_cast<size_t>(width);
  size.image_height = static_cast<size_t>(height);
  return create(skiff::format("allocate an image of {} by {}", width, height),
                driver_.clReleaseMemObject, driver_.clCreateImage, handle(),
                cl_mem_flags{CL_MEM_READ_WRITE}, &texels, &size, nullptr);
}

std::unique_ptr<DeviceKernel> ClContext::make_kernel(const CompiledProgram& program,
                                                     const Grid& grid) const {
  return std::make_unique<ClKernel>(driver_, device_, program, grid);
}

std::unique_ptr<PreludeWriter> ClContext::make_prelude() const { return make_prelude_writer(); }

uint64_t ClContext::kernels_hash() const {
  return hash_kernel_files(
      hash_bytes(as_bytes(std::string_view(build_options({.exact_division = true})))));
}

CompiledProgram ClContext::compile(std::span<const ProgramSource* const> sources) const {
  const ProgramSource& source = *sources[0];
  const std::string text = program_text(sources);
  const char* start = text.c_str();
  Handle<cl_program> program =
      create("read a program", driver_.clReleaseProgram, driver_.clCreateProgramWithSource,
             handle(), 1U, &start, nullptr);
  const cl_int status =
      driver_.clBuildProgram(program.get(), 1, &device_, build_options(source), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the OpenCL driver cannot compile {}.cl:\n{}", source.files.back(),
         query_text(driver_.clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "build a program");
  return shared_program(std::move(program));
}

CompiledProgram ClContext::member(const CompiledProgram& bundle, size_t index) const {
  return std::make_shared<ClProgram>(ClProgram{own_program(bundle).handle, index});
}

CompiledProgram ClContext::load(std::string_view binary, const ProgramSource& source) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  try {
    Handle<cl_program> program =
        create("load a program", driver_.clReleaseProgram, driver_.clCreateProgramWithBinary,
               handle(), 1U, &device_, &size, &bytes, nullptr);
    check(
        driver_.clBuildProgram(program.get(), 1, &device_, build_options(source), nullptr, nullptr),
        "load a program");
    CompiledProgram loaded = shared_program(std::move(program));
    const ClKernel proof(driver_, device_, loaded, {});
    return loaded;
  } catch (const Error&) {
    return nullptr;
  }
}

std::string ClContext::binary(const CompiledProgram& program) const {
  // A caller's context may have several devices, and the program has a binary for each.
  const auto get = driver_.clGetProgramInfo;
  const size_t count = query<cl_uint>(get, handle_of(program), CL_PROGRAM_NUM_DEVICES);
  const auto fetch = [&](cl_program_info key, auto& list) {
    return get(handle_of(program), key, count * sizeof(list[0]), list.data(), nullptr) ==
           CL_SUCCESS;
  };
  std::vector<cl_device_id> devices(count);
  std::vector<size_t> sizes(count);
  if (!fetch(CL_PROGRAM_DEVICES, devices) || !fetch(CL_PROGRAM_BINARY_SIZES, sizes)) return {};
  std::vector<std::string> binaries(count);
  std::vector<char*> starts(count);
  for (size_t i = 0; i < count; ++i) {
    binaries[i].resize(sizes[i]);
    starts[i] = binaries[i].data();
  }
  if (!fetch(CL_PROGRAM_BINARIES, starts)) return {};
  for (size_t i = 0; i < count; ++i) {
    if (devices[i] == device_) return std::move(binaries[i]);
  }
  return {};
}

}  // namespace skiff::gpu::opencl
