#include "vision/detect/suppression.h"

#include <algorithm>
#include <cmath>

namespace skiff::vision {
namespace {

float area(const Box& box) {
  return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
}

bool overlaps(const Box& a, const Box& b, float iou) {
  const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                             std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared > iou * (area(a) + area(b) - shared);
}

/// The mean and covariance of the points of a rotated box.
struct BoxGaussian {
  explicit BoxGaussian(const Candidate& candidate) {
    const auto [left, top, right, bottom] = candidate.box;
    const double along = std::pow(right - left, 2) / 12;
    const double across = std::pow(bottom - top, 2) / 12;
    const double cosine = std::cos(candidate.extra[0]);
    const double sine = std::sin(candidate.extra[0]);
    x = (left + right) / 2;
    y = (top + bottom) / 2;
    xx = along * cosine * cosine + across * sine * sine;
    yy = along * sine * sine + across * cosine * cosine;
    xy = (along - across) * cosine * sine;
    spread = std::sqrt(along * across);
  }

  double x, y, xx, yy, xy;
  double spread;  ///< the root of the covariance's determinant
};

/// Whether the Bhattacharyya distance is below `limit`. Boxes without area are near nothing.
bool are_within(const BoxGaussian& a, const BoxGaussian& b, double limit) {
  const double xx = (a.xx + b.xx) / 2;
  const double yy = (a.yy + b.yy) / 2;
  const double xy = (a.xy + b.xy) / 2;
  const double determinant = xx * yy - xy * xy;
  const double dx = a.x - b.x;
  const double dy = a.y - b.y;
  const double apart = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (8 * determinant);
  // The second term is never negative, so most pairs need no logarithm.
  return apart < limit && apart + std::log(determinant / (a.spread * b.spread)) / 2 < limit;
}

}  // namespace

std::vector<Candidate> suppress_upright(std::vector<Candidate> sorted, float iou, size_t most) {
  std::vector<Candidate> kept;
  for (Candidate& candidate : sorted) {
    if (kept.size() == most) break;
    const auto hides_it = [&](const Candidate& better) {
      return better.index == candidate.index && overlaps(better.box, candidate.box, iou);
    };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(std::move(candidate));
  }
  return kept;
}

std::vector<Candidate> suppress_rotated(std::vector<Candidate> sorted, float iou, size_t most) {
  // ProbIoU is 1 - sqrt(1 - exp(-distance)).
  const double limit = -std::log1p(-std::pow(1 - iou, 2));
  std::map<int, std::vector<BoxGaussian>> better_by_class;
  std::vector<Candidate> kept;
  for (Candidate& candidate : sorted) {
    if (kept.size() == most) break;
    const BoxGaussian own(candidate);
    std::vector<BoxGaussian>& better = better_by_class[candidate.index];
    const auto hides_it = [&](const BoxGaussian& other) { return are_within(own, other, limit); };
    if (std::ranges::none_of(better, hides_it)) kept.push_back(std::move(candidate));
    better.push_back(own);
  }
  return kept;
}

}  // namespace skiff::vision
