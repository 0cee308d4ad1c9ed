// The memory that a predictor's plans share: slots for activations, and the staging of transfers.
//
// Images cannot lie in an arena, so each plan packs its storages into slots by their lifetimes, and
// a slot grows to hold what any plan has asked of it.
#pragma once

#include <span>

#include "gpu/dispatch.h"
#include "gpu/target.h"

namespace skiff::gpu {

/// Sets the index of every buffer and image that the launches use, and returns the slots: one
/// Storage for each, of the size that it needs.
std::vector<Storage> assign_slots(std::span<const Launch* const> launches,
                                  const DeviceSpec& device);

class Workspace;

/// Something that may keep a workspace's memory alive, as a recording does.
class WorkspaceUser {
 public:
  explicit WorkspaceUser(Workspace& workspace);
  WorkspaceUser(const WorkspaceUser&) = delete;
  WorkspaceUser& operator=(const WorkspaceUser&) = delete;
  virtual ~WorkspaceUser();

  /// Some of the memory is being replaced.
  virtual void let_go_of_memory() = 0;

 private:
  Workspace& workspace_;
};

class Workspace {
 public:
  /// The status words of kernels/common.cl, which come before the outputs.
  using Status = std::array<int32_t, 2>;

  Workspace(const GpuTarget& target, CommandQueue& queue)
      : inputs(queue.make_staging(target.family().transfer)),
        outputs(queue.make_staging(target.family().transfer)),
        target_(target),
        queue_(queue) {}

  void reserve(std::span<const Storage> slots, int64_t input_bytes, int64_t output_bytes);
  /// Changes whenever memory has been replaced, and kernels need their arguments again.
  uint64_t generation() const { return generation_; }
  void* slot(const Storage& storage) const;
  void clear_status();

  int64_t bytes() const;
  void release();

  const std::unique_ptr<StagingBuffer> inputs;
  const std::unique_ptr<StagingBuffer> outputs;

 private:
  struct Slot {
    int64_t width = 0;
    int64_t height = 0;
    int64_t most_wanted = 0;  ///< the largest area that one plan has asked for
    DeviceMemory memory;
  };

  friend WorkspaceUser;

  void grow(Slot& slot, const Storage& wanted);
  void next_generation();

  const GpuTarget& target_;
  CommandQueue& queue_;
  /// Buffers, half images and float images.
  std::array<std::vector<Slot>, 3> slots_;
  uint64_t generation_ = 1;
  std::vector<WorkspaceUser*> users_;
};

}  // namespace skiff::gpu
