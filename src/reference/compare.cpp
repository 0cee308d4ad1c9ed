#include "reference/compare.h"

#include <cmath>

#include "base/convert.h"

namespace skiff {
namespace {

double distance(double found, double expected) {
  if (found == expected || (std::isnan(found) && std::isnan(expected))) return 0;
  return std::isfinite(found - expected) ? std::abs(found - expected) : INFINITY;
}

}  // namespace

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : to_doubles(tensor)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

Difference compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  const std::vector<double> a = to_doubles(found);
  const std::vector<double> b = to_doubles(expected);
  // A double cannot tell neighbouring 64-bit integers apart.
  const bool integers = !is_float(expected.dtype());
  const std::vector<int64_t> exact_a = integers ? to_integers(found) : std::vector<int64_t>();
  const std::vector<int64_t> exact_b = integers ? to_integers(expected) : std::vector<int64_t>();

  Difference difference;
  for (size_t i = 0; i < b.size(); ++i) {
    const double error = distance(a[i], b[i]);
    const double allowed = tolerance.relative * std::abs(b[i]) + tolerance.absolute;
    const bool wrong = integers ? exact_a[i] != exact_b[i] : std::isinf(error) || error > allowed;
    difference.error = std::max(difference.error, error);
    if (wrong && difference.wrong++ == 0) difference.first_wrong = static_cast<int64_t>(i);
  }
  return difference;
}

double relative_error(const Tensor& found, const Tensor& expected, double least_scale) {
  if (found.shape() != expected.shape()) return INFINITY;
  const Difference difference = compare(found, expected);
  if (difference.wrong == 0) return 0;
  if (!is_float(expected.dtype())) {
    return static_cast<double>(difference.wrong) / static_cast<double>(expected.elements());
  }
  const double scale = std::max(largest_magnitude(expected), least_scale);
  return scale > 0 ? difference.error / scale : difference.error;
}

}  // namespace skiff
