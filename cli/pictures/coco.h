// COCO's results format, as pycocotools loads it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "cli/pictures/pictures.h"

namespace skiff::cli {

/// {"size": [height, width], "counts": the runs in COCO's compressed text}
Json coco_rle(const vision::Mask& mask);

/// Prints one JSON array, with an entry on each line, as the pictures come.
class CocoResults {
 public:
  using Labels = std::map<int64_t, std::string>;

  /// The ids come from this annotation file or, if the path is empty, by the rules in
  /// docs/detection.md.
  explicit CocoResults(const std::string& annotations);

  /// Throws Error for a picture that has no id, or another's.
  void print(const Page& page, std::span<const vision::Detection> detections, const Labels& labels);
  void finish() const;

 private:
  /// What an annotation file names.
  struct Dataset {
    std::multimap<std::string, std::pair<std::string, Json>> images;  ///< path and id, by base name
    std::map<int64_t, std::string> categories;
  };

  static Dataset read_dataset(const std::string& path);
  Json image_id(const Page& page) const;
  std::optional<int64_t> category_id(const vision::Detection& detection, const Labels& labels);

  std::optional<Dataset> dataset_;
  std::set<std::string> used_ids_;
  std::set<int> left_out_;
  bool has_begun_ = false;
};

}  // namespace skiff::cli
