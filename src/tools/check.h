// Runs a model beside the reference kernels, and measures the error of each layer.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "ir/network.h"
#include "skiff/predictor.h"

namespace skiff::tools {

/// The errors allowed by default, as shares of the largest magnitude: in fp32, and in 16 bits.
inline constexpr double kFullTolerance = 1e-3;
inline constexpr double kReducedTolerance = 3e-2;

/// One tensor of the model, on the sample where it is worst.
struct Measurement {
  std::string name;
  std::string op;  ///< empty for an output of the model
  Shape shape;
  double largest = 0;  ///< the largest finite magnitude that the reference gives
  /// The largest error over `largest`. For a layer in int8, over its 255 steps. For other integers,
  /// the share of elements that differ. Infinite for another shape, and for a NaN or an infinity on
  /// one side only.
  double error = 0;
  /// The error that is allowed, where that is more than the report's tolerance.
  double allowance = 0;
};

struct CheckReport {
  std::string device;
  std::string precision;
  double tolerance = 0;
  /// In running order. Errors accumulate: each layer reads what the device made of those before it.
  /// In int8 they start afresh at each Quantize, so that integer layers can be held to every bit.
  std::vector<Measurement> layers;
  /// From a run of the model as it is, with the fusions that reading each layer undoes.
  std::vector<Measurement> outputs;
  std::vector<std::string> warnings;
  std::vector<std::string> repairs;  ///< as in PlanReport

  bool departs(const Measurement& measurement) const {
    return measurement.error > std::max(tolerance, measurement.allowance);
  }
  /// The first layer that departs, else the first output that does, else null.
  const Measurement* first_departure() const;
};

/// Runs the reference once for each form of the model, and keeps every layer of every sample for
/// any number of checks.
class Checker {
 public:
  Checker(Model model, std::vector<NamedTensors> samples);

  /// A `tolerance` of 0 takes the default for the precision in use.
  CheckReport check(Options options, double tolerance) const;

  const Model& model() const { return model_; }
  /// The names of the nodes that run with these options, each once, in order.
  std::vector<std::string> layer_names(const Options& options) const;

 private:
  /// A model, and what the reference makes of each sample.
  struct Subject {
    Model model;
    std::vector<Measurement> tensors;  ///< one for each output of `model`
    std::vector<NamedTensors> inputs;
    std::vector<NamedTensors> expected;
  };

  struct Subjects {
    Subject whole;
    Subject layered;
  };

  const Subjects& subjects_for(const Predictor& predictor, const Options& options) const;
  Subject with_answers(Network network, std::vector<Measurement> tensors) const;
  Subject with_every_layer(Network network) const;
  static std::vector<Measurement> measure(const Subject& subject, Predictor& predictor,
                                          double least_scale);

  Model model_;
  std::vector<NamedTensors> samples_;
  mutable std::map<LoweringOptions::Quantized, Subjects> subjects_;
};

}  // namespace skiff::tools
