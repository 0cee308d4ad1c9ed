#include "vision/ocr/detect/line_finder.h"

#include <algorithm>

#include "base/math.h"
#include "vision/image/storage.h"
#include "vision/ocr/detect/line_ink.h"
#include "vision/ocr/ground.h"
#include "vision/ocr/roles.h"
#include "vision/scores.h"

namespace skiff::vision {
namespace {

/// They describe one resize of the whole picture.
constexpr std::string_view kResizeSettings =
    "size fit crop-ratio multiple rounding pad-multiple fill interpolation";

/// A settings file's limit on the sides only bounds its toolkit's work, which tiles do better. A
/// fixed size, and any resize that the user asked for, now or when packing, are meant as they are.
void set_default_tiles(LayeredConfig& config, const Model& model, const ModelRunner& runner) {
  const bool is_fixed = runner.input().width != kFree || runner.input().height != kFree;
  if (is_fixed && config.has("tiles") && config.choice<bool>("tiles")) {
    config.reject("tiles", "no, as the model fixes its input's size");
  }
  if (config.has("tiles")) return;
  const bool is_asked_for = std::ranges::any_of(split(kResizeSettings, ' '), [&](const auto& name) {
    return config.is_given(SettingKey::named(name)) || model.metadata().contains("skiff." + name);
  });
  config.set_source("default", LayeredConfig::Origin::kDefault);
  config.set_choice("tiles",
                    !is_fixed && !is_asked_for && !gives_exact_size(runner.resize_config().fit));
}

/// The detector breaks up a line that fills a strip from edge to edge, so a strip gets margins.
ResizeGeometry one_run_geometry(Size picture, const ResizeConfig& resize) {
  constexpr int kThinnest = 64;
  ResizeGeometry geometry = resize_geometry(picture, resize);
  const auto widen = [&](int& side, int& offset) {
    if (gives_exact_size(resize.fit) || side > kThinnest) return;
    side += resize.multiple;
    offset += resize.multiple / 2;
  };
  widen(geometry.input.width, geometry.left);
  widen(geometry.input.height, geometry.top);
  return geometry;
}

/// A rectangle again, although the two axes may have been scaled differently.
LineBox box_in_picture(const LineBox& box, const ResizeGeometry& geometry) {
  Quad quad = box.corners();
  for (Point& corner : quad) corner = geometry.to_picture(corner);
  const float width = length(quad[1] - quad[0]);
  const Point along = (quad[1] - quad[0]) * (1 / width);
  return {centre_of(quad), along, width, cross(along, quad[3] - quad[0])};
}

void align_with_page(std::vector<TextBox>& found) {
  MeanAxis page;
  for (const TextBox& one : found) {
    const LineBox line = one.box.lengthwise();
    page.add(line.along, std::max(line.aspect() - kTallestLetter, 0.0F));
    page.add({1, 0}, 0.2F);  // most pages are upright, and a few tall digits do not refute that
  }
  const Point along = page.direction();
  for (TextBox& one : found) {
    LineBox& box = one.box;
    const bool is_long = box.lengthwise().aspect() > kTallestLetter;
    if (is_long) box = box.lengthwise();
    const auto is_across = [&] { return std::abs(cross(along, box.along)) > std::sqrt(0.5F); };
    if (!is_long && is_across()) box = box.turned(1);
    if (dot(box.along, is_across() ? perpendicular(along) : along) < 0) box = box.turned(2);
  }
}

/// Joins `other` to the line if it is more of it, and both boxes hold the letter where they meet.
bool absorbs(LineBox& line, const LineBox& other) {
  const Point apart = other.centre - line.centre;
  const auto [low, high] = std::minmax(line.height, other.height);
  const float ahead = dot(apart, line.along);
  const float overlap = (line.width + other.width) / 2 - std::abs(ahead);
  if (overlap < 0.4F * high || std::abs(cross(line.along, apart)) > 0.25F * low ||
      high > 1.4F * low || dot(line.along, other.along) < 0.99F) {
    return false;
  }
  const float from = std::min(-line.width / 2, ahead - other.width / 2);
  const float to = std::max(line.width / 2, ahead + other.width / 2);
  const Point aside = (apart - line.along * ahead) * (other.width / (line.width + other.width));
  line = {line.centre + line.along * ((from + to) / 2) + aside, line.along, to - from, high};
  return true;
}

void join_overlaps(std::vector<TextBox>& found) {
  std::vector<TextBox> joined;
  for (TextBox& next : found) {
    std::erase_if(joined, [&](const TextBox& earlier) { return absorbs(next.box, earlier.box); });
    joined.push_back(next);
  }
  found = std::move(joined);
}

/// A tile along one axis. The map is kept from `from` up to `to`; the rest is context.
struct TileSpan {
  int start;
  int length;
  float from;
  float to;
};

/// A narrow area has longer tiles, of as many pixels. Large print may break where tiles meet.
int longest_tile(float breadth) {
  constexpr float kSide = 800;
  return static_cast<int>(kSide * kSide / std::clamp(breadth, 64.0F, kSide));
}

/// All of one length, so that they share a plan.
std::vector<TileSpan> cut_into_tiles(float from, float to, int longest, int multiple) {
  constexpr int kContext = 32;
  const auto first = static_cast<int>(std::floor(from));
  const int whole = static_cast<int>(std::ceil(to)) - first;
  const auto count =
      static_cast<int>(ceil_div(std::max(whole - 2 * kContext, 1), longest - 2 * kContext));
  const auto length =
      static_cast<int>(round_up(ceil_div(whole + (count - 1) * 2 * kContext, count), multiple));
  std::vector<TileSpan> tiles;
  for (int i = 0; i < count; ++i) {
    const int start = first + (i == 0 ? 0 : (whole - length) * i / (count - 1));
    const float seam = i == 0 ? static_cast<float>(first) : static_cast<float>(start + kContext);
    if (i > 0) tiles.back().to = seam;
    tiles.push_back({start, length, seam, static_cast<float>(first + whole)});
  }
  return tiles;
}

/// Resized with a filter that averages, since the print may shrink to a few pixels.
Image tile_of(const Image& image, const ResizeGeometry& geometry, const Rgb& ground,
              std::vector<uint8_t>& levels) {
  levels.assign(geometry.input.area() * 4, 0);
  const bool shows_picture =
      geometry.left < geometry.input.width && geometry.left + geometry.resized.width > 0 &&
      geometry.top < geometry.input.height && geometry.top + geometry.resized.height > 0;
  if (shows_picture) write_levels(image, geometry, {Interpolation::kPillowLinear}, levels.data());
  for (size_t i = 0; i < levels.size(); i += 4) {
    if (levels[i + 3] == 0) std::ranges::copy(ground, &levels[i]);
  }
  return own_image(PixelFormat::kRgba, geometry.input, levels.data(), nullptr);
}

}  // namespace

LineFinder::LineFinder(Task::State& task, const Model& model, const Settings& given,
                       const Options& options) {
  const std::optional<Shape>& shape = model.outputs()[0].shape;
  require(!shape || shape->rank() == 4, "expected a map of probabilities, found {}",
          describe_outputs(model));
  LayeredConfig config = task.add_model(model, kOcrDetRole, given, options);
  runner_ = &task.runners.back();
  set_default_tiles(config, model, *runner_);
  is_tiled_ = config.choice<bool>("tiles");
  fits_to_ink_ = is_tiled_ && !config.is_given("unclip");
  config_ = {static_cast<float>(config.real("threshold")),
             static_cast<float>(config.real("box-threshold")),
             static_cast<float>(config.real("unclip")), config.choice<bool>("dilate")};
  for (const Setting& setting : config.used()) {
    const std::string name = setting.name.substr(config.prefix().size());
    if (!is_tiled_ || !is_among(name, kResizeSettings)) task.settings.push_back(setting);
  }
}

std::span<const float> LineFinder::run(const Image& image, const ResizeGeometry& geometry) {
  const Tensor& map = runner_->run(image, geometry)[0];
  const Shape& shape = map.shape();
  require(shape.rank() == 4 && shape[2] == geometry.input.height &&
              shape[3] == geometry.input.width && map.elements() > 0,
          "expected a map of {} probabilities from the det model, found {}", geometry.input, shape);
  check_no_nan(map.values<float>());
  require(are_probabilities(map.values<float>()),
          "expected probabilities from the det model; export it with its last sigmoid");
  return map.values<float>();
}

std::vector<TextBox> LineFinder::find_in_one_run(const Image& image) {
  const ResizeGeometry geometry = one_run_geometry(size_of(image), runner_->resize_config());
  std::vector<PixelRun> runs;
  find_runs({run(image, geometry), geometry.input}, Bounds::of(geometry.input), config_.threshold,
            runs);
  std::vector<TextBox> boxes = find_text_boxes(std::move(runs), config_);
  std::erase_if(boxes, [&](const TextBox& box) { return !is_line(box, config_); });
  for (TextBox& found : boxes) found.box = box_in_picture(found.box, geometry);
  return boxes;
}

std::vector<TextBox> LineFinder::find_in_tiles(const Image& image, const Look& look) {
  const Size picture = size_of(image);
  const auto scaled = [&](int side) {
    return round_side(static_cast<double>(look.scale) * side, 1, Rounding::kNearest);
  };
  const ResizeGeometry whole = {picture, {scaled(picture.width), scaled(picture.height)}, {}};
  const Point from = whole.to_input({look.area.left, look.area.top});
  const Point to = whole.to_input({look.area.right, look.area.bottom});
  const ResizeConfig& resize = runner_->resize_config();
  const int multiple = std::max({resize.multiple, resize.pad_multiple, 32});
  const Rgb ground =
      ground_around(image, {look.area.centre(), {1, 0}, look.area.width(), look.area.height()});

  std::vector<PixelRun> runs;
  for (const TileSpan& row : cut_into_tiles(from.y, to.y, longest_tile(to.x - from.x), multiple)) {
    for (const TileSpan& column :
         cut_into_tiles(from.x, to.x, longest_tile(to.y - from.y), multiple)) {
      const Size size = {column.length, row.length};
      const ResizeGeometry place = {picture, whole.resized, size, -column.start, -row.start};
      Bounds shown;
      for (const Point corner : Bounds::of(size).corners()) shown.include(place.to_picture(corner));
      if (look.wanted != nullptr && look.wanted->marked_area(shown) == 0) continue;
      const Image tile = tile_of(image, place, ground, tile_levels_);
      find_runs({run(tile, {size, size, size}), size, column.start, row.start},
                {column.from, row.from, column.to, row.to}, config_.threshold, runs);
    }
  }
  std::vector<TextBox> boxes = find_text_boxes(std::move(runs), config_);
  for (TextBox& found : boxes) found.box = box_in_picture(found.box, whole);
  return boxes;
}

std::vector<TextBox> LineFinder::find(const Image& image) {
  const auto in_tiles = [&](const Look& look) { return find_in_tiles(image, look); };
  std::vector<TextBox> boxes =
      is_tiled_ ? search_scales(image, config_, in_tiles) : find_in_one_run(image);
  constexpr float kLeastPixels = 4;
  std::erase_if(boxes, [](const TextBox& found) {
    return std::min(found.box.width, found.box.height) < kLeastPixels;
  });
  align_with_page(boxes);
  join_overlaps(boxes);
  for (TextBox& found : boxes) {
    if (fits_to_ink_) found.box = fitted_to_ink(image, found.box);
  }
  return boxes;
}

}  // namespace skiff::vision
