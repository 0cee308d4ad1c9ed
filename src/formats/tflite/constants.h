// The elements of constant tensors: dense, and with narrow integers widened to bytes.
#pragma once

#include "formats/tflite/budget.h"
#include "formats/tflite/schema.h"

namespace skiff::tflite {

class Constants {
 public:
  explicit Constants(Budget& budget) : budget_(budget) {}

  /// Tensors of one buffer share one copy.
  Tensor read(const TensorDef& tensor);

 private:
  /// All the elements that the buffer holds, as a list.
  Tensor stored(const TensorDef& tensor);

  Budget& budget_;
  std::map<std::pair<size_t, uint8_t>, Tensor> by_buffer_and_type_;
  std::map<const TensorDef*, Tensor> densified_;
};

}  // namespace skiff::tflite
