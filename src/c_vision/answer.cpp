// The tasks' results as C structures.
#include <algorithm>

#include "c_vision/handles.h"

namespace skiff::c_api {
namespace {

void copy_corners(const vision::Quad& quad, skiff_point* corners) {
  for (const vision::Point corner : quad) *corners++ = {corner.x, corner.y};
}

void describe(const std::vector<vision::Class>& classes, skiff_answer& answer) {
  for (const auto& [index, label, score] : classes) {
    answer.classes.push_back({index, label.c_str(), score});
  }
}

void describe(const std::vector<vision::Detection>& detections, skiff_answer& answer) {
  answer.keypoints.resize(detections.size());
  answer.corners.resize(detections.size());
  for (size_t i = 0; i < detections.size(); ++i) {
    const auto& [index, label, score, box, keypoints, mask, corners] = detections[i];
    for (const auto [x, y, visible] : keypoints) answer.keypoints[i].push_back({x, y, visible});
    if (corners) copy_corners(*corners, answer.corners[i].data());
    answer.detections.push_back({.index = index,
                                 .label = label.c_str(),
                                 .score = score,
                                 .box = {box.left, box.top, box.right, box.bottom},
                                 .keypoints = answer.keypoints[i].data(),
                                 .keypoint_count = keypoints.size(),
                                 .corners = corners ? answer.corners[i].data() : nullptr,
                                 .mask_runs = mask ? mask->runs.data() : nullptr,
                                 .mask_run_count = mask ? mask->runs.size() : 0});
  }
}

void describe(const vision::Segmentation& segmentation, skiff_answer& answer) {
  for (const auto& [index, label, pixels] : segmentation.regions) {
    answer.regions.push_back({index, label.c_str(), pixels});
  }
}

void describe(const vision::DepthMap& /*map*/, skiff_answer& /*answer*/) {}

void describe(const std::vector<vision::TextLine>& lines, skiff_answer& answer) {
  for (const vision::TextLine& line : lines) {
    answer.lines.push_back({.text = line.text.c_str(),
                            .score = line.score,
                            .word_count = line.words.size(),
                            .paragraph = line.paragraph,
                            .row = line.row,
                            .right_to_left = line.right_to_left ? 1 : 0});
    copy_corners(line.corners, answer.lines.back().corners);
    std::vector<skiff_text_word>& words = answer.words.emplace_back();
    for (const vision::TextWord& word : line.words) {
      words.push_back({word.text.c_str(), word.score});
      copy_corners(word.corners, words.back().corners);
    }
  }
  answer.text = plain_text(lines);
}

const Tensor& map_of(const skiff_answer::Result& result) {
  if (const auto* segmentation = std::get_if<vision::Segmentation>(&result))
    return segmentation->mask;
  const auto* map = std::get_if<vision::DepthMap>(&result);
  if (map == nullptr) reject("{} holds no map of classes or of depths", "the answer");
  return map->depth;
}

const vision::Mask& mask_of(const skiff_answer::Result& result, size_t index) {
  const auto* detections = std::get_if<std::vector<vision::Detection>>(&result);
  if (detections == nullptr) reject("{} holds no detections", "the answer");
  if (index >= detections->size()) reject("{} is out of range", "index");
  const std::optional<vision::Mask>& mask = (*detections)[index].mask;
  if (!mask) reject("{} gives no masks", "the model");
  return *mask;
}

}  // namespace

skiff_answer* new_answer(skiff_answer::Result result) {
  auto answer = std::make_unique<skiff_answer>();
  answer->result = std::move(result);
  std::visit([&](const auto& held) { describe(held, *answer); }, answer->result);
  return answer.release();
}

}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

size_t skiff_answer_count(const skiff_answer* answer) {
  if (answer == nullptr) return 0;
  return std::max({answer->classes.size(), answer->detections.size(), answer->regions.size(),
                   answer->lines.size()});
}

const skiff_class* skiff_answer_class(const skiff_answer* answer, size_t index) {
  return answer != nullptr ? item_at(answer->classes, index) : nullptr;
}

const skiff_detection* skiff_answer_detection(const skiff_answer* answer, size_t index) {
  return answer != nullptr ? item_at(answer->detections, index) : nullptr;
}

const skiff_region* skiff_answer_region(const skiff_answer* answer, size_t index) {
  return answer != nullptr ? item_at(answer->regions, index) : nullptr;
}

const skiff_text_line* skiff_answer_line(const skiff_answer* answer, size_t index) {
  return answer != nullptr ? item_at(answer->lines, index) : nullptr;
}

const skiff_text_word* skiff_answer_word(const skiff_answer* answer, size_t line, size_t index) {
  return skiff_answer_line(answer, line) != nullptr ? item_at(answer->words[line], index) : nullptr;
}

const char* skiff_answer_text(const skiff_answer* answer) {
  return answer != nullptr && answer->text ? answer->text->c_str() : nullptr;
}

skiff_status skiff_answer_mask(const skiff_answer* answer, size_t index, skiff_tensor** mask) {
  return create(mask, [&] {
    return new skiff_tensor{mask_of(given(answer, "answer")->result, index).pixels()};
  });
}

skiff_status skiff_answer_map(const skiff_answer* answer, skiff_tensor** map) {
  return create(map,
                [&] { return new skiff_tensor{map_of(given(answer, "answer")->result).clone()}; });
}

skiff_status skiff_answer_draw(const skiff_answer* answer, const skiff_image* image,
                               skiff_image** drawing) {
  return create(drawing, [&] {
    const auto draw = [&](const auto& held) { return vision::draw(*given(image, "image"), held); };
    return new skiff_image{std::visit(draw, given(answer, "answer")->result)};
  });
}

void skiff_answer_destroy(skiff_answer* answer) { delete answer; }
