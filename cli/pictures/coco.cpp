#include "cli/pictures/coco.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/parse.h"
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

/// Five bits to a character, the lowest first and in two's complement, with a sixth for "more".
void append_coco_number(std::string& text, int64_t number) {
  for (bool more = true; more;) {
    const int64_t bits = number & 31;
    number >>= 5;
    more = number != (bits < 16 ? 0 : -1);
    text += static_cast<char>('0' + bits + (more ? 32 : 0));
  }
}

/// COCO numbers its categories from 1 to 90, and annotates only 80 of them.
int64_t id_among_coco_80(int64_t index) {
  int64_t id = index + 1;
  for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) id += id >= unused ? 1 : 0;
  return id;
}

int64_t usual_category_id(int64_t index, const CocoResults::Labels& labels) {
  const auto is = [&](int64_t at, std::string_view name) {
    return labels.contains(at) && labels.at(at) == name;
  };
  if (is(1, "person") && is(90, "toothbrush")) return index;
  return is(0, "person") && is(79, "toothbrush") ? id_among_coco_80(index) : index + 1;
}

double hundredths(float pixels) { return rounded(pixels, 100); }

Json coco_entry(const Json& image, int64_t category, const vision::Detection& detection) {
  const auto [left, top, right, bottom] = detection.box;
  Json entry = Json::object(
      {{"image_id", image},
       {"category_id", category},
       {"bbox", Json::array_of(std::array{left, top, right - left, bottom - top}, hundredths)},
       {"score", score_json(detection.score)}});
  if (!detection.keypoints.empty()) {
    Json numbers = Json::array();
    for (const auto [x, y, score] : detection.keypoints) {
      for (const double number : {hundredths(x), hundredths(y), score_json(score)}) {
        numbers.push_back(number);
      }
    }
    entry.set("keypoints", numbers);
  }
  if (detection.mask) entry.set("segmentation", coco_rle(*detection.mask));
  if (detection.corners) {
    Json polygon = Json::array();
    for (const auto [x, y] : *detection.corners) {
      for (const float number : {x, y}) polygon.push_back(hundredths(number));
    }
    entry.set("segmentation", Json::array({polygon}));
  }
  return entry;
}

/// Whether a list that spells a few names in its own way still has the data set's order.
bool follows_order(const CocoResults::Labels& labels, const CocoResults::Labels& categories) {
  if (labels.size() != categories.size()) return labels.empty();
  size_t same = 0;
  auto category = categories.begin();
  for (const auto& [index, label] : labels) same += label == (category++)->second ? 1 : 0;
  return same * 2 > labels.size();
}

}  // namespace

Json coco_rle(const vision::Mask& mask) {
  std::string counts;
  for (size_t i = 0; i < mask.runs.size(); ++i) {
    append_coco_number(counts, int64_t{mask.runs[i]} - (i > 2 ? mask.runs[i - 2] : 0));
  }
  return Json::object({{"size", Json::array({mask.height, mask.width})}, {"counts", counts}});
}

CocoResults::CocoResults(const std::string& annotations) {
  if (!annotations.empty()) dataset_ = read_dataset(annotations);
}

CocoResults::Dataset CocoResults::read_dataset(const std::string& path) try {
  using Parsed = nlohmann::json;
  // The annotations themselves are nearly all of the file, and would take gigabytes as a tree.
  const auto is_needed = [](int depth, Parsed::parse_event_t event, const Parsed& key) {
    return depth != 1 || event != Parsed::parse_event_t::key || key != "annotations";
  };
  const Parsed file = Parsed::parse(as_text(MappedFile(path).bytes()), is_needed);
  Dataset dataset;
  for (const Parsed& image : file.at("images")) {
    auto name = image.at("file_name").get<std::string>();
    std::ranges::replace(name, '\\', '/');
    const Parsed& id = image.at("id");
    dataset.images.emplace(
        name_of(name),
        std::pair(name, id.is_string() ? Json(id.get<std::string>()) : Json(id.get<int64_t>())));
  }
  for (const Parsed& category : file.at("categories")) {
    dataset.categories.emplace(category.at("id").get<int64_t>(),
                               category.at("name").get<std::string>());
  }
  return dataset;
} catch (const nlohmann::json::exception& error) {
  fail("'{}' is not a COCO annotation file: {}", path, error.what());
}

Json CocoResults::image_id(const Page& page) const {
  if (!dataset_) {
    const std::string name = name_of(page.file);
    const std::string stem = name.substr(0, name.rfind('.'));
    if (page.count > 1) return skiff::format("{}#{}", stem, page.number);
    const std::optional<int64_t> number = parse_integer<int64_t>(stem);
    return number ? Json(*number) : Json(stem);
  }
  const auto [first, last] = dataset_->images.equal_range(name_of(page.file));
  require(first != last, "the annotations list no picture of this name");
  if (std::next(first) == last) return first->second.second;
  const std::string whole = real_path(folder_of(page.file)) + "/" + name_of(page.file);
  const auto found = std::find_if(
      first, last, [&](const auto& entry) { return whole.ends_with("/" + entry.second.first); });
  require(found != last, "the annotations list pictures of this name only in other folders");
  return found->second.second;
}

std::optional<int64_t> CocoResults::category_id(const vision::Detection& detection,
                                                const Labels& labels) {
  if (!dataset_) return usual_category_id(detection.index, labels);
  const auto& categories = dataset_->categories;
  for (const auto& [id, name] : categories) {
    if (name == detection.label) return id;
  }
  if (follows_order(labels, categories) && detection.index < std::ssize(categories)) {
    return std::next(categories.begin(), detection.index)->first;
  }
  if (left_out_.insert(detection.index).second) {
    print_warnings(
        {skiff::format("the annotations have no category for class {} '{}', so it is "
                       "left out",
                       detection.index, detection.label)});
  }
  return std::nullopt;
}

void CocoResults::print(const Page& page, std::span<const vision::Detection> detections,
                        const Labels& labels) {
  const Json image = image_id(page);
  require(used_ids_.insert(image.dump()).second, "an earlier picture has the image id {} too",
          image.dump());
  for (const vision::Detection& detection : detections) {
    const std::optional<int64_t> category = category_id(detection, labels);
    if (!category) continue;
    std::fputs(std::exchange(has_begun_, true) ? "," : "[", stdout);
    print_json(coco_entry(image, *category, detection));
  }
}

void CocoResults::finish() const { print_line(std::string_view(has_begun_ ? "]" : "[]")); }

}  // namespace skiff::cli
