#include "vision/ocr/detect/scale_search.h"

#include <algorithm>

#include "vision/ocr/detect/line_ink.h"

namespace skiff::vision {
namespace {

// Lengths are in the detector's pixels. With PP-OCRv6 a core is 0.46 of the font's size from 10
// pixels up. From 5 to 10 it stays 3 or 4 thick, and below 5 there is none.
constexpr float kOverviewArea = 512 * 512;
constexpr float kSettledCore = 5.5F;
constexpr float kWantedCore = 7;
constexpr float kMeasurableCore = 4.8F;
/// Towards print whose size is unknown.
constexpr float kBlindStep = 2;
/// Here any legible print leaves a core, so ink without one is not text.
constexpr float kLastInkScale = 0.7F;
constexpr float kLargestScale = 2;
constexpr float kLookMargin = 16;
/// A fainter line may be a mistake, so its ink still gets a closer look.
constexpr float kSureScore = 0.7F;
constexpr float kFaintScore = 0.45F;

struct Candidate : TextBox {
  bool is_settled = false;
  bool is_dropped = false;
};

/// How much of the line's axis lies within the other box.
float share_within(const LineBox& box, const LineBox& other) {
  constexpr int kSamples = 10;
  const LineBox line = box.lengthwise();
  int inside = 0;
  for (int i = 0; i < kSamples; ++i) {
    const float place = (static_cast<float>(i) + 0.5F) / kSamples * line.aspect();
    inside += other.contains(line.at(place)) ? 1 : 0;
  }
  return static_cast<float>(inside) / kSamples;
}

bool show_the_same_text(const LineBox& a, const LineBox& b) {
  const float reach = (a.width + a.height + b.width + b.height) / 2;
  return length(a.centre - b.centre) < reach &&
         std::max(share_within(a, b), share_within(b, a)) >= 0.4F;
}

/// A closer look also sees parts of settled lines, and may break up large print.
bool replaces(const TextBox& closer, const TextBox& settled) {
  if (settled.score < kSureScore) return closer.score > settled.score;
  const LineBox now = closer.box.lengthwise();
  const LineBox before = settled.box.lengthwise();
  return share_within(before, now) >= 0.9F && now.width > before.width + before.height / 2 &&
         now.height < 1.6F * before.height;
}

/// Where print would show clearly, a faint speck is not worth a closer look.
bool is_stray(const TextBox& box, const Look& at) {
  return at.scale >= kLastInkScale && box.score < kFaintScore;
}

class ScaleSearch {
 public:
  ScaleSearch(const Image& image, const TextBoxConfig& config, const FindBoxes& find)
      : image_(image), ink_(CellMask::of_ink(image)), config_(config), find_(find) {}

  /// `known` has the lines found so far in the area, and gets the new ones.
  void look(const Look& at, std::vector<size_t> known) {
    for (const size_t index : known) found_[index].is_dropped |= !found_[index].is_settled;
    const std::vector<size_t> earlier = known;
    for (TextBox& box : find_(at)) {
      const bool may_be_paragraph = box.core >= kMeasurableCore && at.scale < kLastInkScale;
      if (may_be_paragraph && holds_smaller_print(image_, box.box)) box.core = 0;
      const bool is_settled = box.core >= kSettledCore || at.scale >= kLargestScale;
      if (is_settled && !is_line(box, config_)) continue;
      if (!is_settled && is_stray(box, at)) continue;
      if (!makes_room(box, at.area, earlier)) continue;
      known.push_back(found_.size());
      found_.push_back({box, is_settled});
    }
    std::erase_if(known, [&](size_t index) { return found_[index].is_dropped; });
    if (at.scale < kLargestScale) look_closer(at, known);
  }

  std::vector<TextBox> lines() const {
    std::vector<TextBox> lines;
    for (const Candidate& line : found_) {
      if (!line.is_dropped && is_line(line, config_)) lines.push_back(line);
    }
    return lines;
  }

