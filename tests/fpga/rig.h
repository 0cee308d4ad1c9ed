// The back end on a simulator that a test can watch and tamper with.
//
//   SKIFF_FPGA_CONFIGURATION=NAME  the hardware; the default is small
//   SKIFF_SEED=N, SKIFF_SEEDS=N    the first seed, and how many
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "fpga/driver/driver.h"
#include "fpga/driver/simulator.h"
#include "fpga/fpga_backend.h"
#include "tools/conformance/suite.h"

namespace skiff::fpga {

std::string configuration();
/// `full` of them with SKIFF_FULL=1.
std::vector<uint64_t> seeds(int usual, int full);
conformance::Family family_named(std::string_view name);

/// What a Predictor gave, and where it ran each node.
struct Result {
  std::vector<Tensor> outputs;
  std::vector<NodeReport> nodes;
};

/// `memory` names a memory model.
Options options_under(const std::string& memory);
Result run_under(const std::string& memory, const conformance::TestCase& test_case);
/// The nodes whose operator starts with `op`.
int count_on_device(const Result& result, std::string_view op = "");

/// Passes everything on to a simulator, through the hooks that are set.
class Tap final : public Transport {
 public:
  explicit Tap(const std::string& memory) : simulator(open_simulator(configuration(), memory)) {}

  uint32_t read(uint32_t address) override {
    const uint32_t value = simulator->read(address);
    return on_read ? on_read(address, value) : value;
  }
  void write(uint32_t address, uint32_t value) override {
    if (address != lost_register) simulator->write(address, value);
  }
  void wait(int64_t cycles) override {
    if (on_wait) on_wait();
    if (clock_runs) simulator->wait(cycles);
  }
  std::span<std::byte> buffer() override {
    return buffer_bytes != 0 ? simulator->buffer().first(buffer_bytes) : simulator->buffer();
  }
  uint64_t bus_address() const override { return simulator->bus_address() + bus_offset; }
  void to_device(Extent extent) override {
    if (flushes) simulator->to_device(extent);
  }
  void from_device(Extent extent) override {
    if (invalidates) simulator->from_device(extent);
  }

  std::unique_ptr<Simulator> simulator;
  std::function<uint32_t(uint32_t, uint32_t)> on_read;
  std::function<void()> on_wait;
  uint32_t lost_register = reg::kId;  ///< writes to it do not arrive
  uint64_t bus_offset = 0;
  size_t buffer_bytes = 0;
  bool clock_runs = true;
  bool flushes = true;
  bool invalidates = true;
};

class Rig {
 public:
  explicit Rig(std::unique_ptr<Tap> owned);
  explicit Rig(const std::string& memory) : Rig(std::make_unique<Tap>(memory)) {}

  /// Throws Error unless the back end takes every node.
  std::unique_ptr<Plan> plan(const conformance::TestCase& test_case);

  Tap& tap;
  Options options{.device = "fpga:sim"};
  WeightCache weights;
  Cancellation cancelled;
  std::unique_ptr<Backend> backend;
};

std::vector<Tensor> run(Plan& plan, const std::vector<Tensor>& inputs,
                        const std::vector<Tensor>& like,
                        std::vector<StepProfile>* profile = nullptr);

/// How many elements differ at all.
int64_t count_wrong(const std::vector<Tensor>& found, const std::vector<Tensor>& expected);

/// The outputs on the CPU with precision "int8".
std::vector<Tensor> run_on_cpu(const conformance::TestCase& test_case);

/// Layers on int8 with random weights and zero points, whose results mostly miss the clamps.
Var byte_input(conformance::CaseBuilder& m, const Shape& shape);
Var byte_conv(conformance::CaseBuilder& m, Var x, int64_t outputs, const Window& window,
              int64_t groups = 1);
Var byte_conv_transpose(conformance::CaseBuilder& m, Var x, int64_t outputs, const Window& window);
Var byte_dense(conformance::CaseBuilder& m, Var x, int64_t outputs);
Var byte_combine(conformance::CaseBuilder& m, Var a, Var b,
                 op::QuantizedBinary::Kind kind = op::QuantizedBinary::Kind::kAdd);
Var byte_lookup(conformance::CaseBuilder& m, Var x);
Var byte_mean(conformance::CaseBuilder& m, Var x);

}  // namespace skiff::fpga
