// Keeps the memory that an import takes in step with the size of the model's files.
//
// A few bytes of a file can stand for many: a sparse tensor, one more claim on the same external
// data, or anything in a function that is called again and again. Each is paid for from here.
#pragma once

#include <cstddef>

#include "base/error.h"
#include "base/limits.h"

namespace skiff::onnx {

class Budget {
 public:
  /// One byte may be an int64, and sparse weights take several times their stored size.
  explicit Budget(size_t model_bytes)
      : allowed_(16 * static_cast<double>(model_bytes) +
                 static_cast<double>(limits().folded_bytes) / 16) {}

  /// A byte of external data may be two 4-bit values, and may serve two tensors.
  void add_data_file(size_t bytes) { allowed_ += 4 * static_cast<double>(bytes); }

  /// Call it before the memory is taken.
  void spend(size_t count, size_t bytes_each = 1) {
    spent_ += static_cast<double>(count) * static_cast<double>(bytes_each);
    require(spent_ <= allowed_,
            "the model's tensors, lists and names expand to more than {:.0f} bytes, far past the "
            "size of its files (the limit 'folded_bytes')",
            allowed_);
  }
  void give_back(size_t bytes) { spent_ -= static_cast<double>(bytes); }

 private:
  double allowed_;
  double spent_ = 0;
};

}  // namespace skiff::onnx
