// The seam between the GPU back end and a GPU interface such as OpenCL. A driver implements these
// classes and a PreludeWriter, and decides nothing: layouts, tiles and precision are planned above.
//
// A call that fails throws Error. A launch costs one virtual call, and allocates nothing.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/cancellation.h"
#include "base/file.h"
#include "gpu/prelude_writer.h"
#include "gpu/vendor_table.h"
#include "skiff/tensor.h"

namespace skiff::gpu {

/// What a device is, and its limits.
struct DeviceSpec {
  std::string_view api;  ///< as messages spell it: "OpenCL"
  std::string name;
  std::string platform;
  std::string version;  ///< of the platform, the device and its driver
  GpuFamily family;     ///< less what the device lacks, such as half arithmetic
  bool is_gpu = false;
  bool exact_division = false;  ///< can round a float quotient correctly
  bool has_int64 = true;
  /// The extensions that it lists for a dot product of four bytes.
  struct {
    bool khronos = false, arm_accumulating = false, arm = false, qualcomm = false;
  } byte_dots;
  int64_t compute_units = 1;
  int64_t megahertz = 1000;
  int64_t max_image_width = 0;  ///< 0 without images
  int64_t max_image_height = 0;
  int64_t max_group_size = 1;
  std::array<int64_t, 3> max_group_sides{};
  int64_t local_bytes = 0;
  int64_t max_argument_bytes = 0;  ///< of one kernel, all together
  int64_t max_buffer_bytes = 0;
  int64_t memory_bytes = 0;

  /// Changes with the device and with its driver.
  std::string identity() const { return platform + name + version; }
};

/// These own one of the driver's objects. Memory points to it by the driver's own handle.
using DeviceMemory = std::shared_ptr<void>;
using CompiledProgram = std::shared_ptr<void>;

/// A place in a buffer, or a whole image.
struct MemoryRef {
  void* memory = nullptr;
  int64_t offset = 0;  ///< in bytes
};

/// All that a program is built from, besides the driver's own text of the kernels.
struct ProgramSource {
  std::string prelude;
  std::vector<std::string_view> files;  ///< of kernels/, without the suffix; the last has `run`
  bool exact_division = false;
  bool native_halves = false;  ///< half is a type of the language, and not only of memory
};

/// Work items along each axis: in all, and in one work-group.
struct Grid {
  std::array<size_t, 3> global{};
  std::array<size_t, 3> local{};
};

/// A kernel's numbers come in vectors of this many.
inline constexpr size_t kNumbersInVector = 16;

/// A program with its grid. It keeps its arguments from launch to launch.
class DeviceKernel {
 public:
  virtual ~DeviceKernel() = default;
  /// The largest work-group that it can run in, which may be less than the device's.
  virtual int64_t group_limit() const = 0;
  virtual void set_arguments(std::span<void* const> memory, int64_t local_bytes,
                             std::span<const int32_t> numbers) = 0;
};

/// A device buffer that the host fills or empties, in the way that suits the device.
class StagingBuffer {
 public:
  virtual ~StagingBuffer() = default;
  /// Returns whether the buffer is a new one.
  virtual bool reserve(int64_t bytes) = 0;
  virtual void release() = 0;
  virtual void* buffer() const = 0;
  /// With any copy on the host.
  virtual int64_t bytes() const = 0;

  /// `content` must stay until the queue has finished, as must the part that was written.
  virtual void write(int64_t offset, Bytes content) = 0;
  /// Waits for the queue, and shows the first bytes until end_read().
  virtual const std::byte* begin_read(int64_t bytes) = 0;
  virtual void end_read() = 0;
  /// No kernel may use a buffer that is mapped, as a failed transfer can leave it.
  virtual void unmap() = 0;
};

struct KernelTime {
  double start;  ///< on the clock of base/clock.h
  double seconds;
};

/// Launches that the driver has noted, with the arguments that they had then.
class Recording {
 public:
  virtual ~Recording() = default;
  /// Queues them all. False if the driver refuses, and has queued none.
  virtual bool replay() = 0;
};

/// One predictor's work, which runs in order.
class CommandQueue {
 public:
  virtual ~CommandQueue() = default;
  virtual void launch(const DeviceKernel& kernel) = 0;
  /// Null if the driver cannot. It must not outlive the queue or the kernels.
  virtual std::unique_ptr<Recording> record(std::span<const DeviceKernel* const> kernels) = 0;
  virtual void copy(const MemoryRef& from, const MemoryRef& to, size_t bytes) = 0;
  virtual void flush() = 0;
  /// `action` completes the message of a failure: "failed to".
  virtual void finish(std::string_view action) = 0;
  /// Waits for all work after a failure, and so reports none of its own.
  virtual void drain() = 0;
  /// Runs the kernels on a finished queue, and waits. `cancelled`, if any, can cut the list short.
  virtual std::vector<KernelTime> time(std::span<const DeviceKernel* const> kernels,
                                       const Cancellation* cancelled) = 0;

  /// It must not outlive the queue.
  virtual std::unique_ptr<StagingBuffer> make_staging(TransferMode mode) = 0;
  /// For a tensor in the caller's own buffer: whether kernels can use that in place, or only a
  /// copy. Throws Error if neither.
  virtual bool binds_in_place(const Tensor& tensor, bool writing) const = 0;
  /// Kernels may use a caller's buffer from the first of these to the second, or to drain(). It
  /// may be memory that another device writes in between.
  virtual void borrow(void* buffer) = 0;
  virtual void return_borrowed() = 0;
};

/// Makes memory and programs for all predictors on a device, from any thread.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;
  virtual DeviceMemory make_buffer(int64_t bytes) const = 0;
  virtual DeviceMemory make_constant(Bytes content) const = 0;
  /// RGBA, of float16 or float32.
  virtual DeviceMemory make_image(DType dtype, int64_t width, int64_t height) const = 0;

  virtual std::unique_ptr<PreludeWriter> make_prelude() const = 0;
  /// Changes with the kernels' text and the compiler's options.
  virtual uint64_t kernels_hash() const = 0;
  /// Several sources make a bundle, which stands for the first. They must agree in their flags.
  virtual CompiledProgram compile(std::span<const ProgramSource* const> sources) const = 0;
  /// The bundle, standing for another of its sources.
  virtual CompiledProgram member(const CompiledProgram& bundle, size_t index) const = 0;
  /// What load() takes; empty if the driver gives none.
  virtual std::string binary(const CompiledProgram& program) const = 0;
  /// Null if the driver will not have the binary.
  virtual CompiledProgram load(std::string_view binary, const ProgramSource& source) const = 0;
  virtual std::unique_ptr<DeviceKernel> make_kernel(const CompiledProgram& program,
                                                    const Grid& grid) const = 0;
};

}  // namespace skiff::gpu
