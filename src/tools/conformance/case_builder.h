// Makes one case of the conformance suite from a seed: a graph, and inputs for it.
#pragma once

#include <initializer_list>
#include <string_view>

#include "builder/arithmetic.h"
#include "builder/shaping.h"

namespace skiff::conformance {

/// How large cases are. kSmall suits emulators.
enum class Size : uint8_t { kSmall, kNormal, kLarge };

/// Values are spread evenly from `low` to `high`. Integers include both.
struct Values {
  double low = -1;
  double high = 1;
  DType dtype = DType::kFloat32;
};

enum class Accuracy : uint8_t {
  kExact,      ///< elements are only moved or chosen
  kPointwise,  ///< each element is held to its own magnitude
  kScaled,     ///< sums, whose terms may cancel: each element is held to the largest of its tensor
};

struct TestCase {
  Graph graph;
  std::vector<Tensor> inputs;
  /// Other values, and other sizes if the graph leaves some free.
  std::vector<Tensor> other_inputs;
  Accuracy accuracy = Accuracy::kScaled;
  /// Some value passes the range of fp16, so a back end has reason to fall back to fp32.
  bool overflows_half = false;
  /// Quantised layers are to compute in integers.
  bool in_integers = false;
  /// The graph is specialised as it was made, and not optimised first.
  bool skips_passes = false;
  /// Limits that the case is about. 0 keeps the target's.
  int64_t max_image_size = 0;
  int64_t max_work_group_size = 0;
};

class CaseBuilder {
 public:
  /// With `for_half`, random floats are exact in fp16, so that storing them loses nothing.
  CaseBuilder(std::string_view family, uint64_t seed, Size size, bool for_half);

  /// Both ends are included.
  int64_t integer(int64_t low, int64_t high);
  double real(double low, double high);
  bool chance(double probability = 0.5) { return real(0, 1) < probability; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  /// Consecutive seeds take the choices in turn, so that a few of them cover all.
  template <class T>
  T in_turn(std::initializer_list<T> choices) const {
    return choices.begin()[seed_ % choices.size()];
  }

  /// A size from `least` up to about `most`, which is the bound for Size::kNormal.
  int64_t size(int64_t least, int64_t most);
  /// The same from 1, but often a multiple of a vector's width or next to one.
  int64_t channels(int64_t most);
  /// Mostly 1.
  int64_t batch() { return chance(0.7) ? 1 : integer(2, 3); }
  /// Any shape of a rank in this range, with some thousands of elements at most.
  Shape shape(int least_rank, int most_rank);
  /// `shape` with some leading axes left out and some others set to 1.
  Shape broadcastable(const Shape& shape);

  Var input(const Shape& shape, const Values& values = {});
  /// A float32 input that repeats `pattern`.
  Var input_of(const Shape& shape, std::vector<double> pattern);
  /// An [N,C,H,W] input.
  Var image(int64_t channel_count, int64_t least_side = 1, int64_t most_side = 20);
  Var constant(const Shape& shape, const Values& values = {});
  Var input_or_constant(const Shape& shape, const Values& values = {});
  Builder& builder() { return builder_; }
  Var add(Op op, std::initializer_list<Var> operands) {
    return builder_.add(std::move(op), operands);
  }

  /// For a case to set its accuracy and limits in.
  TestCase& test_case() { return test_case_; }
  TestCase finish(const Vars& outputs);

 private:
  /// How an input is filled: by `pattern`, unless that is empty.
  struct Source {
    Values values;
    std::vector<double> pattern;
  };

  Var add_input(const Shape& shape, Source source);
  Tensor fill(const Shape& shape, const Source& source);
  void free_image_sizes();

  uint64_t seed_;
  uint64_t state_;
  Size size_;
  bool for_half_;
  Builder builder_;
  std::vector<Source> sources_;
  TestCase test_case_;
};

}  // namespace skiff::conformance
