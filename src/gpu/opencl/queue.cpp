#include "gpu/opencl/queue.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "gpu/opencl/recorder.h"

namespace skiff::gpu::opencl {
namespace {

class ClStagingBuffer final : public StagingBuffer {
 public:
  ClStagingBuffer(const ClContext& context, cl_command_queue queue, TransferMode mode)
      : context_(context), driver_(context.driver()), queue_(queue), mode_(mode) {}
  ~ClStagingBuffer() override { release(); }

  void* buffer() const override { return buffer_.get(); }
  int64_t bytes() const override { return size_ * (pinned_ ? 2 : 1) + std::ssize(mirror_); }

  bool reserve(int64_t bytes) override {
    if (bytes <= size_) return false;
    release();
    const cl_mem_flags host_memory = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
    buffer_ =
        context_.allocate(mode_ == TransferMode::kMapped ? host_memory : CL_MEM_READ_WRITE, bytes);
    if (mode_ == TransferMode::kPinned) {
      pinned_ = context_.allocate(host_memory, bytes);
      pinned_bytes_ = map(pinned_.get(), CL_MAP_READ | CL_MAP_WRITE, 0, bytes);
    }
    size_ = bytes;
    return true;
  }

  void release() override {
    const auto give_up = [&](cl_mem memory, std::byte* part) {
      if (part == nullptr) return;
      // A failure here cannot be mended, and the buffer goes either way.
      driver_.clEnqueueUnmapMemObject(queue_, memory, part, 0, nullptr, nullptr);
      driver_.clFinish(queue_);
    };
    give_up(pinned_.get(), std::exchange(pinned_bytes_, nullptr));
    give_up(buffer_.get(), std::exchange(mapped_, nullptr));
    pinned_.reset();
    buffer_.reset();
    mirror_ = {};
    size_ = 0;
  }

  void write(int64_t offset, Bytes content) override {
    if (content.empty()) return;
    assert(offset + std::ssize(content) <= size_);
    if (mode_ == TransferMode::kMapped) {
      mapped_ = map(buffer_.get(), CL_MAP_WRITE_INVALIDATE_REGION, offset, std::ssize(content));
      std::memcpy(mapped_, content.data(), content.size());
      return unmap();
    }
    const void* source = pinned_bytes_ != nullptr
                             ? std::memcpy(pinned_bytes_ + offset, content.data(), content.size())
                             : content.data();
    check(driver_.clEnqueueWriteBuffer(queue_, buffer_.get(), CL_FALSE, static_cast<size_t>(offset),
                                       content.size(), source, 0, nullptr, nullptr),
          "send an input");
  }

  const std::byte* begin_read(int64_t bytes) override {
    assert(bytes <= size_);
    if (mode_ == TransferMode::kMapped) {
      mapped_ = map(buffer_.get(), CL_MAP_READ, 0, bytes);
      return mapped_;
    }
    if (pinned_bytes_ == nullptr) mirror_.resize(static_cast<size_t>(size_));
    std::byte* content = pinned_bytes_ != nullptr ? pinned_bytes_ : mirror_.data();
    check(driver_.clEnqueueReadBuffer(queue_, buffer_.get(), CL_TRUE, 0, static_cast<size_t>(bytes),
                                      content, 0, nullptr, nullptr),
          "run the model");
    return content;
  }

  void end_read() override {
    if (mapped_ == nullptr) return;
    unmap();
    check(driver_.clFinish(queue_), "unmap a buffer");
  }

  void unmap() override {
    if (mapped_ == nullptr) return;
    check(driver_.clEnqueueUnmapMemObject(queue_, buffer_.get(), mapped_, 0, nullptr, nullptr),
          "unmap a buffer");
    mapped_ = nullptr;
  }

