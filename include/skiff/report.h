// What Skiff tells about a machine, a plan and a run.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "skiff/model.h"

namespace skiff {

struct DeviceInfo {
  std::string name;         ///< the value for Options::device, such as "opencl:0"
  std::string description;  ///< the hardware's own name, or why the device cannot be used
  bool available = true;
  std::vector<std::pair<std::string, std::string>> properties;  ///< limits and features
};

/// The devices of this machine. A back end that finds none lists itself as unavailable.
SKIFF_API std::vector<DeviceInfo> devices();

/// One node of the optimised graph, and where it runs.
struct NodeReport {
  std::string name;
  std::string op;
  std::string device;
  std::string reason;  ///< why the node is not on the chosen device; empty when it is
  std::vector<TensorInfo> outputs;
  std::vector<std::string> inputs;  ///< names of model inputs and of earlier nodes' outputs
  int64_t macs = 0;                 ///< multiply-accumulates
  std::string precision;            ///< what it computes in, such as "int8"
};

struct PlanReport {
  std::vector<NodeReport> nodes;
  std::vector<TensorInfo> outputs;
  int64_t weight_bytes = 0;
  int64_t activation_bytes = 0;
  /// What Skiff did to keep half precision right, such as moving layers to fp32: a line for each.
  std::vector<std::string> repairs;
};

/// One step of a timed run: a kernel launch or a copy.
struct StepProfile {
  std::string name;  ///< the node that it computes
  std::string kernel;
  std::string device;
  std::string precision;
  double start_seconds = 0;  ///< from the start of the run
  double seconds = 0;
  int64_t macs = 0;
  int64_t bytes = 0;  ///< read and written, each counted once
  /// What the device's own counters say, such as an FPGA's cycles and stalls.
  std::vector<std::pair<std::string, double>> counters;
};

/// A device's measured ceilings; 0 where it has no measure.
struct PeakRates {
  double macs_per_second = 0;
  double bytes_per_second = 0;
};

/// Bytes that a predictor holds, on the host and on its device.
struct MemoryUse {
  int64_t weights = 0;      ///< the model's own and their packed forms, shared among predictors
  int64_t activations = 0;  ///< arenas, scratch and staging
};

}  // namespace skiff
