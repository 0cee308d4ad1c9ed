// The operators that work along axes. Each moves its axes to the end, and then sees plain rows.
#include <cmath>
#include <numeric>

#include "base/math.h"
#include "ir/geometry.h"
#include "reference/integer.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

using Kind = op::Reduce::Kind;

/// Lets `change` rewrite each line of x along an axis.
template <class T, class Change>
Tensor change_lines(const Tensor& x, int64_t axis, const Change& change) {
  const int last = x.shape().rank() - 1;
  const int along = normalize_axis(axis, x.shape().rank());
  const Tensor rows = swap_axes(x, along, last);
  std::vector<T> values = widen<T>(rows);
  const size_t length = rows.shape().back();
  for (size_t start = 0; start < values.size(); start += length) {
    change(std::span(values).subspan(start, length));
  }
  return swap_axes(narrow(Type::of(rows), values), along, last);
}

template <class T>
T reduce_row(Kind kind, DType dtype, std::span<const T> row) {
  if (kind == Kind::kMax || kind == Kind::kMin) {
    T best = kind == Kind::kMax ? lowest<T>(dtype) : highest<T>(dtype);
    for (const T value : row) best = extreme(best, value, kind == Kind::kMax);
    return best;
  }
  if (kind == Kind::kProduct)
    return std::accumulate(row.begin(), row.end(), T{1}, std::multiplies());
  const T sum = std::accumulate(row.begin(), row.end(), T{0});
  if (kind == Kind::kSum || (std::is_integral_v<T> && row.empty())) return sum;
  return sum / static_cast<T>(row.size());
}

template <class T>
int64_t position_of_extreme(const op::Reduce& reduce, std::span<const T> row) {
  const bool largest = reduce.kind == Kind::kArgMax;
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(row); ++i) {
    const bool wins =
        reduce.last_index ? !beats(row[best], row[i], largest) : beats(row[i], row[best], largest);
    if (wins) best = i;
  }
  return best;
}

Tensor reduced_axes_last(const Call& call) {
  const Shape reduced = reduced_axes(call.graph, call.node);
  Shape permutation;
  for (const int64_t wanted : {0, 1}) {
    for (int axis = 0; axis < reduced.rank(); ++axis) {
      if (reduced[axis] == wanted) permutation.push_back(axis);
    }
  }
  return transposed(call.input(0), permutation);
}

Tensor integer_means(const IntegerMath& math, const Tensor& rows, const Type& type) {
  const std::vector<int64_t> x = to_integers(rows);
  std::vector<int64_t> y(type.shape.elements());
  const int64_t length = std::ssize(x) / std::ssize(y);
  auto row = x.begin();
  for (int64_t& mean : y) {
    const int64_t sum = std::accumulate(row, row + length, -length * math.zero);
    mean = from_sum(math, sum, static_cast<double>(length));
    row += length;
  }
  return narrow(type, y);
}

void normalize(const op::Norm& norm, std::span<double> row) {
  const auto count = static_cast<double>(row.size());
  const double mean = norm.center ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
  double squares = 0;
  for (const double value : row) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / count + norm.epsilon);
  for (double& value : row) value = (value - mean) / deviation;
}

/// The positions of a row's best elements, best first. A NaN counts as the largest.
template <class T>
std::vector<int64_t> best_positions(std::span<const T> row, int64_t count, bool largest) {
  std::vector<int64_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int64_t a, int64_t b) {
    if (beats(row[a], row[b], true)) return largest;
    return beats(row[b], row[a], true) ? !largest : a < b;
  });
  order.resize(count);
  return order;
}

}  // namespace

Tensor compute(const op::Reduce& reduce, const Call& call) {
  const Tensor rows = reduced_axes_last(call);
  const size_t count = call.output().shape.elements();
  const size_t length = rows.elements() / count;
  if (reduce.integers) return integer_means(*reduce.integers, rows, call.output());
  return with_wide_type(rows.dtype(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(rows);
    const auto row = [&](size_t i) { return std::span(x).subspan(i * length, length); };
    if (reduce.kind == Kind::kArgMax || reduce.kind == Kind::kArgMin) {
      std::vector<int64_t> y(count);
      for (size_t i = 0; i < count; ++i) y[i] = position_of_extreme(reduce, row(i));
      return narrow(call.output(), y);
    }
    std::vector<T> y(count);
    for (size_t i = 0; i < count; ++i) y[i] = reduce_row(reduce.kind, rows.dtype(), row(i));
    return narrow(call.output(), y);
  });
}

Tensor compute(const op::Cumulative& scan, const Call& call) {
  return with_sum_type(call.output().dtype, [&]<class T>(T) {
    return change_lines<T>(call.input(0), to_integers(call.input(1))[0], [&](std::span<T> line) {
      T total = scan.product ? 1 : 0;
      for (size_t i = 0; i < line.size(); ++i) {
        T& value = line[scan.reverse ? line.size() - 1 - i : i];
        const T before = total;
        total = scan.product ? total * value : total + value;
        value = scan.exclusive ? before : total;
      }
    });
  });
}

Tensor compute(const op::Softmax& softmax, const Call& call) {
  return change_lines<double>(call.input(0), softmax.axis, [&](std::span<double> line) {
    const double top = *std::max_element(line.begin(), line.end());
    double sum = 0;
    for (const double value : line) sum += std::exp(value - top);
    const double log_sum = std::log(sum);
    for (double& value : line) {
      value = softmax.log ? value - top - log_sum : std::exp(value - top) / sum;
    }
  });
}

Tensor compute(const op::Norm& norm, const Call& call) {
  const Shape& shape = call.output().shape;
  const size_t length = product(shape, normalize_axis(norm.axis, shape.rank()), shape.rank());
  std::vector<double> y = to_doubles(call.input(0));
  for (size_t start = 0; start < y.size(); start += length) {
    normalize(norm, std::span(y).subspan(start, length));
  }
  if (call.has(1)) {
    const std::vector<double> scale = to_doubles(expanded(call.input(1), shape));
    for (size_t i = 0; i < y.size(); ++i) y[i] *= scale[i];
  }
  if (call.has(2)) {
    const std::vector<double> bias = to_doubles(expanded(call.input(2), shape));
    for (size_t i = 0; i < y.size(); ++i) y[i] += bias[i];
  }
  return narrow(call.output(), y);
}

std::vector<Tensor> compute(const op::TopK& top, const Call& call) {
  const int last = call.output().shape.rank() - 1;
  const int along = normalize_axis(top.axis, last + 1);
  const Tensor rows = swap_axes(call.input(0), along, last);
  const int64_t length = rows.shape().back();
  const int64_t k = call.output().shape[along];
  Shape shape = rows.shape();
  shape[last] = k;

  Tensor values(rows.dtype(), shape);
  std::vector<int64_t> indices;
  with_wide_type(rows.dtype(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(rows);
    for (int64_t start = 0; start < rows.elements(); start += length) {
      for (const int64_t i : best_positions(std::span(x).subspan(start, length), k, top.largest)) {
        copy_elements(rows, start + i, values, std::ssize(indices), 1);
        indices.push_back(i);
      }
    }
  });
  return {swap_axes(values, along, last),
          swap_axes(narrow({DType::kInt64, shape}, indices), along, last)};
}

}  // namespace skiff::reference
