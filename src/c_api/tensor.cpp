// Tensors from C.
#include "c_api/handles.h"

namespace skiff::c_api {

// The codes are part of the ABI, so DType may grow only at its end.
static_assert(DType{SKIFF_BFLOAT16} == DType::kBFloat16 && DType{SKIFF_INT8} == DType::kInt8 &&
              DType{SKIFF_UINT8} == DType::kUInt8 && DType{SKIFF_BOOL} == DType::kBool &&
              DType{SKIFF_FLOAT4_E2M1} == DType::kFloat4E2M1 && DType{SKIFF_UINT2} == kLastDType);

DType to_dtype(skiff_dtype code) {
  if (code < SKIFF_FLOAT32 || code > SKIFF_UINT2) reject("{} is not an element type", "dtype");
  return static_cast<DType>(code);
}

Shape to_shape(const int64_t* sizes, int32_t rank, int64_t least) {
  if (rank < 0) reject("{} is negative", "rank");
  if (rank == 0) return {};
  const std::span all(given(sizes, "shape"), static_cast<size_t>(rank));
  const Shape shape(all);
  for (const int64_t size : shape) {
    if (size < least) reject("{} has a negative size", "shape");
  }
  return shape;
}

}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_tensor_create(skiff_dtype dtype, const int64_t* shape, int32_t rank,
                                 skiff_tensor** tensor) {
  return create(tensor, [&] {
    return new skiff_tensor{Tensor::zeros(to_dtype(dtype), to_shape(shape, rank))};
  });
}

skiff_status skiff_tensor_wrap(skiff_dtype dtype, const int64_t* shape, int32_t rank, void* data,
                               size_t bytes, skiff_tensor** tensor) {
  return create(tensor, [&] {
    if (bytes > 0) given(data, "data");
    const Tensor view = Tensor::view(to_dtype(dtype), to_shape(shape, rank), data);
    require(view.bytes() <= bytes, "{} {} needs {} bytes, found {}", view.dtype(), view.shape(),
            view.bytes(), bytes);
    require(reinterpret_cast<uintptr_t>(data) % size_of(view.dtype()) == 0,
            "the memory is not aligned to the size of its elements");
    return new skiff_tensor{view, true};
  });
}

skiff_status skiff_tensor_wrap_opencl(skiff_dtype dtype, const int64_t* shape, int32_t rank,
                                      void* buffer, skiff_tensor** tensor) {
  return create(tensor, [&] {
    return new skiff_tensor{
        Tensor::view_opencl(to_dtype(dtype), to_shape(shape, rank), given(buffer, "buffer")), true};
  });
}

skiff_dtype skiff_tensor_dtype(const skiff_tensor* tensor) {
  return tensor != nullptr ? static_cast<skiff_dtype>(tensor->tensor.dtype()) : 0;
}

int32_t skiff_tensor_rank(const skiff_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().rank() : 0;
}

const int64_t* skiff_tensor_shape(const skiff_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().begin() : nullptr;
}

size_t skiff_tensor_bytes(const skiff_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.bytes() : 0;
}

void* skiff_tensor_data(skiff_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.data() : nullptr;
}

void skiff_tensor_destroy(skiff_tensor* tensor) { delete tensor; }
