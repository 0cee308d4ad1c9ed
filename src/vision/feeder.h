// Pictures as a model's inputs, for a tool that runs the model itself and knows no task.
#pragma once

#include "vision/stage.h"

namespace skiff::vision {

/// Prepares a picture as the task would that the model seems made for. A `preset` of PP-OCR's says
/// which part of a text reader it is.
class Feeder {
 public:
  Feeder(const Model& model, Settings given);

  /// The inputs last until the next call.
  NamedTensors inputs(const Image& image);
  const std::vector<Setting>& settings() { return stage_.sheet().used(); }
  /// What another file of this model must carry for the task to work as it does with this one.
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

 private:
  std::map<std::string, std::string> metadata_;
  Stage stage_;
};

}  // namespace skiff::vision
