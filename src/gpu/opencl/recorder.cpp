// The functions are declared here, as the headers lack Qualcomm's and change Khronos's.
#include "gpu/opencl/recorder.h"

#include <algorithm>

#include "base/error.h"

namespace skiff::gpu::opencl {
namespace {

/// A status from CL_INVALID_VALUE down means that the call did nothing, as when a command buffer
/// still counts as pending. After any other, some launches may have been queued.
bool was_replayed(cl_int status) {
  if (status <= CL_INVALID_VALUE) return false;
  check(status, "replay its launches");
  return true;
}

const ClKernel& as_own(const DeviceKernel* kernel) { return *static_cast<const ClKernel*>(kernel); }

/// The extension is provisional. Its revision 0.9.5 gave most commands one more parameter, but
/// these five calls are the same from 0.9.0 to 0.9.8, and in what Intel calls 1.0.0. No other
/// revision is trusted to keep them.
bool has_known_command_buffers(const ClDevice& device) {
  constexpr std::string_view kName = "cl_khr_command_buffer";
  constexpr cl_device_info kExtensionsWithVersion = 0x1060;  // of OpenCL 3.0
  constexpr cl_uint kLastKnown = 9 << 12 | 8;
  constexpr cl_uint kFirstFinal = 1 << 22;
  struct NameVersion {
    cl_uint version;
    char name[64];
  };
  const auto get = device.driver->clGetDeviceInfo;
  size_t bytes = 0;
  if (!device.has_extension(kName) ||
      get(device.id, kExtensionsWithVersion, 0, nullptr, &bytes) != CL_SUCCESS) {
    return false;
  }
  std::vector<NameVersion> all(bytes / sizeof(NameVersion));
  check(
      get(device.id, kExtensionsWithVersion, all.size() * sizeof(NameVersion), all.data(), nullptr),
      "answer a query");
  return std::any_of(all.begin(), all.end(), [&](const NameVersion& extension) {
    return extension.name == kName &&
           (extension.version <= kLastKnown || extension.version == kFirstFinal);
  });
}

class CommandBuffers final : public Recorder {
 public:
  CommandBuffers(const DriverApi& driver, cl_command_queue queue)
      : driver_(driver), queue_(queue) {}

  bool bind(cl_platform_id platform) {
    return bind_extension(create_, driver_, platform, "clCreateCommandBufferKHR") &&
           bind_extension(add_launch_, driver_, platform, "clCommandNDRangeKernelKHR") &&
           bind_extension(finalize_, driver_, platform, "clFinalizeCommandBufferKHR") &&
           bind_extension(enqueue_, driver_, platform, "clEnqueueCommandBufferKHR") &&
           bind_extension(release_, driver_, platform, "clReleaseCommandBufferKHR");
  }

  // The commands run in order, as the queue's do, and need no points of synchronisation.
  std::unique_ptr<Recording> record(std::span<const DeviceKernel* const> kernels) override {
    Handle<void*> buffer = create("record", release_, create_, 1U, &queue_, nullptr);
    for (const DeviceKernel* kernel : kernels) {
      const Grid& grid = as_own(kernel).grid();
      check(add_launch_(buffer.get(), nullptr, nullptr, as_own(kernel).handle(), 3, nullptr,
                        grid.global.data(), grid.local.data(), 0, nullptr, nullptr, nullptr),
            "record");
    }
    check(finalize_(buffer.get()), "record");
    return std::make_unique<Buffer>(*this, std::move(buffer));
  }

 private:
  class Buffer final : public Recording {
   public:
    Buffer(const CommandBuffers& recorder, Handle<void*> handle)
        : recorder_(recorder), handle_(std::move(handle)) {}

    bool replay() override {
      cl_event event = nullptr;  // PoCL 3.1 needs somewhere to put it
      if (!was_replayed(recorder_.enqueue_(0, nullptr, handle_.get(), 0, nullptr, &event)))
        return false;
      recorder_.driver_.clReleaseEvent(event);
      return true;
    }

   private:
    const CommandBuffers& recorder_;
    Handle<void*> handle_;
  };

