// A dense, row-major array.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "skiff/dtype.h"
#include "skiff/error.h"
#include "skiff/shape.h"

namespace skiff {

/// A handle to typed elements. Copies share the elements; clone() makes new ones.
class SKIFF_API Tensor {
 public:
  /// A handle to nothing, which is false in a condition.
  Tensor() = default;
  /// Allocates elements, aligned to 64 bytes and not initialised.
  Tensor(DType dtype, const Shape& shape);
  static Tensor zeros(DType dtype, const Shape& shape);

  /// Refers to the caller's memory, which must outlive the tensor unless `owner` keeps it alive.
  static Tensor view(DType dtype, const Shape& shape, const void* data,
                     std::shared_ptr<const void> owner = nullptr);
  /// Refers to the caller's OpenCL buffer (a cl_mem), which holds dense row-major elements and
  /// belongs to the context of OpenClOptions::queue.
  static Tensor view_opencl(DType dtype, const Shape& shape, void* buffer);

  /// Copies a contiguous range of numbers, such as a std::vector, which must fill the shape.
  template <class Range>
  static Tensor copy_of(const Shape& shape, const Range& values) {
    const std::span all(values);
    return copy_of(dtype_of<typename decltype(all)::value_type>(), shape, std::as_bytes(all));
  }
  static Tensor copy_of(DType dtype, const Shape& shape, std::span<const std::byte> bytes);

  explicit operator bool() const { return valid_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t elements() const { return elements_; }
  size_t bytes() const { return static_cast<size_t>(elements_) * size_of(dtype_); }

  /// The first element; null for a tensor in an OpenCL buffer.
  const void* data() const { return on_device_ ? nullptr : data_; }
  void* data() { return on_device_ ? nullptr : data_; }
  /// The cl_mem given to view_opencl, or null.
  void* opencl_buffer() const { return on_device_ ? data_ : nullptr; }
  /// What keeps the elements alive; null for a plain view.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The elements. Throws Error unless T is the tensor's type and the tensor is on the host.
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(typed_data(dtype_of<T>())), static_cast<size_t>(elements_)};
  }
  template <class T>
  std::span<T> values() {
    return {static_cast<T*>(typed_data(dtype_of<T>())), static_cast<size_t>(elements_)};
  }

  Tensor clone() const;
  /// The same elements under another shape of the same size.
  Tensor reshaped(const Shape& shape) const;

 private:
  void* typed_data(DType expected) const;

  Shape shape_;
  int64_t elements_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  DType dtype_ = DType::kFloat32;
  bool valid_ = false;
  bool on_device_ = false;
};

}  // namespace skiff
