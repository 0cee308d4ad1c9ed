// Checks and times this machine's devices in a bounded time, for a report from a stranger's phone.
#pragma once

#include <string>
#include <vector>

#include "skiff/options.h"
#include "skiff/report.h"
#include "tools/self_test.h"

namespace skiff::tools {

/// One built-in network on one device.
struct NetworkTiming {
  enum class Verdict : uint8_t {
    kRight,
    kWrong,
    kFailed,   ///< it threw `cause`
    kLeftOut,  ///< no time was left
  };
  std::string network;
  std::string device;
  int threads = 0;  ///< 0 on a GPU
  Verdict verdict = Verdict::kLeftOut;
  std::string cause;
  std::string precision;
  double first_answer_seconds = 0;
  double median_seconds = 0;
  int runs = 0;
  /// Of the last run, against the CPU's portable kernels, as a share of the largest output.
  double error = 0;
};

struct Survey {
  std::vector<DeviceInfo> devices;
  std::vector<SelfTestResult> kernels;
  std::vector<NetworkTiming> timings;
};

/// Surveys the CPU and the OpenCL devices, or those that `options.device` names. The networks run
/// with `options`, and on the CPU also at one thread. Nothing starts after `seconds`, but for one
/// case on each target and one network on each device.
Survey survey(const Options& options, double seconds, const Announce& starting);

}  // namespace skiff::tools
