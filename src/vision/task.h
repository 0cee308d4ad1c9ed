// What lies behind every task.
#pragma once

#include <deque>

#include "skiff/vision/tasks.h"
#include "vision/labels.h"
#include "vision/stage.h"

namespace skiff::vision {

/// A task with more to remember derives from this.
struct [[gnu::visibility("hidden")]] Task::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  /// Call once every setting has been read.
  void settle(const Settings& given);

  std::deque<Stage> stages;
  Labels labels;
  std::vector<Setting> settings;
};

/// The state of a task with one model and names for its classes, not yet settled.
template <class State = Task::State>
std::unique_ptr<State> make_state(const Model& model, const Role& role, const Settings& given,
                                  const Options& options) {
  auto state = std::make_unique<State>();
  state->labels = Labels(state->stages.emplace_back(model, role, given, options).sheet().labels());
  return state;
}

/// Throws Error for a NaN, which would otherwise pass for "nothing found".
void check_is_number(std::span<const float> values);

/// Whether none lies outside 0 to 1 by more than rounding or quantisation explains.
bool are_probabilities(std::span<const float> values);

/// "float32 [1,3], int32 [1]", for messages.
std::string describe_outputs(const Model& model);

}  // namespace skiff::vision
