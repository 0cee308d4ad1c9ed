// Non-maximum suppression: ONNX's, and Paddle's multiclass and matrix kinds.
//
// Overlaps are computed in float32, as thresholds are, so that one equal to its threshold is so.
#include <cmath>
#include <optional>

#include "reference/kernels.h"
#include "reference/numbers.h"

namespace skiff::reference {
namespace {

/// One box, or four side by side: a candidate is held against every box that was kept before it.
template <class T>
struct BoxOf {
  T left;
  T top;
  T right;
  T bottom;
};
using NmsBox = BoxOf<float>;
using FourFloats = float __attribute__((vector_size(16)));

struct ScoredBox {
  int64_t label;
  int64_t box;
  double score;
};

/// The optional operands.
struct NmsThresholds {
  int64_t per_class = std::numeric_limits<int64_t>::max();
  float overlap = 0;
  std::optional<double> score;
};

NmsThresholds limits_of(const Call& call) {
  NmsThresholds limits;
  if (call.has(2)) limits.per_class = to_integers(call.input(2))[0];
  if (call.has(3)) limits.overlap = static_cast<float>(to_doubles(call.input(3))[0]);
  if (call.has(4)) limits.score = to_doubles(call.input(4))[0];
  return limits;
}

std::vector<NmsBox> boxes_of(const op::Nms& nms, const Tensor& tensor) {
  const Tensor floats = convert(tensor, DType::kFloat32);
  const std::span values = floats.values<float>();
  std::vector<NmsBox> boxes;
  for (size_t i = 0; i < values.size(); i += 4) {
    const float* v = &values[i];
    NmsBox box{v[0], v[1], v[2], v[3]};
    if (nms.center_boxes)
      box = {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
    if (!nms.ordered_corners && box.left > box.right) std::swap(box.left, box.right);
    if (!nms.ordered_corners && box.top > box.bottom) std::swap(box.top, box.bottom);
    boxes.push_back(box);
  }
  return boxes;
}

template <class T>
T area(const BoxOf<T>& box, float pixel_offset) {
  const T size = (box.right - box.left + pixel_offset) * (box.bottom - box.top + pixel_offset);
  return box.right < box.left ? T{} : box.bottom < box.top ? T{} : size;
}

/// Intersection over union.
template <class T>
T overlap(const op::Nms& nms, const BoxOf<T>& a, const BoxOf<T>& b) {
  const BoxOf<T> common{a.left < b.left ? b.left : a.left, a.top < b.top ? b.top : a.top,
                        b.right < a.right ? b.right : a.right,
                        b.bottom < a.bottom ? b.bottom : a.bottom};
  const T shared = area(common, nms.pixel_offset);
  return shared == 0 ? T{}
                     : shared / (area(a, nms.pixel_offset) + area(b, nms.pixel_offset) - shared);
}

BoxOf<FourFloats> four_times(const NmsBox& box) {
  const auto all = [](float x) { return FourFloats{x, x, x, x}; };
  return {all(box.left), all(box.top), all(box.right), all(box.bottom)};
}

/// Best first, and at most `count` unless that is negative. Equal scores keep their order.
void keep_best(std::vector<ScoredBox>& detections, int64_t count) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const ScoredBox& a, const ScoredBox& b) { return a.score > b.score; });
  if (count >= 0 && std::ssize(detections) > count) detections.resize(count);
}

std::vector<ScoredBox> suppress(const op::Nms& nms, const NmsThresholds& limits,
                                const NmsBox* boxes, const std::vector<ScoredBox>& ranked) {
  std::vector<ScoredBox> kept;
  std::vector<BoxOf<FourFloats>> fours;  // the kept ones; the last four may repeat their first
  float threshold = limits.overlap;
  for (const ScoredBox& next : ranked) {
    if (std::ssize(kept) >= limits.per_class) break;
    const NmsBox& box = boxes[next.box];
    const BoxOf<FourFloats> candidate = four_times(box);
    const bool hidden = std::any_of(fours.begin(), fours.end(), [&](const auto& better) {
      const auto hides = overlap(nms, candidate, better) > threshold;
      return (hides[0] | hides[1] | hides[2] | hides[3]) != 0;
    });
    if (hidden) continue;
    const size_t lane = kept.size() % 4;
    BoxOf<FourFloats>& four = lane == 0 ? fours.emplace_back(candidate) : fours.back();
    four.left[lane] = box.left;
    four.top[lane] = box.top;
    four.right[lane] = box.right;
    four.bottom[lane] = box.bottom;
    kept.push_back(next);
    if (nms.eta < 1 && threshold > 0.5F) threshold *= nms.eta;
  }
  return kept;
}

