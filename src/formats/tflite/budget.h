// Keeps the memory that an import takes in step with the size of the file, whose few bytes can
// stand for many: as a sparse tensor, a deflated entry, or one more claim on the same weights.
#pragma once

#include "base/error.h"
#include "base/limits.h"

namespace skiff::tflite {

class Budget {
 public:
  explicit Budget(size_t file_bytes)
      : left_(16 * static_cast<double>(file_bytes) +
              static_cast<double>(limits().folded_bytes) / 16) {}

  /// Call it before the memory is taken.
  void spend(int64_t bytes) {
    require((left_ -= static_cast<double>(bytes)) >= 0,
            "the model expands far past the size of its file (the limit 'folded_bytes')");
  }

 private:
  double left_;
};

}  // namespace skiff::tflite