 private:
  /// Drops the earlier lines that show the same text, unless one of them is better.
  bool makes_room(const TextBox& box, const Bounds& area, const std::vector<size_t>& earlier) {
    const bool is_whole =
        std::ranges::all_of(box.box.corners(), [&](Point corner) { return area.contains(corner); });
    std::vector<Candidate*> rivals;
    for (const size_t index : earlier) {
      Candidate& other = found_[index];
      if (other.is_dropped || !show_the_same_text(box.box, other.box)) continue;
      if (!is_whole || !replaces(box, other)) return false;
      rivals.push_back(&other);
    }
    for (Candidate* rival : rivals) rival->is_dropped = true;
    return true;
  }

  CellMask unsettled_cells(const Look& at, const std::vector<size_t>& known) const {
    const bool follows_ink = at.scale < 0.85F * kLastInkScale;
    CellMask cells = follows_ink ? ink_.part(at.area) : CellMask(at.area);
    std::vector<LineBox> settled;
    for (const size_t index : known) {
      const Candidate& line = found_[index];
      if (line.is_settled && line.score >= kSureScore) settled.push_back(line.box.lengthwise());
    }
    for (const LineBox& line : settled) cells.set(line.grown(0.2F, 0.2F), false);
    for (const size_t index : known) {
      if (!found_[index].is_settled) cells.set(found_[index].box.lengthwise().grown(1, 0), true);
    }
    // What lies just past a line's end may be more of it, so that line is seen again as a whole.
    std::erase_if(settled,
                  [&](const LineBox& line) { return !cells.touches(line.grown(1, -0.4F)); });
    for (const LineBox& line : settled) cells.set(line, true);
    return cells;
  }

  /// For a region with so many marked pixels, and these lines.
  float closer_scale(float scale, float marked, const std::vector<size_t>& known) const {
    std::vector<float> cores;
    float covered = 0;
    for (const size_t index : known) {
      const Candidate& line = found_[index];
      if (line.is_settled) continue;
      cores.push_back(line.core);
      if (line.score >= kFaintScore) covered += line.box.width * line.box.height;
    }
    // A few specks in a photo's foliage must not have all of it enlarged.
    if (covered < marked / 8 && scale < 0.85F * kLastInkScale) {
      return scale * kBlindStep > kLastInkScale / 2 ? kLastInkScale : scale * kBlindStep;
    }
    std::ranges::sort(cores);
    const float core = cores.empty() ? 0 : cores[cores.size() / 3];
    const float step = core < kMeasurableCore ? kBlindStep : kWantedCore / core;
    return std::min(scale * step, kLargestScale);
  }

  void look_closer(const Look& at, const std::vector<size_t>& known) {
    const CellMask cells = unsettled_cells(at, known);
    const float margin = kLookMargin / at.scale;
    for (const Bounds& region : cells.regions(2 * margin)) {
      std::vector<size_t> near;
      for (const size_t index : known) {
        const Candidate& line = found_[index];
        const Bounds shared = Bounds::of(line.box.corners()).within(region.grown(margin));
        const bool is_near = line.is_settled ? shared.width() > 0 && shared.height() > 0
                                             : region.grown(margin).contains(line.box.centre);
        if (is_near) near.push_back(index);
      }
      const float scale = closer_scale(at.scale, cells.marked_area(region), near);
      look({region.grown(kLookMargin / scale), scale, &cells}, std::move(near));
    }
  }

  const Image& image_;
  CellMask ink_;
  const TextBoxConfig& config_;
  const FindBoxes& find_;
  std::vector<Candidate> found_;
};

}  // namespace

std::vector<TextBox> search_scales(const Image& image, const TextBoxConfig& config,
                                   const FindBoxes& find) {
  const Bounds picture = Bounds::of(size_of(image));
  const float scale = std::min(std::sqrt(kOverviewArea / picture.width() / picture.height()), 1.0F);
  ScaleSearch search(image, config, find);
  search.look({picture.grown(kLookMargin / scale), scale}, {});
  return search.lines();
}

}  // namespace skiff::vision
