// Paddle-Lite's Tensor: a handle to one of a predictor's inputs or outputs.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "paddle_bridge.h"
#include "paddle_place.h"

namespace paddle {
namespace lite_api {

using shape_t = std::vector<int64_t>;
using lod_t = std::vector<std::vector<uint64_t>>;

namespace bridge {

/// By PrecisionType; -1 where there is none.
constexpr skiff_dtype kDtypes[] = {-1,          SKIFF_FLOAT32, SKIFF_INT8,    SKIFF_INT32,
                                   -1,          SKIFF_FLOAT16, SKIFF_BOOL,    SKIFF_INT64,
                                   SKIFF_INT16, SKIFF_UINT8,   SKIFF_FLOAT64, -1};

inline PrecisionType precision_of(skiff_dtype dtype) {
  const skiff_dtype* found = std::find(std::begin(kDtypes), std::end(kDtypes), dtype);
  return static_cast<PrecisionType>(found != std::end(kDtypes) ? found - kDtypes : 0);
}

/// An input or an output. As in Paddle-Lite, its memory moves only when it has to grow.
struct Slot {
  std::string name;
  shape_t shape;
  lod_t lod;
  PrecisionType precision = PrecisionType::kFloat;
  void* data = nullptr;
  size_t capacity = 0;
  std::shared_ptr<skiff_tensor> memory;  ///< null where `data` is the application's

  size_t bytes() const {
    size_t total = PrecisionTypeLength(precision);
    for (const int64_t size : shape) {
      if (size < 0 || (total > 0 && static_cast<uint64_t>(size) > SIZE_MAX / total)) {
        fail("the shape of '" + name + "' has a negative size, or is too large");
      }
      total *= static_cast<size_t>(size);
    }
    return total;
  }

  void reserve() {
    const size_t needed = bytes();
    if (data != nullptr && needed <= capacity) return;
    if (data != nullptr && !memory) fail("the memory shared for '" + name + "' is too small");
    const int64_t length = std::max<int64_t>(static_cast<int64_t>(needed), 1);
    memory = make(skiff_tensor_destroy, skiff_tensor_create, SKIFF_UINT8, &length, 1);
    data = skiff_tensor_data(memory.get());
    capacity = needed;
  }

  void* elements() const {
    if (data == nullptr || bytes() > capacity) {
      fail("'" + name + "' holds no data of its shape: fill an input after Resize, and read an " +
           "output after Run");
    }
    return data;
  }

  std::shared_ptr<skiff_tensor> view() const {
    return make(skiff_tensor_destroy, skiff_tensor_wrap, kDtypes[static_cast<int>(precision)],
                shape.data(), static_cast<int32_t>(shape.size()), elements(), capacity);
  }

  void assign(skiff_tensor* result) {
    precision = precision_of(skiff_tensor_dtype(result));
    if (precision == PrecisionType::kUnk) fail("'" + name + "' has a type that Paddle-Lite lacks");
    const int64_t* sizes = skiff_tensor_shape(result);
    shape.assign(sizes, sizes + skiff_tensor_rank(result));
    reserve();
    if (bytes() > 0) std::memcpy(data, skiff_tensor_data(result), bytes());
  }
};

}  // namespace bridge

/// Its elements are always on the host, so the target that a call names has no effect.
struct Tensor {
  explicit Tensor(std::shared_ptr<bridge::Slot> slot) : slot_(std::move(slot)) {}

  void Resize(const shape_t& sizes) { slot_->shape = sizes; }
  /// At first it is the one that the model declares, with -1 for a free size.
  shape_t shape() const { return slot_->shape; }
  TargetType target() const { return TargetType::kHost; }
  PrecisionType precision() const { return slot_->precision; }
  void SetPrecision(PrecisionType type) { slot_->precision = type; }
  lod_t lod() const { return slot_->lod; }
  void SetLoD(const lod_t& levels) { slot_->lod = levels; }
  bool IsInitialized() const { return slot_->data != nullptr; }

  /// T is the tensor's type, or void.
  template <class T>
  const T* data() const {
    const void* elements = slot_->elements();
    const PrecisionType asked = PrecisionTypeTrait<typename std::remove_cv<T>::type>::Type();
    if (!std::is_void<T>::value && asked != slot_->precision) {
      bridge::fail("'" + slot_->name + "' holds another type than the one asked for");
    }
    return static_cast<const T*>(elements);
  }

  /// Makes T the tensor's type, and makes room for its shape.
  template <class T>
  T* mutable_data(TargetType = TargetType::kHost) const {
    static_assert(PrecisionTypeTrait<T>::Type() != PrecisionType::kUnk, "not an element type");
    slot_->precision = PrecisionTypeTrait<T>::Type();
    slot_->reserve();
    return static_cast<T*>(slot_->data);
  }

  /// The memory must stay valid while the predictor runs.
  void ShareExternalMemory(void* memory, size_t bytes, TargetType) {
    slot_->memory.reset();
    slot_->data = memory;
    slot_->capacity = bytes;
  }

  template <class T, TargetType = TargetType::kHost>
  void CopyFromCpu(const T* source) {
    T* destination = mutable_data<T>();
    std::copy_n(source, slot_->bytes() / sizeof(T), destination);
  }

  template <class T>
  void CopyToCpu(T* destination) const {
    std::copy_n(data<T>(), slot_->bytes() / sizeof(T), destination);
  }

 private:
  std::shared_ptr<bridge::Slot> slot_;
};

}  // namespace lite_api
}  // namespace paddle
