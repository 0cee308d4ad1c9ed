#include "fixture.h"

#include <dlfcn.h>

#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "base/file.h"
#include "gpu/opencl/devices.h"
#include "runtime/model_state.h"

namespace skiff::gpu::opencl {
namespace {

NamedTensors named(const Model& model, const std::vector<Tensor>& inputs) {
  NamedTensors list;
  for (const Tensor& input : inputs) list.push_back({model.inputs()[list.size()].name, input});
  return list;
}

void remove_tree(const std::string& path) {
  if (is_folder(path)) {
    for (const std::string& name : list_folder(path)) remove_tree(path + "/" + name);
  }
  std::remove(path.c_str());
}

}  // namespace

OwnQueue::OwnQueue(const Options& options) {
  cl_device_id id = find_devices()[std::stoi(options.device.substr(7))].id;
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM,
      query<cl_context_properties>(driver.clGetDeviceInfo, id, CL_DEVICE_PLATFORM), 0};
  context = create("make a context", driver.clReleaseContext, driver.clCreateContext, properties,
                   1U, &id, nullptr, nullptr);
  queue = create("make a queue", driver.clReleaseCommandQueue, driver.clCreateCommandQueue,
                 context.get(), id, 0U);
}

Handle<cl_mem> OwnQueue::buffer(size_t bytes, const void* content) const {
  const cl_mem_flags flags =
      content != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_WRITE_ONLY;
  return create("make a buffer", driver.clReleaseMemObject, driver.clCreateBuffer, context.get(),
                flags, bytes, const_cast<void*>(content));
}

void OpenClTest::SetUp() {
  // PoCL would otherwise compile each kernel again for each size of work-group.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
  setenv("SKIFF_OPENCL_LIBRARY", SKIFF_SPY_LIBRARY, 1);
  void* library = dlopen(SKIFF_SPY_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();
  spy = reinterpret_cast<Spy* (*)()>(dlsym(library, "opencl_spy"))();

  std::vector<ClDevice> found;
  const std::string cause = error_from([&] { found = find_devices(); });
  if (!cause.empty()) GTEST_SKIP() << cause;
  const auto best = std::find_if(found.begin(), found.end(), [](const ClDevice& device) {
    return device.is_gpu || device.family.half_arithmetic;
  });
  options.device = skiff::format("opencl:{}", best != found.end() ? best - found.begin() : 0);
  is_gpu = best != found.end() && best->is_gpu;
  options.strict = true;
  options.precision = "fp16";
  options.cache_dir = "off";
}

void OpenClTest::TearDown() {
  unsetenv("SKIFF_OPENCL_FAMILY");
  unsetenv("SKIFF_OPENCL_REPLAY");
  for (const std::string& folder : folders_) remove_tree(folder);
  if (spy == nullptr) return;
  spy->has_platforms = true;
  spy->refuses_binaries = spy->has_command_buffers = false;
  spy->recording_status = spy->replay_status = CL_SUCCESS;
  spy->unfinished.clear();
  spy->missing_function = spy->failing_word = "";
  spy->answers.clear();
  spy->edit_source = nullptr;
  spy->kernel_group_limit = 0;
  spy->calls_to_failure = 0;
  spy->on_launch = nullptr;
}

void OpenClTest::pose_as(const char* family) { setenv("SKIFF_OPENCL_FAMILY", family, 1); }

const OwnQueue& OpenClTest::use_own_queue() {
  static const OwnQueue& own = *new OwnQueue(options);
  options.opencl.queue = own.queue.get();
  return own;
}

std::string OpenClTest::new_folder() {
  std::string pattern = testing::TempDir() + "skiff cache XXXXXX";
  return folders_.emplace_back(mkdtemp(pattern.data()));
}

std::string OpenClTest::check(const Model& model, const std::vector<Tensor>& inputs,
                              double tolerance) {
  Predictor predictor(model, options);
  EXPECT_LE(error_of(model, inputs, run(predictor, inputs)), tolerance);
  warnings = join(predictor.warnings(), "\n");
  std::vector<std::string> kernels;
  for (const StepProfile& step : predictor.profile(named(model, inputs))) {
    if (step.kernel != "upload" && step.kernel != "download") {
      kernels.push_back(step.kernel.substr(0, step.kernel.find(' ')));
    }
  }
  return join(kernels, " ");
}

bool is_full_run() {
  const char* full = std::getenv("SKIFF_FULL");
  return full != nullptr && std::string_view(full) == "1";
}

Tensor random_tensor(const Shape& shape, float low, float high) {
  static std::atomic<uint32_t> seed = 0;
  uint64_t state = ++seed;
  Tensor tensor(DType::kFloat32, shape);
  for (float& value : tensor.values<float>()) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value = low + (high - low) * static_cast<float>(state >> 40) * 0x1p-24F;
  }
  return tensor;
}

