// Segmentation: a class for each pixel.
//
// Enlarging a small map of classes gives staircases, and enlarging every class's scores takes
// classes x pixels. So scores are interpolated only where four neighbouring cells disagree, and
// only for the classes that win in those cells.
#include "skiff/vision/segmenter.h"

#include <algorithm>

#include "base/convert.h"
#include "skiff/model_analysis.h"
#include "vision/config/toolkits/tflite.h"
#include "vision/scores.h"
#include "vision/task.h"

namespace skiff::vision {
namespace {

constexpr int64_t kMaxClasses = 256;

struct SegmenterState : Task::State {
  SegmenterState(const Model& model, const Settings& given, const Options& options) {
    LayeredConfig config =
        add_model(model, {.preset = "paddle-seg", .task = "segment"}, given, options);
    labels = Labels(config.names("labels"));
    if (is_cropped(runners.front().resize_config().fit)) {
      config.reject("fit", "one that shows the model the whole picture");
    }
    for (const TensorInfo& output : model.outputs()) {
      require(!is_among(output.name, "pred_boxes pred_masks masks_queries_logits"),
              "the model's output '{}' is for each object, and Skiff segments by class",
              output.name);
    }
    const OutputRange range = output_range(model, 0);
    gives_indices = range.is_index || !is_float(model.outputs()[0].dtype);
    if (!gives_indices && (range.least < 0 || range.is_unit() || config.has("activation"))) {
      const Activation activation = read_activation(config, model, Activation::kSigmoid);
      background = activation == Activation::kNone ? 0.5F : 0.0F;
    }
    record(config);
    check_all_used(given, settings);
  }

  bool gives_indices = false;
  /// What a single plane's scores must exceed to be foreground. Nothing if the graph does not tell.
  std::optional<float> background;
};

/// A map has its input's proportions. Its classes are on the axis of the input's channels, unless
/// only the other layout has those proportions.
bool has_classes_last(const Shape& map, Size input, bool usual) {
  if (map.rank() != 4) return usual;
  const auto fits = [&](bool last) {
    const int64_t height = map[last ? 1 : 2];
    const int64_t width = map[last ? 2 : 3];
    return std::abs(height * input.width - width * input.height) <= input.longer();
  };
  return fits(usual) || !fits(!usual) ? usual : !usual;
}

/// A position between two cells of the map, along one axis.
struct LerpPosition {
  int64_t before;
  int64_t after;
  float fraction;
};

LerpPosition lerp_position(float position, int cells) {
  position = std::clamp(position - 0.5F, 0.0F, static_cast<float>(cells - 1));
  const auto before = static_cast<int64_t>(position);
  return {before, std::min<int64_t>(before + 1, cells - 1), position - static_cast<float>(before)};
}

/// The model's answer at its own resolution.
class ClassMap {
 public:
  ClassMap(const Tensor& output, bool channels_last, const SegmenterState& state) {
    const Shape& shape = output.shape();
    const bool has_scores = is_float(output.dtype()) && !state.gives_indices;
    const int first = channels_last || shape.rank() == 3 ? 1 : 2;
    const bool is_map = (shape.rank() == 3 || shape.rank() == 4) && output.elements() > 0 &&
                        shape[first] <= kMaxSide && shape[first + 1] <= kMaxSide;
    require(is_map, "expected a map of classes, but the model gave {} {}", output.dtype(), shape);
    size_ = {static_cast<int>(shape[first + 1]), static_cast<int>(shape[first])};
    const int64_t planes = output.elements() / shape[0] / size_.area();
    require(planes <= (has_scores ? kMaxClasses : 1),
            "expected a map of at most {} classes, but the model gave {} {}", kMaxClasses,
            output.dtype(), shape);
    winners_.resize(size_.area());
    cell_stride_ = channels_last ? planes : 1;
    class_stride_ = channels_last ? 1 : size_.area();
    if (!has_scores) {
      take_indices(output);
      return;
    }
    scores_ = output.values<float>().first(planes * size_.area());
    check_no_nan(scores_);
    classes_ = planes;
    if (planes == 1) add_background(state.background);
    find_winners();
  }

  Size size() const { return size_; }
  /// 0 where the model gives indices and no scores.
  int64_t classes() const { return classes_; }

