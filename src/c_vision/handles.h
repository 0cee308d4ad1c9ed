// What lies behind the handles of c_vision.h.
#pragma once

#include <variant>

#include "c_api/handles.h"
#include "skiff/c_vision.h"
#include "skiff/vision.h"

struct skiff_image : skiff::vision::Image {};
struct skiff_pages : skiff::vision::Pages {};

/// A task's result, and the C structures that point into it.
struct skiff_answer {
  using Result = std::variant<std::vector<skiff::vision::Class>,
                              std::vector<skiff::vision::Detection>, skiff::vision::Segmentation,
                              skiff::vision::DepthMap, std::vector<skiff::vision::TextLine>>;

  Result result;
  std::vector<skiff_class> classes;
  std::vector<skiff_detection> detections;
  std::vector<skiff_region> regions;
  std::vector<skiff_text_line> lines;
  std::vector<std::vector<skiff_text_word>> words;     ///< for each line
  std::vector<std::vector<skiff_keypoint>> keypoints;  ///< for each detection
  std::vector<std::array<skiff_point, 4>> corners;     ///< likewise
  std::optional<std::string> text;
};

namespace skiff::c_api {

skiff_answer* new_answer(skiff_answer::Result result);

inline vision::Settings settings_of(const char* const* texts) {
  return text_pairs(texts, "a setting's value");
}

/// Null past the last.
template <class Item>
const Item* item_at(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace skiff::c_api
