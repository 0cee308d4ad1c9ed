#include "vision/task.h"

#include "vision/lanes.h"

namespace skiff::vision {

void Task::State::settle(const Settings& given) {
  for (Stage& stage : stages) {
    settings.insert(settings.end(), stage.sheet().used().begin(), stage.sheet().used().end());
  }
  check_all_used(given, settings);
}

void check_is_number(std::span<const float> values) {
  decltype(Float4{} != Float4{}) unordered = {};
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4) {
    const Float4 lanes = load4(&values[i]);
    unordered |= lanes != lanes;  // NOLINT(misc-redundant-expression)
  }
  for (; i < values.size(); ++i) unordered[0] |= std::isnan(values[i]) ? 1 : 0;
  require((unordered[0] | unordered[1] | unordered[2] | unordered[3]) == 0,
          "the model's output holds NaN; check the settings, or try precision fp32");
}

bool are_probabilities(std::span<const float> values) {
  constexpr float kReach = 0.55F;  // from the middle
  Float4 farthest = {};
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4) {
    const Float4 lanes = load4(&values[i]) - 0.5F;
    farthest = max4(farthest, max4(lanes, -lanes));
  }
  for (; i < values.size(); ++i) farthest[0] = std::max(farthest[0], std::abs(values[i] - 0.5F));
  return std::max({farthest[0], farthest[1], farthest[2], farthest[3]}) <= kReach;
}

std::string describe_outputs(const Model& model) {
  std::vector<std::string> types;
  for (const TensorInfo& output : model.outputs()) {
    types.push_back(
        skiff::format("{} {}", output.dtype, output.shape ? to_string(*output.shape) : "[...]"));
  }
  return join(types, ", ");
}

Task::Task(std::unique_ptr<State> state) : state_(std::move(state)) {}
Task::Task(Task&& other) noexcept = default;
Task& Task::operator=(Task&& other) noexcept = default;
Task::~Task() = default;

const std::vector<Setting>& Task::settings() const { return state_->settings; }

std::string Task::device() const { return state_->stages.front().predictor().device(); }

std::vector<std::string> Task::warnings() const {
  std::vector<std::string> all;
  for (const Stage& stage : state_->stages) {
    for (std::string& warning : stage.predictor().warnings()) {
      if (std::find(all.begin(), all.end(), warning) == all.end())
        all.push_back(std::move(warning));
    }
  }
  return all;
}

}  // namespace skiff::vision