  uint8_t at(const LerpPosition& x, const LerpPosition& y) const {
    const int64_t cells[] = {y.before * size_.width + x.before, y.before * size_.width + x.after,
                             y.after * size_.width + x.before, y.after * size_.width + x.after};
    const uint8_t first = winners_[cells[0]];
    const auto agrees = [&](int64_t cell) { return winners_[cell] == first; };
    if (std::all_of(cells + 1, cells + 4, agrees)) return first;

    uint8_t best = first;
    float best_score = -INFINITY;
    for (const int64_t cell : cells) {
      const uint8_t index = winners_[cell];
      const auto along = [&](int left) {
        return std::lerp(score(cells[left], index), score(cells[left + 1], index), x.fraction);
      };
      const float blended = std::lerp(along(0), along(2), y.fraction);
      if (blended > best_score) best = index;
      best_score = std::max(best_score, blended);
    }
    return best;
  }

 private:
  float score(int64_t cell, int64_t index) const {
    if (scores_.empty()) return winners_[cell] == index ? 1 : 0;
    return scores_[cell * cell_stride_ + index * class_stride_];
  }

  void take_indices(const Tensor& output) {
    const std::vector<int64_t> indices = to_integers(convert(output, DType::kInt64));
    for (size_t cell = 0; cell < winners_.size(); ++cell) {
      require(indices[cell] >= 0 && indices[cell] < kMaxClasses,
              "the model gave class {}, but a mask holds 0 to 255", indices[cell]);
      winners_[cell] = static_cast<uint8_t>(indices[cell]);
    }
  }

  void add_background(std::optional<float> score) {
    require(
        score.has_value(),
        "the model's one plane is never negative and may pass 1, so it holds neither logits nor "
        "probabilities; set activation to none to take it for probabilities");
    own_scores_.assign(scores_.size(), score.value_or(0));
    own_scores_.insert(own_scores_.end(), scores_.begin(), scores_.end());
    scores_ = own_scores_;
    class_stride_ = size_.area();
    classes_ = 2;
  }

  void find_winners() {
    for (int64_t index = 1; index < classes_; ++index) {
      for (int64_t cell = 0; cell < size_.area(); ++cell) {
        if (score(cell, index) > score(cell, winners_[cell])) {
          winners_[cell] = static_cast<uint8_t>(index);
        }
      }
    }
  }

  Size size_;
  int64_t classes_ = 0;
  int64_t cell_stride_ = 0;
  int64_t class_stride_ = 0;
  std::span<const float> scores_;
  std::vector<float> own_scores_;
  std::vector<uint8_t> winners_;
};

Tensor enlarge(const ClassMap& map, const ResizeGeometry& geometry) {
  const auto [width, height] = geometry.picture;
  const auto in_map = [&](int x, int y) {
    const Point point =
        geometry.to_input({static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F});
    return Point{
        point.x * static_cast<float>(map.size().width) / static_cast<float>(geometry.input.width),
        point.y * static_cast<float>(map.size().height) /
            static_cast<float>(geometry.input.height)};
  };
  std::vector<LerpPosition> columns;
  for (int x = 0; x < width; ++x)
    columns.push_back(lerp_position(in_map(x, 0).x, map.size().width));
  Tensor mask(DType::kUInt8, {height, width});
  uint8_t* pixel = mask.values<uint8_t>().data();
  for (int y = 0; y < height; ++y) {
    const LerpPosition row = lerp_position(in_map(0, y).y, map.size().height);
    for (const LerpPosition& column : columns) *pixel++ = map.at(column, row);
  }
  return mask;
}

}  // namespace

Segmenter::Segmenter(const Model& model, const Settings& settings, const Options& options)
    : Task(std::make_unique<SegmenterState>(in_real_values(model), settings, options)) {}

Segmentation Segmenter::segment(const Image& image) {
  auto& self = static_cast<SegmenterState&>(state());
  ModelRunner& runner = self.runners.front();
  const ResizeGeometry geometry = resize_geometry(size_of(image), runner.resize_config());
  const Tensor& output = runner.run(image, geometry)[0];
  const ClassMap map(
      output, has_classes_last(output.shape(), geometry.input, runner.input().channels_last), self);
  self.labels.fit(map.classes());

  Segmentation result = {enlarge(map, geometry)};
  std::array<int64_t, kMaxClasses> counts{};
  for (const uint8_t index : result.mask.values<uint8_t>()) ++counts[index];
  for (int index = 0; index < kMaxClasses; ++index) {
    if (counts[index] > 0) result.regions.push_back({index, self.labels[index], counts[index]});
  }
  return result;
}

}  // namespace skiff::vision
