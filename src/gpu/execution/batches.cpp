#include "gpu/execution/batches.h"

#include <algorithm>

namespace skiff::gpu {
namespace {

/// A flush after every second kernel let an Adreno keep its frame rate.
constexpr int kSmoothBatch = 2;
/// The most work, in multiply-adds for each lane of the device, that is queued unfinished. It
/// bounds how long a cancelled run goes on.
constexpr int64_t kMacsInFlight = 10'000'000;
constexpr int kRunThatIsRecorded = 2;

}  // namespace

Batches::Batches(GpuSession& session, std::span<const BoundKernel> kernels,
                 std::span<const Dispatch> dispatches)
    : WorkspaceUser(session.workspace), session_(session) {
  const DeviceSpec& device = session.target.device;
  const size_t size = session.smooth_ui ? kSmoothBatch : device.family.flush_every;
  int64_t macs = 0;
  for (const BoundKernel& kernel : kernels) {
    macs += dispatches[kernels_.size()].macs;
    kernels_.push_back(&kernel.kernel());
    const size_t end = kernels_.size();
    const bool is_full = size > 0 && end % size == 0;
    const bool waits = (is_full && session.smooth_ui) ||
                       macs > kMacsInFlight * device.compute_units * device.family.unit_lanes;
    if (!is_full && !waits && end < kernels.size()) continue;
    batches_.push_back({batches_.empty() ? 0 : batches_.back().end, end,
                        waits     ? Batch::Ending::kFinish
                        : is_full ? Batch::Ending::kFlush
                                  : Batch::Ending::kNone});
    if (waits) macs = 0;
  }
}

void Batches::rebound(size_t kernel) {
  Batch& batch = *std::partition_point(batches_.begin(), batches_.end(),
                                       [&](const Batch& other) { return other.end <= kernel; });
  batch.runs = 0;
  batch.recording.reset();
}

void Batches::let_go_of_memory() {
  for (const Batch& batch : batches_) rebound(batch.first);
}

void Batches::enqueue() {
  for (Batch& batch : batches_) {
    if (session_.cancelled) return;
    enqueue(batch);
    if (batch.ending == Batch::Ending::kFinish) session_.queue->finish("run the model");
    if (batch.ending == Batch::Ending::kFlush) session_.queue->flush();
  }
}

void Batches::enqueue(Batch& batch) {
  CommandQueue& queue = *session_.queue;
  const auto launches = kernels().subspan(batch.first, batch.end - batch.first);
  if (batch.runs < kRunThatIsRecorded && launches.size() > 1) {
    if (++batch.runs == kRunThatIsRecorded) batch.recording = queue.record(launches);
  }
  if (batch.recording && batch.recording->replay()) return;
  for (const DeviceKernel* kernel : launches) {
    if (session_.cancelled) return;
    queue.launch(*kernel);
  }
}

}  // namespace skiff::gpu