Tensor filled(const Shape& shape, float value) { return random_tensor(shape, value, value); }

Model model_of(const std::vector<Shape>& inputs, const std::function<Vars(const Vars&)>& make) {
  Builder builder;
  Vars variables;
  for (const Shape& shape : inputs) variables.push_back(builder.input({DType::kFloat32, shape}));
  return make_model({builder.finish(make(variables))});
}

Var conv(Var x, int64_t outputs, int64_t kernel, int64_t stride, int64_t groups) {
  Window window = Window::of({kernel, kernel});
  window.strides = {stride, stride};
  window.pads_begin = window.pads_end = {kernel / 2, kernel / 2};
  const int64_t inputs = x.size(1) / groups;
  const float bound = std::sqrt(3 / static_cast<float>(inputs * kernel * kernel));
  Builder& builder = x.builder();
  return builder.add(
      op::Conv{window, groups},
      {x, builder.constant(random_tensor({outputs, inputs, kernel, kernel}, -bound, bound)),
       builder.constant(random_tensor({outputs}))});
}

Var amplify(Var x, float factor, const char* name) {
  const int64_t channels = x.size(1);
  Tensor weights = Tensor::zeros(DType::kFloat32, {channels, channels, 1, 1});
  for (int64_t i = 0; i < channels; ++i) weights.values<float>()[i * (channels + 1)] = factor;
  x.builder().set_name(name);
  return x.builder().add(op::Conv{Window::of({1, 1})}, {x, x.builder().constant(weights)});
}

Var relu(Var x) { return maximum(x, 0); }

Model small_network(const Shape& input) {
  return model_of({input}, [](const Vars& x) -> Vars {
    const op::Pool pool{.window = Window::of({2, 2})};
    return {conv(x[0].builder().add(pool, {relu(conv(x[0], 8, 3, 2))}), 4)};
  });
}

std::vector<Tensor> run(Predictor& predictor, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs(predictor.outputs().size());
  predictor.run_into(inputs, outputs);
  return outputs;
}

double error_of(const Model& model, const std::vector<Tensor>& inputs,
                const std::vector<Tensor>& outputs) {
  Predictor reference(model, {.device = "reference"});
  const std::vector<Tensor> wanted = run(reference, inputs);
  double worst = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (outputs[i].shape() != wanted[i].shape()) return INFINITY;
    const std::vector<double> got = to_doubles(outputs[i]);
    const std::vector<double> want = to_doubles(wanted[i]);
    double largest = 1e-30;
    double error = 0;
    for (size_t j = 0; j < want.size(); ++j) {
      if (std::isnan(got[j]) != std::isnan(want[j])) return INFINITY;
      largest = std::fmax(largest, std::fabs(want[j]));
      error = std::fmax(error, std::fabs(got[j] - want[j]));
    }
    worst = std::max(worst, error / largest);
  }
  return worst;
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

std::string error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace skiff::gpu::opencl
