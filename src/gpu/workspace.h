// The memory that a predictor's plans share: slots for activations, and the staging of transfers.
//
// Images cannot lie in an arena, so each plan packs its stores into slots by their lifetimes, and a
// slot grows to hold what any plan has asked of it.
#pragma once

#include <span>

#include "base/file.h"
#include "gpu/step.h"
#include "gpu/target.h"

namespace skiff::opencl {

/// Sets the index of every buffer and image that the launches use, and returns the slots: one
/// Store for each, of the size that it needs.
std::vector<Store> assign_slots(std::span<const Launch* const> launches, const Device& device);

/// A device buffer that the host fills or empties, in the way that suits the device.
class Staging {
 public:
  Staging(const Target& target, cl_command_queue queue) : target_(target), queue_(queue) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() { release(); }

  /// Returns whether the buffer is a new one.
  bool reserve(int64_t bytes);
  void release();
  cl_mem buffer() const { return buffer_.get(); }
  int64_t bytes() const;

  /// `content` must stay until the queue has finished, as must the part that was written.
  void write(int64_t offset, Bytes content);
  /// Waits for the queue, and shows `use` the first bytes.
  template <class Use>
  void read(int64_t bytes, const Use& use) {
    use(begin_read(bytes));
    end_read();
  }
  /// No kernel may use a buffer that is mapped, as a failed transfer can leave it.
  void unmap();

 private:
  std::byte* map(cl_mem buffer, cl_map_flags flags, int64_t offset, int64_t bytes);
  std::byte* begin_read(int64_t bytes);
  void end_read();

  const Target& target_;
  cl_command_queue queue_;
  int64_t size_ = 0;
  Handle<cl_mem> buffer_;
  Handle<cl_mem> pinned_;
  std::byte* pinned_bytes_ = nullptr;
  std::byte* mapped_ = nullptr;  // a part of buffer_, during a transfer
  std::vector<std::byte> mirror_;
};

class Workspace {
 public:
  /// The status words of kernels/common.cl, which come before the outputs.
  using Status = std::array<int32_t, 2>;

  Workspace(const Target& target, cl_command_queue queue)
      : inputs(target, queue), outputs(target, queue), target_(target), queue_(queue) {}

  void reserve(std::span<const Store> slots, int64_t input_bytes, int64_t output_bytes);
  /// Changes whenever memory has been replaced, and kernels need their arguments again.
  uint64_t generation() const { return generation_; }
  cl_mem slot(const Store& store) const;
  void clear_status();

  int64_t bytes() const;
  void release();

  Staging inputs;
  Staging outputs;

 private:
  struct Slot {
    int64_t width = 0;
    int64_t height = 0;
    int64_t most_wanted = 0;  ///< the largest area that one plan has asked for
    Handle<cl_mem> memory;
  };

  void grow(Slot& slot, const Store& wanted);

  const Target& target_;
  cl_command_queue queue_;
  /// Buffers, half images and float images.
  std::array<std::vector<Slot>, 3> slots_;
  uint64_t generation_ = 1;
};

}  // namespace skiff::opencl
