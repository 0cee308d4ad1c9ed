// What the picture tasks share. As with a Predictor, one thread at a time may use each object.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "skiff/model.h"
#include "skiff/options.h"
#include "skiff/vision/image.h"
#include "skiff/vision/settings.h"

namespace skiff::vision {

/// What every task offers.
class SKIFF_API Task {
 public:
  Task(Task&& other) noexcept;
  Task& operator=(Task&& other) noexcept;
  ~Task();

  const std::vector<Setting>& settings() const;
  /// As Predictor's, for all of the task's models.
  std::string device() const;
  std::vector<std::string> warnings() const;

  /// Opaque outside the library.
  struct State;

 protected:
  explicit Task(std::unique_ptr<State> state);
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace skiff::vision
