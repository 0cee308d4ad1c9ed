// Runs a model beside the reference kernels, and measures the error of each layer.
#pragma once

#include <string>
#include <vector>

#include "skiff/predictor.h"

namespace skiff::tools {

/// One tensor of the model, on the sample where it is worst.
struct Measurement {
  std::string name;
  std::string op;  ///< empty for an output of the model
  Shape shape;
  double largest = 0;  ///< the largest finite magnitude that the reference gives
  /// The largest error over `largest`. For integers, the share of elements that differ. Infinite
  /// for another shape, and for a NaN or an infinity on one side only.
  double error = 0;
};

struct CheckReport {
  std::string device;
  std::string precision;
  double tolerance = 0;
  /// In running order. Errors accumulate: each layer reads what the device made of those before it.
  std::vector<Measurement> layers;
  /// From a run of the model as it is, with the fusions that reading each layer undoes.
  std::vector<Measurement> outputs;
  std::vector<std::string> warnings;

  bool departs(const Measurement& measurement) const { return measurement.error > tolerance; }
  /// The first layer that departs, else the first output that does, else null.
  const Measurement* first_departure() const;
};

/// Runs the reference once, and keeps every layer of every sample for any number of checks.
class Checker {
 public:
  Checker(const Model& model, std::vector<NamedTensors> samples);

  /// A `tolerance` of 0 takes the default for the precision in use.
  CheckReport check(const Options& options, double tolerance) const;

  /// The names of the nodes that run with these options, each once, in order.
  std::vector<std::string> layer_names(const Options& options) const;

 private:
  /// A model, and what the reference makes of each sample.
  struct Subject {
    Model model;
    std::vector<Measurement> tensors;  ///< one for each output of `model`
    std::vector<NamedTensors> expected;
  };

  static Subject with_every_layer(const Model& model);
  std::vector<Measurement> measure(const Subject& subject, Predictor& predictor,
                                   double least_scale) const;

  std::vector<NamedTensors> samples_;
  Subject whole_;
  Subject layered_;
};

}  // namespace skiff::tools