 private:
  std::byte* map(cl_mem memory, cl_map_flags flags, int64_t offset, int64_t bytes) {
    cl_int status = CL_SUCCESS;
    void* start =
        driver_.clEnqueueMapBuffer(queue_, memory, CL_TRUE, flags, static_cast<size_t>(offset),
                                   static_cast<size_t>(bytes), 0, nullptr, nullptr, &status);
    check(status, "map a buffer");
    return static_cast<std::byte*>(start);
  }

  const ClContext& context_;
  const DriverApi& driver_;
  cl_command_queue queue_;
  TransferMode mode_;
  int64_t size_ = 0;
  Handle<cl_mem> buffer_;
  Handle<cl_mem> pinned_;
  std::byte* pinned_bytes_ = nullptr;
  std::byte* mapped_ = nullptr;  // a part of buffer_, during a transfer
  std::vector<std::byte> mirror_;
};

class ClQueue final : public CommandQueue {
 public:
  ClQueue(const ClDevice& device, const ClContext& context, Handle<cl_command_queue> queue,
          bool is_callers)
      : context_(context),
        driver_(context.driver()),
        queue_(std::move(queue)),
        recorder_(make_recorder(device, context, queue_.get())),
        is_callers_(is_callers) {}

  void launch(const DeviceKernel& kernel) override {
    static_cast<const ClKernel&>(kernel).enqueue(queue_.get(), nullptr);
  }

  std::unique_ptr<Recording> record(std::span<const DeviceKernel* const> kernels) override {
    if (!recorder_ || has_failed_to_record_) return nullptr;
    try {
      return recorder_->record(kernels);
    } catch (const Error&) {
      has_failed_to_record_ = true;
      return nullptr;
    }
  }

  void flush() override { check(driver_.clFlush(queue_.get()), "run the model"); }
  void finish(std::string_view action) override { check(driver_.clFinish(queue_.get()), action); }

  void drain() override {
    if (profiling_queue_) driver_.clFinish(profiling_queue_.get());
    while (!borrowed_.empty()) return_last_borrowed();
    driver_.clFinish(queue_.get());
  }

  void copy(const MemoryRef& from, const MemoryRef& to, size_t bytes) override {
    check(driver_.clEnqueueCopyBuffer(queue_.get(), static_cast<cl_mem>(from.memory),
                                      static_cast<cl_mem>(to.memory),
                                      static_cast<size_t>(from.offset),
                                      static_cast<size_t>(to.offset), bytes, 0, nullptr, nullptr),
          "copy a tensor");
  }

  std::vector<KernelTime> time(std::span<const DeviceKernel* const> kernels,
                               const Cancellation* cancelled) override {
    if (!profiling_queue_) profiling_queue_ = context_.make_queue(CL_QUEUE_PROFILING_ENABLE);
    const double host_origin = now_seconds();
    std::vector<Handle<cl_event>> events;
    for (const DeviceKernel* kernel : kernels) {
      if (cancelled != nullptr && *cancelled) break;
      cl_event event = nullptr;
      static_cast<const ClKernel*>(kernel)->enqueue(profiling_queue_.get(), &event);
      events.emplace_back(event, Releaser<cl_event>{driver_.clReleaseEvent});
    }
    check(driver_.clFinish(profiling_queue_.get()), "time its kernels");

    std::vector<KernelTime> times;
    cl_ulong origin = 0;
    for (const Handle<cl_event>& event : events) {
      const auto get = driver_.clGetEventProfilingInfo;
      const auto start = query<cl_ulong>(get, event.get(), CL_PROFILING_COMMAND_START);
      const auto end = query<cl_ulong>(get, event.get(), CL_PROFILING_COMMAND_END);
      // Some clocks count from 1970, which would leave a double no nanoseconds.
      if (times.empty()) origin = start;
      times.push_back(
          {host_origin + static_cast<double>(static_cast<int64_t>(start - origin)) * 1e-9,
           static_cast<double>(end - start) * 1e-9});
    }
    return times;
  }

