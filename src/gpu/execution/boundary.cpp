#include "gpu/execution/boundary.h"

#include <algorithm>
#include <cstring>

#include "base/math.h"

namespace skiff::gpu {
namespace {

/// Of each tensor in a staging buffer: enough for the widest slice.
constexpr int64_t kStagingAlignment = 128;
/// Copying this much once more takes less time than one more call to the driver.
constexpr int64_t kMostGatheredBytes = 64 << 10;

/// Null for a tensor on the host. Only the driver knows what the handle is.
void* buffer_of(const Tensor& tensor) { return tensor.opencl_buffer(); }

}  // namespace

Boundary::Boundary(GpuSession& session, const Graph& region, Side side)
    : queue_(*session.queue),
      side_(side),
      staging_(side == Side::kInputs ? *session.workspace.inputs : *session.workspace.outputs),
      bytes_(side == Side::kInputs ? 0 : kStagingAlignment) {  // the status comes first
  for (const ValueId id : side == Side::kInputs ? region.inputs : region.outputs) {
    offsets_.push_back(bytes_);
    bytes_ += round_up(region.type(id).bytes(), kStagingAlignment);
  }
  callers_.resize(offsets_.size());
  require(bytes_ <= INT32_MAX, "{} bytes of inputs or outputs are too many for {}", bytes_,
          session.target.device.api);
  if (side == Side::kInputs && offsets_.size() > 1 && bytes_ <= kMostGatheredBytes)
    gathered_.resize(static_cast<size_t>(bytes_));
}

MemoryRef Boundary::locate(size_t index) const {
  return callers_[index] != nullptr ? MemoryRef{callers_[index]}
                                    : MemoryRef{staging_.buffer(), offsets_[index]};
}

bool Boundary::attach(std::span<const Tensor> tensors) {
  bool any = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    void* buffer = buffer_of(tensors[i]);
    const bool in_place =
        buffer != nullptr && queue_.binds_in_place(tensors[i], side_ == Side::kOutputs);
    any = any || buffer != nullptr || callers_[i] != nullptr;
    callers_[i] = in_place ? buffer : nullptr;
  }
  return any;
}

void Boundary::detach() { std::fill(callers_.begin(), callers_.end(), nullptr); }

int64_t Boundary::upload(std::span<const Tensor> inputs) {
  int64_t moved = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (buffer_of(inputs[i]) != nullptr || inputs[i].bytes() == 0) continue;
    const Bytes content{static_cast<const std::byte*>(inputs[i].data()), inputs[i].bytes()};
    if (gathered_.empty()) {
      staging_.write(offsets_[i], content);
    } else {
      std::copy(content.begin(), content.end(), gathered_.data() + offsets_[i]);
    }
    moved += std::ssize(content);
  }
  if (moved > 0) staging_.write(0, gathered_);

  // These come last, as the gathered bytes cover their places too.
  for (size_t i = 0; i < inputs.size(); ++i) {
    void* buffer = buffer_of(inputs[i]);
    if (buffer == nullptr) continue;
    queue_.borrow(buffer);
    if (callers_[i] != nullptr || inputs[i].bytes() == 0) continue;
    queue_.copy({buffer}, locate(i), inputs[i].bytes());
    moved += static_cast<int64_t>(inputs[i].bytes());
  }
  return moved;
}

int64_t Boundary::download(std::span<Tensor> outputs, Workspace::Status& status) {
  int64_t end = sizeof(status);
  int64_t moved = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (callers_[i] != nullptr) continue;
    const auto bytes = static_cast<int64_t>(outputs[i].bytes());
    if (void* buffer = buffer_of(outputs[i])) {
      queue_.copy(locate(i), {buffer}, outputs[i].bytes());
    } else {
      end = offsets_[i] + bytes;
    }
    moved += bytes;
  }
  queue_.return_borrowed();
  const std::byte* content = staging_.begin_read(end);
  std::memcpy(status.data(), content, sizeof(status));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (buffer_of(outputs[i]) != nullptr) continue;
    std::memcpy(outputs[i].data(), content + offsets_[i], outputs[i].bytes());
  }
  staging_.end_read();
  return moved;
}

}  // namespace skiff::gpu
