#include "vision/task.h"

namespace skiff::vision {

LayeredConfig Task::State::add_model(const Model& model, const ModelRole& role,
                                     const Settings& given, const Options& options) {
  LayeredConfig config = load_config(model, role, given);
  runners.emplace_back(model, role, config, options);
  return config;
}

void Task::State::record(const LayeredConfig& config) {
  settings.insert(settings.end(), config.used().begin(), config.used().end());
}

Task::Task(std::unique_ptr<State> state) : state_(std::move(state)) {}
Task::Task(Task&& other) noexcept = default;
Task& Task::operator=(Task&& other) noexcept = default;
Task::~Task() = default;

const std::vector<Setting>& Task::settings() const { return state_->settings; }

std::string Task::device() const { return state_->runners.front().predictor().device(); }

std::vector<std::string> Task::warnings() const {
  std::vector<std::string> all;
  for (const ModelRunner& runner : state_->runners) {
    for (std::string& warning : runner.predictor().warnings()) {
      if (std::find(all.begin(), all.end(), warning) == all.end())
        all.push_back(std::move(warning));
    }
  }
  return all;
}

}  // namespace skiff::vision
