// Which head a detector has. Settings and names come first, as several heads share their shapes.
#pragma once

#include "vision/detect/heads.h"

namespace skiff::vision {

struct HeadChoice {
  const DetectionHead* head = nullptr;  ///< null unless just one fits
  std::vector<std::string> rivals;      ///< where several fit, and nothing tells them apart
  std::string_view preset = "plain";    ///< the default for this model
  HeadHints hints;
  Setting setting;
};

HeadChoice choose_head(const Model& model, const Settings& given);

/// The message for a choice without a head.
std::string ask_for_head(const Model& model, const HeadChoice& choice);

}  // namespace skiff::vision
