#include "gpu/boundary.h"

#include <algorithm>
#include <cstring>

#include "base/math.h"

namespace skiff::opencl {
namespace {

/// Of each tensor in a staging buffer: enough for the widest slice.
constexpr int64_t kStagingAlignment = 128;

cl_mem buffer_of(const Tensor& tensor) { return static_cast<cl_mem>(tensor.opencl_buffer()); }

}  // namespace

Boundary::Boundary(Executor& executor, const Graph& region, Side side)
    : executor_(executor),
      side_(side),
      staging_(side == Side::kInputs ? executor.workspace.inputs : executor.workspace.outputs),
      bytes_(side == Side::kInputs ? 0 : kStagingAlignment) {  // the status comes first
  for (const ValueId id : side == Side::kInputs ? region.inputs : region.outputs) {
    offsets_.push_back(bytes_);
    bytes_ += round_up(region.type(id).bytes(), kStagingAlignment);
  }
  callers_.resize(offsets_.size());
  require(bytes_ <= INT32_MAX, "{} bytes of inputs or outputs are too many for OpenCL", bytes_);
}

Location Boundary::locate(size_t index) const {
  return callers_[index] != nullptr ? Location{callers_[index]}
                                    : Location{staging_.buffer(), offsets_[index]};
}

void Boundary::check_callers_buffer(const Tensor& tensor) const {
  require(executor_.has_callers_queue, "a tensor in an OpenCL buffer needs OpenClOptions::queue");
  const auto get = executor_.target.driver().clGetMemObjectInfo;
  cl_mem buffer = buffer_of(tensor);
  require(query<cl_context>(get, buffer, CL_MEM_CONTEXT) == executor_.target.context->handle(),
          "a tensor's OpenCL buffer belongs to another context than the queue");
  require(query<cl_mem_object_type>(get, buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
          "a tensor's OpenCL memory must be a buffer, and not an image");
  const cl_mem_flags forbidden = side_ == Side::kInputs ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY;
  require((query<cl_mem_flags>(get, buffer, CL_MEM_FLAGS) & forbidden) == 0,
          "an input's OpenCL buffer must be readable, and an output's writable");
  const auto size = query<size_t>(get, buffer, CL_MEM_SIZE);
  require(size >= tensor.bytes(),
          "a tensor of shape {} needs {} bytes, but its OpenCL buffer has {}", tensor.shape(),
          tensor.bytes(), size);
}

/// The driver aligns all memory but that of CL_MEM_USE_HOST_PTR. The tensor cores load 16 bytes.
bool Boundary::is_aligned(const Tensor& tensor) const {
  const auto address = query<uintptr_t>(executor_.target.driver().clGetMemObjectInfo,
                                        buffer_of(tensor), CL_MEM_HOST_PTR);
  return address % std::max<size_t>(16, 4 * size_of(tensor.dtype())) == 0;
}

bool Boundary::attach(std::span<const Tensor> tensors) {
  bool any = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    cl_mem buffer = buffer_of(tensors[i]);
    if (buffer != nullptr) check_callers_buffer(tensors[i]);
    any = any || buffer != nullptr || callers_[i] != nullptr;
    callers_[i] = buffer != nullptr && is_aligned(tensors[i]) ? buffer : nullptr;
  }
  return any;
}

void Boundary::detach() { std::fill(callers_.begin(), callers_.end(), nullptr); }

void Boundary::copy(const Location& from, const Location& to, size_t bytes) const {
  check(executor_.target.driver().clEnqueueCopyBuffer(
            executor_.queue.get(), from.memory, to.memory, static_cast<size_t>(from.offset),
            static_cast<size_t>(to.offset), bytes, 0, nullptr, nullptr),
        "copy a tensor");
}

int64_t Boundary::upload(std::span<const Tensor> inputs) {
  int64_t moved = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t bytes = inputs[i].bytes();
    if (callers_[i] != nullptr || bytes == 0) continue;
    if (cl_mem buffer = buffer_of(inputs[i])) {
      copy({buffer}, locate(i), bytes);
    } else {
      staging_.write(offsets_[i], {static_cast<const std::byte*>(inputs[i].data()), bytes});
    }
    moved += static_cast<int64_t>(bytes);
  }
  return moved;
}

int64_t Boundary::download(std::span<Tensor> outputs, Workspace::Status& status) {
  int64_t end = sizeof(status);
  int64_t moved = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (callers_[i] != nullptr) continue;
    const auto bytes = static_cast<int64_t>(outputs[i].bytes());
    if (cl_mem buffer = buffer_of(outputs[i])) {
      copy(locate(i), {buffer}, outputs[i].bytes());
    } else {
      end = offsets_[i] + bytes;
    }
    moved += bytes;
  }
  staging_.read(end, [&](const std::byte* content) {
    std::memcpy(status.data(), content, sizeof(status));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (buffer_of(outputs[i]) != nullptr) continue;
      std::memcpy(outputs[i].data(), content + offsets_[i], outputs[i].bytes());
    }
  });
  return moved;
}

}  // namespace skiff::opencl
