// Every setting, once: its name, its type, the tasks that take it, and its help. The parser, the
// keys of a model's metadata and the command line's flags all come from this table.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.h"
#include "skiff/vision/image.h"

namespace skiff::vision {

/// Sets of tasks. Each of a text reader's three models has settings of its own.
enum TaskSet : unsigned {
  kPreprocess = 1,
  kClassify = 2,
  kDetect = 4,
  kSegment = 8,
  kOcrDet = 16,
  kOcrRec = 32,
  kOcrCls = 64,
  kAllTasks = 127,
  kAllButRec = kAllTasks & ~kOcrRec,  ///< a line keeps its shape, whatever the settings
};

struct SettingType {
  enum Kind : uint8_t { kText, kReal, kInteger, kSize, kPerChannel, kChoice };

  Kind kind;
  /// What the help calls a value. For kChoice, the values, in the order of their enumeration.
  const char* value_name;
  double least = 0;
  double most = 0;
};

inline constexpr SettingType kFileName = {SettingType::kText, "FILE"};
inline constexpr SettingType kName = {SettingType::kText, "NAME"};
inline constexpr SettingType kTriple = {SettingType::kPerChannel, "A,B,C"};
constexpr SettingType real_in(double from, double to) {
  return {SettingType::kReal, "X", from, to};
}
constexpr SettingType one_to(double most) { return {SettingType::kInteger, "N", 1, most}; }
constexpr SettingType one_of(const char* values) { return {SettingType::kChoice, values}; }

struct SettingSpec {
  std::string_view name;
  SettingType type;
  unsigned tasks;
  const char* help;
};

// clang-format off
inline constexpr SettingSpec kSettingSpecs[] = {
    {"labels", kFileName, kClassify | kDetect | kSegment | kOcrCls,
     "The classes' names, one on each line"},
    {"dict", kFileName, kOcrRec, "A text recogniser's characters, one on each line"},
    {"config", kFileName, kAllTasks & ~kPreprocess,
     "A YAML or JSON settings file, or 'none'; the default lies beside the model"},
    {"preset", kName, kAllTasks, "imagenet, inception, caffe, yolo, ssd, ppocr-v5-cls, ..."},
    {"size", {SettingType::kSize, "WxH"}, kAllTasks,
     "The size to resize to; a line of text is read at its height"},
    {"fit", one_of("stretch|crop|squash|letterbox|corner|rect|within|shrink|area|enlarge|none"),
     kAllButRec, "How the picture meets that size"},
    {"crop-ratio", real_in(0.1, 2), kAllButRec, "The share of the shorter side that 'crop' keeps"},
    {"multiple", one_to(kMaxSide), kAllButRec, "Round the resized sides to multiples of N"},
    {"rounding", one_of("nearest|up|down|torchvision"), kAllButRec, "How resized sides are rounded"},
    {"pad-multiple", one_to(kMaxSide), kAllButRec, "Pad the resized sides to multiples of N"},
    {"fill", real_in(0, 255), kAllTasks, "The padding's level, or 'zero' after normalisation"},
    {"interpolation",
     one_of("nearest|linear|cubic|area|linear-fixed|"
 "pillow-linear|pillow-cubic|pillow-nearest|pillow-lanczos|pillow-linear-fixed"),
     kAllTasks, "OpenCV's or Pillow's filter"},
    {"channels", one_of("rgb|bgr|grey"), kAllTasks, "The model's order"},
    {"scale", real_in(1e-6, 1e6), kAllTasks, "The model gets (level * scale - mean) / std"},
    {"mean", kTriple, kAllTasks, "One number, or one for each channel"},
    {"std", kTriple, kAllTasks, "The same"},
    {"activation", one_of("none|softmax|sigmoid"), kClassify | kSegment | kOcrRec | kOcrCls,
     "What makes probabilities of the scores"},
    {"threshold", real_in(0, 1), kClassify | kDetect | kOcrDet | kOcrRec | kOcrCls,
     "The least score of an answer; for det, of a pixel of text; for cls, of a line upside down"},
    {"iou", real_in(0, 1), kDetect, "Of two boxes of a class that overlap more, keep the better"},
    {"max-boxes", one_to(1'000'000), kDetect, "Keep only so many of the best"},
    {"head", kName, kDetect, "A detector's layout of outputs, where their shapes do not tell"},
    {"box-threshold", real_in(0, 1), kOcrDet, "The least mean probability within a box of text"},
    {"unclip", real_in(0, 10), kOcrDet, "How far boxes grow around the text's core"},
    {"dilate", one_of("no|yes"), kOcrDet, "Join the cores of text that are a pixel apart"},
    {"tiles", one_of("no|yes"), kOcrDet, "Look at the scale that the print needs, and not at 'size'"},
    {"skim", one_of("no|yes"), kOcrRec, "Read at half the height first, and doubtful words again"},
    {"space", one_of("no|yes"), kOcrRec, "Whether a class for the space follows the dictionary's"},
    {"batch", one_to(256), kOcrRec | kOcrCls, "The most lines of text in one run"},
};
// clang-format on

constexpr bool is_setting(std::string_view name) {
  return std::ranges::count(kSettingSpecs, name, &SettingSpec::name) > 0;
}

/// A row of the table. A literal that names none does not compile.
class SettingKey {
 public:
  consteval SettingKey(const char* name) : SettingKey(named(name)) {}
  static constexpr SettingKey named(std::string_view name) {
    if (!is_setting(name)) fail("there is no setting '{}'", name);
    return SettingKey(*std::ranges::find(kSettingSpecs, name, &SettingSpec::name));
  }
  const SettingSpec* operator->() const { return spec_; }

 private:
  constexpr explicit SettingKey(const SettingSpec& spec) : spec_(&spec) {}
  const SettingSpec* spec_;
};

/// As users know it, for the model with this prefix, such as "det-". Only one has a dictionary.
inline std::string prefixed_name(std::string_view prefix, std::string_view name) {
  return std::string(name == "dict" ? "" : prefix).append(name);
}

}  // namespace skiff::vision
