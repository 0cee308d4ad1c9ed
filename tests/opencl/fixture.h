// What the OpenCL tests share. They go through the public Predictor, with the spy as their driver.
#pragma once

#include <gtest/gtest.h>

#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "gpu/opencl/devices.h"
#include "skiff/predictor.h"
#include "spy/spy.h"

namespace skiff::gpu::opencl {

inline constexpr double kFloatTolerance = 1e-5;
inline constexpr double kHalfTolerance = 1e-2;

/// A context and a queue of the test's own.
struct OwnQueue {
  explicit OwnQueue(const Options& options);
  Handle<cl_mem> buffer(size_t bytes, const void* content = nullptr) const;

  const DriverApi& driver = *find_devices()[0].driver;
  Handle<cl_context> context;
  Handle<cl_command_queue> queue;
};

class OpenClTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Gives the device the defaults of a row of the device table.
  static void pose_as(const char* family);
  /// Makes the device give another answer to a query.
  void answer(cl_device_info key, const char* text) { spy->answers[key] = text; }
  void answer(cl_device_info key, cl_ulong number) {
    spy->answers[key].assign(reinterpret_cast<const char*>(&number), sizeof(number));
  }
  /// Runs in a context whose programs Skiff forgets along with its last model, as if each model
  /// had a process of its own.
  const OwnQueue& use_own_queue();
  /// An empty folder that goes with the test.
  std::string new_folder();

  /// Runs the model with `options`, holds it to the reference, and returns the kernels that ran.
  std::string check(const Model& model, const std::vector<Tensor>& inputs, double tolerance);

  Spy* spy = nullptr;
  /// Strict, in fp16 that nothing checks or mends, with no cache, on a device with half arithmetic
  /// if there is one.
  Options options;
  bool is_gpu = false;
  /// Those of the last check().
  std::string warnings;

 private:
  std::vector<std::string> folders_;
};

bool is_full_run();

/// Spread evenly from `low` to `high`, and different on each call.
Tensor random_tensor(const Shape& shape, float low = -1, float high = 1);
Tensor filled(const Shape& shape, float value);

/// A model of float inputs.
Model model_of(const std::vector<Shape>& inputs, const std::function<Vars(const Vars&)>& make);
Var conv(Var x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1, int64_t groups = 1);
/// A 1x1 convolution that multiplies every channel by `factor`. No pass sees through it.
Var amplify(Var x, float factor, const char* name);
Var relu(Var x);
/// Two convolutions with a pooling between them, on three channels.
Model small_network(const Shape& input);

std::vector<Tensor> run(Predictor& predictor, const std::vector<Tensor>& inputs);
/// The largest difference from the reference over its largest value; infinity for a stray NaN.
double error_of(const Model& model, const std::vector<Tensor>& inputs,
                const std::vector<Tensor>& outputs);
bool same_bits(const Tensor& a, const Tensor& b);
/// The message of the Error that `action` throws; empty if it throws none.
std::string error_from(const std::function<void()>& action);

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

}  // namespace skiff::gpu::opencl
