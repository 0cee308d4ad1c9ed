#include "gpu/context.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/error.h"
#include "base/hash.h"

namespace skiff::opencl {
namespace {

constexpr std::pair<std::string_view, std::string_view> kKernelFiles[] = {
#include "kernel_files.inc"
};

/// Past this many programs in memory, those that no plan uses are dropped.
constexpr size_t kMaxPrograms = 512;
constexpr size_t kMaxBuildThreads = 16;

std::string_view kernel_file(std::string_view name) {
  for (const auto& [known, text] : kKernelFiles) {
    if (known == name) return text;
  }
  fail("there is no OpenCL kernel file '{}'", name);
}

std::string full_text(const ProgramSource& source) {
  std::string text(kernel_file("common"));
  text += source.prelude;
  for (const std::string_view name : source.files) {
    text.append(skiff::format("#line 1 \"{}.cl\"\n", name)).append(kernel_file(name));
  }
  return text;
}

// Relaxed maths would let the compiler drop the tests for infinity and NaN.
const char* build_options(const ProgramSource& source) {
  return source.exact_division ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                               : "-cl-std=CL1.2 -w";
}

/// Calls `job` for 0 to count - 1 on several threads, and throws what the first failure threw.
template <class Job>
void in_parallel(size_t count, size_t threads, const Job& job) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        job(i);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

struct SharedContexts {
  std::mutex mutex;
  std::map<std::pair<const Driver*, cl_device_id>, std::shared_ptr<Context>> own;
  std::map<std::pair<cl_context, cl_device_id>, std::weak_ptr<Context>> callers;
};

// Never destroyed: at exit the driver may be gone before us.
SharedContexts& shared_contexts() {
  static auto& contexts = *new SharedContexts;
  return contexts;
}

}  // namespace

uint64_t ProgramSource::hash() const {
  static const uint64_t kFilesHash = [] {
    uint64_t all = 0;
    for (const auto& [name, text] : kKernelFiles) all = hash_bytes(as_bytes(text), all);
    return all;
  }();
  uint64_t result = hash_bytes(as_bytes(prelude), kFilesHash);
  for (const std::string_view name : files) result = hash_bytes(as_bytes(name), result);
  return hash_bytes(as_bytes(std::string_view(build_options(*this))), result);
}

std::shared_ptr<Context> Context::of_device(const Device& device) {
  SharedContexts& contexts = shared_contexts();
  const std::lock_guard lock(contexts.mutex);
  std::shared_ptr<Context>& context = contexts.own[{device.driver, device.id}];
  if (!context) {
    const Driver& driver = *device.driver;
    const cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM,
        query<cl_context_properties>(driver.clGetDeviceInfo, device.id, CL_DEVICE_PLATFORM), 0};
    context = std::make_shared<Context>(
        device, create("open " + device.name, driver.clReleaseContext, driver.clCreateContext,
                       properties, 1U, &device.id, nullptr, nullptr));
  }
  return context;
}

std::shared_ptr<Context> Context::of_caller(const Device& device, cl_context context) {
  SharedContexts& contexts = shared_contexts();
  const std::lock_guard lock(contexts.mutex);
  if (auto shared = contexts.callers[{context, device.id}].lock()) return shared;
  std::erase_if(contexts.callers, [](const auto& entry) { return entry.second.expired(); });
  check(device.driver->clRetainContext(context), "share the caller's context");
  auto shared = std::make_shared<Context>(
      device, Handle<cl_context>(context, {device.driver->clReleaseContext}));
  contexts.callers[{context, device.id}] = shared;
  return shared;
}

Context::Context(const Device& device, Handle<cl_context> handle)
    : driver_(*device.driver),
      device_(device.id),
      builds_in_parallel_(builds_in_parallel(device.name)),
      handle_(std::move(handle)) {}

Handle<cl_command_queue> Context::make_queue(bool profiling) const {
  const cl_command_queue_properties properties = profiling ? CL_QUEUE_PROFILING_ENABLE : 0;
  return create("make a queue", driver_.clReleaseCommandQueue, driver_.clCreateCommandQueue,
                handle(), device_, properties);
}

Handle<cl_mem> Context::make_buffer(cl_mem_flags flags, int64_t bytes, const void* content) const {
  return create(skiff::format("allocate {} bytes", bytes), driver_.clReleaseMemObject,
                driver_.clCreateBuffer, handle(),
                content != nullptr ? flags | CL_MEM_COPY_HOST_PTR : flags,
                static_cast<size_t>(bytes), const_cast<void*>(content));
}