  const DriverApi& driver_;
  cl_command_queue queue_;
  void*(CL_API_CALL* create_)(cl_uint, const cl_command_queue*, const cl_ulong*, cl_int*) = nullptr;
  cl_int(CL_API_CALL* add_launch_)(void*, cl_command_queue, const cl_ulong*, cl_kernel, cl_uint,
                                   const size_t*, const size_t*, const size_t*, cl_uint,
                                   const cl_uint*, cl_uint*, void**) = nullptr;
  cl_int(CL_API_CALL* finalize_)(void*) = nullptr;
  cl_int(CL_API_CALL* enqueue_)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*,
                                cl_event*) = nullptr;
  cl_int(CL_API_CALL* release_)(void*) = nullptr;
};

/// Launches are recorded on a queue of a special kind, and replayed on an ordinary one.
class RecordableQueues final : public Recorder {
 public:
  RecordableQueues(const ClContext& context, cl_command_queue queue)
      : context_(context), queue_(queue) {}

  bool bind(const ClDevice& device) {
    constexpr cl_device_info kRecordableQueueMaxSize = 0x41DE;
    const DriverApi& driver = context_.driver();
    most_launches_ = query<cl_uint>(driver.clGetDeviceInfo, device.id, kRecordableQueueMaxSize);
    return bind_extension(begin_, driver, device.platform_id, "clNewRecordingQCOM") &&
           bind_extension(end_, driver, device.platform_id, "clEndRecordingQCOM") &&
           bind_extension(enqueue_, driver, device.platform_id, "clEnqueueRecordingQCOM") &&
           bind_extension(release_, driver, device.platform_id, "clReleaseRecordingQCOM");
  }

  std::unique_ptr<Recording> record(std::span<const DeviceKernel* const> kernels) override {
    constexpr cl_command_queue_properties kRecordable = 1U << 30;
    if (kernels.size() > most_launches_) return nullptr;
    if (!recordable_) recordable_ = context_.make_queue(kRecordable);
    Handle<void*> recording = create("record", release_, begin_, recordable_.get());
    for (const DeviceKernel* kernel : kernels) as_own(kernel).enqueue(recordable_.get(), nullptr);
    check(end_(recording.get()), "record");
    return std::make_unique<Recorded>(*this, std::move(recording));
  }

 private:
  class Recorded final : public Recording {
   public:
    Recorded(const RecordableQueues& recorder, Handle<void*> handle)
        : recorder_(recorder), handle_(std::move(handle)) {}

    // No argument, offset or size is changed.
    bool replay() override {
      return was_replayed(recorder_.enqueue_(recorder_.queue_, handle_.get(), 0, nullptr, 0,
                                             nullptr, 0, nullptr, 0, nullptr, 0, nullptr, nullptr));
    }

   private:
    const RecordableQueues& recorder_;
    Handle<void*> handle_;
  };

  const ClContext& context_;
  cl_command_queue queue_;
  Handle<cl_command_queue> recordable_;
  size_t most_launches_ = 0;
  void*(CL_API_CALL* begin_)(cl_command_queue, cl_int*) = nullptr;
  cl_int(CL_API_CALL* end_)(void*) = nullptr;
  cl_int(CL_API_CALL* enqueue_)(cl_command_queue, void*, size_t, const void*, size_t, const void*,
                                size_t, const void*, size_t, const void*, cl_uint, const cl_event*,
                                cl_event*) = nullptr;
  cl_int(CL_API_CALL* release_)(void*) = nullptr;
};

}  // namespace

std::unique_ptr<Recorder> make_recorder(const ClDevice& device, const ClContext& context,
                                        cl_command_queue queue) {
  if (!device.family.replays) return nullptr;
  try {
    if (device.has_extension("cl_qcom_recordable_queues")) {
      auto recorder = std::make_unique<RecordableQueues>(context, queue);
      if (recorder->bind(device)) return recorder;
    }
    if (has_known_command_buffers(device)) {
      auto recorder = std::make_unique<CommandBuffers>(context.driver(), queue);
      if (recorder->bind(device.platform_id)) return recorder;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): launches work without it
  }
  return nullptr;
}

}  // namespace skiff::gpu::opencl
