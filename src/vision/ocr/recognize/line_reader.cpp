#include "vision/ocr/recognize/line_reader.h"

#include <algorithm>

#include "skiff/free_height.h"
#include "vision/ocr/recognize/words.h"
#include "vision/ocr/roles.h"

namespace skiff::vision {
namespace {

// Places along a line are in its heights.

/// A box often ends within its first or last letter.
constexpr float kEndMargin = 0.125F;
/// A second look settles this much on each side of a doubt. It is joined to the first reading
/// within the next kSeamZone, and sees a little more, since the letters at its ends are cut.
constexpr float kDoubtReach = 0.5F;
constexpr float kSeamZone = 1.1F;
constexpr float kLookReach = kDoubtReach + kSeamZone + 0.5F;

Stretch whole_line(const LineBox& box, LineScale scale = {}) {
  return {box, -kEndMargin, box.aspect() + kEndMargin, scale};
}

/// Any narrower, and there are too few steps for a blank between two equal letters. In the smallest
/// print, letters also run together.
LineScale quick_scale(int height, const LineBox& box) {
  constexpr float kSmallPrint = 14;
  return {height / 2, (box.height < kSmallPrint ? 0.9F : 0.76F) * static_cast<float>(height)};
}

/// The older models were trained on loose, padded lines, and lose spaces and commas from others.
LineScale only_scale(int height) { return {height, static_cast<float>(height), 2 * height, 0.12F}; }

/// Where the detector saw text and the recogniser saw none.
void doubt_gaps(DraftLine& line) {
  constexpr float kWidestGap = 1.8F;
  std::vector<float>& doubts = line.reading.doubts;
  float last = -kWidestGap / 4;
  const auto pass_to = [&](float next) {
    for (int step = 0; static_cast<float>(step) < next - last - kWidestGap; ++step) {
      doubts.push_back(last + kWidestGap / 2 + static_cast<float>(step));
    }
    last = next;
  };
  for (const Glyph& glyph : line.reading.glyphs) pass_to(glyph.place);
  pass_to(line.box.aspect() + kWidestGap / 4);
  if (line.reading.glyphs.empty()) doubts.push_back(line.box.aspect() / 2);
}

/// A 0 or 1 among letters, or an O or l among digits. At half the height, little tells them apart.
void doubt_look_alikes(LineReading& reading, const CtcRecognizer& recognizer) {
  const std::vector<Glyph>& glyphs = reading.glyphs;
  const auto is_at = [&](size_t i, std::string_view set) {
    return i < glyphs.size() && recognizer.character(glyphs[i].index).find_first_of(set) == 0;
  };
  const auto is_beside = [&](size_t i, std::string_view set) {
    return is_at(i - 1, set) || is_at(i + 1, set);
  };
  for (size_t i = 0; i < glyphs.size(); ++i) {
    const bool has_digit = is_beside(i, "0123456789");
    if (has_digit ? is_at(i, "OoIl")
                  : is_at(i, "01") && is_beside(i, "abcdefghijklmnopqrstuvwxyz")) {
      reading.doubts.push_back(glyphs[i].place);
    }
  }
}

/// Around each doubt. Near ones are merged, and one that comes near the line's end goes to it.
std::vector<Stretch> doubtful_stretches(const DraftLine& line, LineScale scale) {
  const Stretch whole = whole_line(line.box);
  std::vector<Stretch> stretches;
  std::vector<float> doubts = line.reading.doubts;
  std::ranges::sort(doubts);
  for (const float doubt : doubts) {
    const float from = std::min(doubt, whole.to) - kLookReach;
    const float to = doubt + kLookReach;
    if (stretches.empty() || from > stretches.back().to) {
      stretches.push_back({line.box, from < 1 ? whole.from : from, 0, scale});
    }
    stretches.back().to = to > whole.to - 1 ? whole.to : to;
  }
  return stretches;
}

/// Puts the second reading of a stretch in the place of the first.
void settle(DraftLine& line, const Stretch& stretch, const LineReading& second) {
  const Stretch whole = whole_line(line.box);
  const bool is_first = stretch.from == whole.from;
  const bool is_last = stretch.to == whole.to;
  const float from = stretch.from + kLookReach - kDoubtReach;
  const float to = stretch.to - kLookReach + kDoubtReach;
  LineReading settled = is_first ? second : joined(line.reading, second, from - kSeamZone, from);
  line.reading = is_last ? std::move(settled) : joined(settled, line.reading, to, to + kSeamZone);
}

/// The model that can skim, if there is one and the settings allow it.
std::optional<Model> skimming_model(const Model& model, LayeredConfig& config) {
  if (config.has("skim") && !config.choice<bool>("skim")) return {};
  const PictureInput input = trusted_input(model, kOcrRecRole);
  std::optional<Model> found;
  if (input.width == kFree && !input.channels_last) {
    found = with_free_height(model, config.size("size").height);
  }
  if (config.has("skim") && !found) config.reject("skim", "no, as the model takes only one size");
  config.set_source("the model's graph");
  config.set_choice("skim", found.has_value());
  return found;
}

}  // namespace

/// A GPU needs several lines at once to be busy. On a CPU they only push each other out of the
/// cache.
void set_default_batch(LayeredConfig& config, const Options& options) {
  config.set_source("default", LayeredConfig::Origin::kDefault);
  if (!config.has("batch")) config.set("batch", options.device.starts_with("opencl") ? "8" : "1");
}

LineReader::LineReader(Task::State& task, const Model& model, const Settings& given,
                       const Options& options) {
  LayeredConfig config = load_config(model, kOcrRecRole, given);
  task.runners.emplace_back(skimming_model(model, config).value_or(model), kOcrRecRole, config,
                            options);
  skims_ = config.choice<bool>("skim");
  set_default_batch(config, options);
  recognizer_.emplace(task.runners.back(), config, options);
  least_score_ = static_cast<float>(config.real("threshold"));
  task.record(config);
}

std::vector<DraftLine> LineReader::skim(const Image& page, std::span<const LineBox> boxes) {
  const int height = recognizer_->line_height();
  std::vector<Stretch> stretches;
  for (const LineBox& box : boxes) {
    stretches.push_back(whole_line(box, skims_ ? quick_scale(height, box) : only_scale(height)));
  }
  std::vector<DraftLine> lines;
  for (LineReading& reading : recognizer_->read(page, stretches)) {
    lines.push_back({boxes[lines.size()], std::move(reading)});
  }
  return lines;
}

void LineReader::review(const Image& page, std::span<DraftLine> lines) {
  if (!skims_) return;
  const int height = recognizer_->line_height();
  const LineScale careful = {height, static_cast<float>(height), height};
  std::vector<Stretch> stretches;
  std::vector<DraftLine*> owners;
  for (DraftLine& line : lines) {
    doubt_gaps(line);
    doubt_look_alikes(line.reading, *recognizer_);
    std::ranges::copy(doubtful_stretches(line, careful), std::back_inserter(stretches));
    owners.resize(stretches.size(), &line);
  }
  const std::vector<LineReading> readings = recognizer_->read(page, stretches);
  for (size_t i = 0; i < stretches.size(); ++i) settle(*owners[i], stretches[i], readings[i]);
}

float LineReader::evidence(const LineReading& reading) const {
  float sum = 0;
  for (const Glyph& glyph : reading.glyphs) {
    if (recognizer_->character(glyph.index) != " ") sum += std::max(glyph.probability - 0.5F, 0.0F);
  }
  return sum;
}

std::vector<TextLine> LineReader::spell(std::span<const DraftLine> lines) const {
  std::vector<SeenLine> seen;
  for (const auto& [box, reading] : lines) {
    std::vector<Letter>& letters = seen.emplace_back(SeenLine{box, {}}).letters;
    if (reading.score() < least_score_) continue;
    for (const auto& [index, place, probability] : reading.glyphs) {
      letters.push_back({recognizer_->character(index), place, probability});
    }
  }
  return spell_lines(seen);
}

}  // namespace skiff::vision