  std::unique_ptr<StagingBuffer> make_staging(TransferMode mode) override {
    return std::make_unique<ClStagingBuffer>(context_, queue_.get(), mode);
  }

  bool binds_in_place(const Tensor& tensor, bool writing) const override {
    auto* const buffer = static_cast<cl_mem>(tensor.opencl_buffer());
    if (const auto import = context_.imports().find(buffer)) {
      require(!writing, "a SharedBuffer can hold only an input");
      require_room(tensor, import->bytes);
      return true;
    }
    require(is_callers_,
            "a tensor in an OpenCL buffer needs OpenClOptions::queue, unless it is in a "
            "SharedBuffer of the predictor's device");
    const auto get = driver_.clGetMemObjectInfo;
    require(query<cl_context>(get, buffer, CL_MEM_CONTEXT) == context_.handle(),
            "a tensor's OpenCL buffer belongs to another context than the queue");
    require(query<cl_mem_object_type>(get, buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
            "a tensor's OpenCL memory must be a buffer, and not an image");
    const cl_mem_flags forbidden = writing ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY;
    require((query<cl_mem_flags>(get, buffer, CL_MEM_FLAGS) & forbidden) == 0,
            "an input's OpenCL buffer must be readable, and an output's writable");
    require_room(tensor, query<size_t>(get, buffer, CL_MEM_SIZE));
    // The driver aligns all memory but that of CL_MEM_USE_HOST_PTR. The tensor cores load 16 bytes.
    const auto address = query<uintptr_t>(get, buffer, CL_MEM_HOST_PTR);
    return address % std::max<size_t>(16, 4 * size_of(tensor.dtype())) == 0;
  }

  void borrow(void* memory) override {
    auto* const buffer = static_cast<cl_mem>(memory);
    const auto import = context_.imports().find(buffer);
    const auto is_same = [&](const Borrowed& other) { return other.buffer == buffer; };
    if (!import || import->acquire == nullptr ||
        std::any_of(borrowed_.begin(), borrowed_.end(), is_same)) {
      return;
    }
    borrowed_.reserve(borrowed_.size() + 1);
    check(import->acquire(queue_.get(), 1, &buffer, 0, nullptr, nullptr),
          "acquire a shared buffer");
    borrowed_.push_back({buffer, import->release});
  }

  void return_borrowed() override {
    while (!borrowed_.empty()) check(return_last_borrowed(), "release a shared buffer");
  }

 private:
  struct Borrowed {
    cl_mem buffer;
    Imports::Handover release;
  };

  static void require_room(const Tensor& tensor, size_t size) {
    require(size >= tensor.bytes(),
            "a tensor of shape {} needs {} bytes, but its OpenCL buffer has {}", tensor.shape(),
            tensor.bytes(), size);
  }

  cl_int return_last_borrowed() {
    const Borrowed last = borrowed_.back();
    borrowed_.pop_back();
    return last.release(queue_.get(), 1, &last.buffer, 0, nullptr, nullptr);
  }

  const ClContext& context_;
  const DriverApi& driver_;
  Handle<cl_command_queue> queue_;
  Handle<cl_command_queue> profiling_queue_;  // made on first use
  std::unique_ptr<Recorder> recorder_;
  std::vector<Borrowed> borrowed_;
  bool is_callers_;
  bool has_failed_to_record_ = false;
};

}  // namespace

std::unique_ptr<CommandQueue> open_queue(const ClDevice& device, const ClContext& context,
                                         cl_command_queue callers) {
  if (callers == nullptr)
    return std::make_unique<ClQueue>(device, context, context.make_queue(0), false);
  check(context.driver().clRetainCommandQueue(callers), "share the caller's queue");
  return std::make_unique<ClQueue>(
      device, context, Handle<cl_command_queue>(callers, {context.driver().clReleaseCommandQueue}),
      true);
}

}  // namespace skiff::gpu::opencl
