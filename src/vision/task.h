// What lies behind every task.
#pragma once

#include <deque>

#include "skiff/vision/task.h"
#include "vision/model_runner.h"

namespace skiff::vision {

/// A task with more to remember derives from this.
struct [[gnu::visibility("hidden")]] Task::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  /// Adds a runner for the model, and returns its settings, from which to parse the task's own.
  LayeredConfig add_model(const Model& model, const ModelRole& role, const Settings& given,
                          const Options& options);
  /// Call it for each model, once all its settings have been parsed.
  void record(const LayeredConfig& config);

  std::deque<ModelRunner> runners;
  Labels labels;
  std::vector<Setting> settings;
};

}  // namespace skiff::vision
