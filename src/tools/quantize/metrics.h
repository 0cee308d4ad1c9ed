// How far a tensor of the int8 model is from the float model's.
#pragma once

#include <optional>
#include <vector>

#include "skiff/tensor.h"

namespace skiff::tools::quantizer {

/// The root mean square of the differences, over that of the expected values.
class RelativeError {
 public:
  void add(const Tensor& found, const Tensor& expected);
  double value() const;

 private:
  double lost_ = 0;
  double whole_ = 0;
};

/// The channels of an image, and else the last axis. Negative if there is no choice along it.
int class_axis(const Shape& shape);
std::vector<int64_t> top_classes(const Tensor& scores);

/// Whether its finite values all lie from 0 to 1.
bool holds_probabilities(const Tensor& tensor);
/// The softmax along the class axis. False if the values are too large to be logits, as the pixels
/// of a picture are.
Tensor as_probabilities(const Tensor& logits);

/// One sample's probabilities from both models.
struct Scores {
  Tensor found;
  Tensor expected;
  /// The axis along which they sum to 1; negative if they are independent.
  int axis = -1;
};

/// The largest change in a sample's scores. A mean would not do: a detector has one score that
/// matters among ten thousand that are nearly 0.
struct Drift {
  /// Of all the scores of one sample, whose largest input has this shape.
  Drift(std::vector<Scores> scores, const Shape& input);

  double change = 0;
  /// Whether the sample asks for more than one decision, unlike a classifier's.
  bool is_of_many = false;
  /// Whether the float model finds nothing here, even faintly.
  bool is_blank = false;
};

}  // namespace skiff::tools::quantizer