Handle<cl_mem> Context::make_image(DType dtype, int64_t width, int64_t height) const {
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

Handle<cl_kernel> Context::make_kernel(const Program& program) const {
  return create("make a kernel", driver_.clReleaseKernel, driver_.clCreateKernel, program.get(),
                "run");
}

int64_t Context::group_limit(cl_kernel kernel) const {
  return static_cast<int64_t>(
      query<size_t>(driver_.clGetKernelWorkGroupInfo, kernel, device_, CL_KERNEL_WORK_GROUP_SIZE));
}

std::vector<Program> Context::programs(std::span<const ProgramSource* const> sources,
                                       const DiskCache& cache) {
  const uint64_t identity = cache.identity();
  std::vector<uint64_t> keys;
  std::map<uint64_t, Program> found;
  std::vector<std::pair<const ProgramSource*, Program*>> missing;
  for (const ProgramSource* source : sources) {
    keys.push_back(source->hash() ^ identity);
    const auto [entry, is_new] = found.emplace(keys.back(), recall(keys.back()));
    if (is_new && !entry->second) missing.emplace_back(source, &entry->second);
  }

  std::atomic<bool> compiled = false;
  const size_t threads =
      builds_in_parallel_ ? std::min<size_t>(std::thread::hardware_concurrency(), kMaxBuildThreads)
                          : 1;
  in_parallel(missing.size(), threads, [&](size_t i) {
    const ProgramSource& source = *missing[i].first;
    Program& program = *missing[i].second;
    if (const auto binary = cache.read(source.hash())) program = load(*binary, source);
    if (!program) {
      program = compile(source);
      save(source, program, cache);
      compiled = true;
    }
    remember(source.hash() ^ identity, program);
  });
  if (compiled) cache.prune();

  std::vector<Program> result;
  result.reserve(keys.size());
  for (const uint64_t key : keys) result.push_back(found[key]);
  return result;
}

Program Context::compile(const ProgramSource& source) const {
  const std::string text = full_text(source);
  const char* start = text.c_str();
  Program program = create("read a program", driver_.clReleaseProgram,
                           driver_.clCreateProgramWithSource, handle(), 1U, &start, nullptr);
  const cl_int status =
      driver_.clBuildProgram(program.get(), 1, &device_, build_options(source), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the OpenCL driver cannot compile {}.cl:\n{}", source.files.back(),
         query_text(driver_.clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "build a program");
  return program;
}

void Context::keep(const ProgramSource& source, const Program& program, const DiskCache& cache) {
  const uint64_t key = source.hash() ^ cache.identity();
  if (recall(key)) return;
  save(source, program, cache);
  remember(key, program);
}

/// Null if the driver will not have the binary.
Program Context::load(std::string_view binary, const ProgramSource& source) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  try {
    Program program =
        create("load a program", driver_.clReleaseProgram, driver_.clCreateProgramWithBinary,
               handle(), 1U, &device_, &size, &bytes, nullptr);
    check(
        driver_.clBuildProgram(program.get(), 1, &device_, build_options(source), nullptr, nullptr),
        "load a program");
    make_kernel(program);
    return program;
  } catch (const Error&) {
    return nullptr;
  }
}

void Context::save(const ProgramSource& source, const Program& program,
                   const DiskCache& cache) const {
  if (!cache.enabled()) return;
  // A caller's context may have several devices, and the program has a binary for each.
  const auto get = driver_.clGetProgramInfo;
  const size_t count = query<cl_uint>(get, program.get(), CL_PROGRAM_NUM_DEVICES);
  const auto fetch = [&](cl_program_info key, auto& list) {
    return get(program.get(), key, count * sizeof(list[0]), list.data(), nullptr) == CL_SUCCESS;
  };
  std::vector<cl_device_id> devices(count);
  std::vector<size_t> sizes(count);
  if (!fetch(CL_PROGRAM_DEVICES, devices) || !fetch(CL_PROGRAM_BINARY_SIZES, sizes)) return;
  std::vector<std::string> binaries(count);
  std::vector<char*> starts(count);
  for (size_t i = 0; i < count; ++i) {
    binaries[i].resize(sizes[i]);
    starts[i] = binaries[i].data();
  }
  if (!fetch(CL_PROGRAM_BINARIES, starts)) return;
  for (size_t i = 0; i < count; ++i) {
    if (devices[i] == device_ && sizes[i] > 0) cache.write(source.hash(), binaries[i]);
  }
}

Program Context::recall(uint64_t key) {
  const std::lock_guard lock(mutex_);
  const auto found = programs_.find(key);
  return found != programs_.end() ? found->second : nullptr;
}

void Context::remember(uint64_t key, const Program& program) {
  const std::lock_guard lock(mutex_);
  if (programs_.size() >= kMaxPrograms) {
    std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  programs_[key] = program;
}

}  // namespace skiff::opencl