/// A box's score falls by its overlap with a better box, less so if that one is itself overlapped.
std::vector<ScoredBox> decay(const op::Nms& nms, const NmsBox* boxes,
                             const std::vector<ScoredBox>& ranked) {
  std::vector<ScoredBox> kept;
  std::vector<float> most_overlapped(ranked.size());
  for (size_t i = 0; i < ranked.size(); ++i) {
    float factor = 1;
    for (size_t better = 0; better < i; ++better) {
      const float iou = overlap(nms, boxes[ranked[i].box], boxes[ranked[better].box]);
      const float excuse = most_overlapped[better];
      most_overlapped[i] = std::max(most_overlapped[i], iou);
      factor = std::min(factor, nms.decay == op::Nms::Decay::kLinear
                                    ? (1 - iou) / (1 - excuse)
                                    : std::exp((excuse * excuse - iou * iou) * nms.sigma));
    }
    const float score = factor * static_cast<float>(ranked[i].score);
    if (score > nms.post_threshold) kept.push_back({ranked[i].label, ranked[i].box, score});
  }
  return kept;
}

/// `scores` is [classes, count].
std::vector<ScoredBox> detect_in_image(const op::Nms& nms, const NmsThresholds& limits,
                                       const NmsBox* boxes, const double* scores, int64_t classes,
                                       int64_t count) {
  const bool matrix = nms.decay != op::Nms::Decay::kNone;
  std::vector<ScoredBox> all;
  for (int64_t label = 0; label < classes; ++label) {
    if (label == nms.background) continue;
    std::vector<ScoredBox> ranked;
    for (int64_t box = 0; box < count; ++box) {
      const double score = scores[label * count + box];
      if (limits.score ? score > *limits.score : !is_nan(score))
        ranked.push_back({label, box, score});
    }
    keep_best(ranked, nms.candidates);
    const std::vector kept =
        matrix ? decay(nms, boxes, ranked) : suppress(nms, limits, boxes, ranked);
    all.insert(all.end(), kept.begin(), kept.end());
  }
  keep_best(all, nms.max_per_image);
  if (!matrix) {
    std::stable_sort(all.begin(), all.end(),
                     [](const ScoredBox& a, const ScoredBox& b) { return a.label < b.label; });
  }
  return all;
}

}  // namespace

std::vector<Tensor> compute(const op::Nms& nms, const Call& call) {
  const Shape& shape = call.input(1).shape();
  const int64_t classes = shape[1];
  const int64_t count = shape[2];
  const NmsThresholds limits = limits_of(call);
  const std::vector<NmsBox> boxes = boxes_of(nms, call.input(0));
  const std::vector<double> scores = to_doubles(call.input(1));

  std::vector<int64_t> rows;
  std::vector<double> kept_scores;
  for (int64_t image = 0; image < shape[0] && !scores.empty(); ++image) {
    for (const ScoredBox& detection :
         detect_in_image(nms, limits, &boxes[image * count], &scores[image * classes * count],
                         classes, count)) {
      rows.insert(rows.end(), {image, detection.label, detection.box});
      kept_scores.push_back(detection.score);
    }
  }
  const int64_t kept = std::ssize(kept_scores);
  return {narrow({DType::kInt64, {kept, 3}}, rows),
          narrow({call.output(1).dtype, {kept}}, kept_scores)};
}

}  // namespace skiff::reference
