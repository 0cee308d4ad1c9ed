// Skiff's dealings with the driver: finding it, its objects, programs and queues.
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "backend/disk_cache.h"
#include "base/file.h"
#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

using Loading = OpenClTest;
using Resources = OpenClTest;
using FreeShapes = OpenClTest;
using Queue = OpenClTest;

Shape picture() { return {1, 3, 12, 12}; }

/// Holds the predictor and the list of devices to one cause.
void expect_no_device(const char* cause) {
  EXPECT_CONTAINS(error_from([] { Predictor(small_network(picture()), {.device = "opencl"}); }),
                  cause);
  const std::vector<DeviceInfo> all = devices();
  const DeviceInfo listed = *std::find_if(
      all.begin(), all.end(), [](const DeviceInfo& device) { return device.name == "opencl"; });
  EXPECT_FALSE(listed.available);
  EXPECT_CONTAINS(listed.description, cause);
  Predictor automatic(small_network(picture()), {.device = "auto", .cache_dir = "off"});
  automatic.run(random_tensor(picture()));
  EXPECT_EQ(automatic.device(), "cpu");
}

TEST_F(Loading, NoLibrary) {
  setenv("SKIFF_OPENCL_LIBRARY", "/no/such/libOpenCL.so", 1);
  expect_no_device("/no/such/libOpenCL.so");
}

TEST_F(Loading, NoPlatform) {
  spy->has_platforms = false;
  expect_no_device("lists no platform");
}

TEST_F(Loading, ALibraryThatIsTooOld) {
  spy->missing_function = "clCreateImage";
  setenv("SKIFF_OPENCL_LIBRARY", "/." SKIFF_SPY_LIBRARY, 1);  // a new name is loaded anew
  expect_no_device("lacks clCreateImage");
}

TEST_F(Loading, ADeviceThatIsTooOld) {
  answer(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1 ");
  expect_no_device("has OpenCL C 1.1");
}

TEST_F(Loading, ADeviceWithoutACompiler) {
  answer(CL_DEVICE_COMPILER_AVAILABLE, cl_ulong{CL_FALSE});
  expect_no_device("has no compiler");
}

TEST_F(Loading, BadOptionsAreNamed) {
  const auto error = [&](const Options& bad) {
    return error_from([&] { Predictor(small_network(picture()), bad); });
  };
  EXPECT_CONTAINS(error({.device = "opencl:99"}), "no device opencl:99");
  EXPECT_CONTAINS(error({.device = "opencl", .opencl = {.storage = "texture"}}), "'texture'");
  pose_as("voodoo");
  EXPECT_CONTAINS(error(options), "'voodoo'");
}

TEST_F(Resources, ObjectsReturnToTheirCount) {
  const Tensor input = random_tensor(picture());
  const auto cycle = [&](int runs) {
    Predictor predictor(small_network(picture()), options);
    predictor.profile({{"input0", input}});
    const long objects = spy->live_objects;
    for (int i = 0; i < runs; ++i) run(predictor, {input});
    EXPECT_EQ(spy->live_objects, objects);
  };
  cycle(is_full_run() ? 10'000 : 100);
  const long objects = spy->live_objects;
  for (int i = 0; i < (is_full_run() ? 200 : 20); ++i) cycle(1);
  EXPECT_EQ(spy->live_objects, objects);
}

TEST_F(Resources, ReportedMemoryIsWhatTheDriverGave) {
  const Shape shape{1, 32, 256, 256};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars { return {conv(x[0], 4, 3)}; });
  const Tensor input = random_tensor(shape);
  for (const char* storage : {"buffer", "image"}) {
    options.opencl.storage = storage;
    const long before = spy->live_bytes;
    Predictor predictor(model, options);
    run(predictor, {input});
    const auto counted = static_cast<double>(spy->live_bytes - before);
    EXPECT_NEAR(static_cast<double>(predictor.memory().activations), counted, counted / 10);
    predictor.trim();
    EXPECT_EQ(spy->live_bytes, before);
  }
}

TEST_F(Resources, PredictorsAreMadeAndUsedOnAnyThread) {
  const Model model = small_network(picture());
  const Tensor input = random_tensor(picture());
  Predictor shared(model, options);
  const Tensor wanted = run(shared, {input})[0];
  for (int i = 0; i < 30; ++i) {
    std::jthread([&] { EXPECT_TRUE(same_bits(run(shared, {input})[0], wanted)); });
  }
  std::jthread([&] { const Predictor last = std::move(shared); }).join();
  const auto create_ten = [&] {
    for (int i = 0; i < 10; ++i) {
      Predictor own(model, options);
      EXPECT_TRUE(same_bits(run(own, {input})[0], wanted));
    }
  };
  const std::jthread other(create_ten);
  create_ten();
}

/// Like a text recogniser: a backbone of free width, then a Reshape that depends on it.
Model line_reader() {
  return model_of({{1, 3, 48, kFree}}, [](const Vars& in) -> Vars {
    Builder& builder = in[0].builder();
    const Var x = conv(relu(conv(relu(conv(in[0], 8, 3, 2)), 8, 3, 2, 8)), 4);
    const Var columns = reshape(x, concat({builder.integers({1, 48}), dim(x, 3)}, 0));
    const Var scores = builder.add(
        op::MatMul{},
        {transpose(columns, {0, 2, 1}), builder.constant(random_tensor({48, 11}, -0.2F, 0.2F))});
    return {builder.add(op::Softmax{}, {scores})};
  });
}

TEST_F(FreeShapes, RandomWidthsSoonBuildNothingAndMemoryStaysFlat) {
  const Model model = line_reader();
  const Tensor widths = random_tensor({is_full_run() ? 2000 : 60}, 16, 2000);
  for (const char* family : {"nvidia", "adreno"}) {
    pose_as(family);
    Predictor predictor(model, options);
    for (const int64_t width : {2000, 160, 320, 161, 160}) {
      const Tensor line = random_tensor({1, 3, 48, width});
      EXPECT_LE(error_of(model, {line}, run(predictor, {line})), kHalfTolerance) << width;
    }
    const long compiles = spy->compiles;
    const long bytes = spy->live_bytes;
    for (const float width : widths.values<float>()) {
      run(predictor, {Tensor::zeros(DType::kFloat32, {1, 3, 48, static_cast<int64_t>(width)})});
    }
    EXPECT_EQ(spy->compiles, compiles) << family;
    EXPECT_EQ(spy->live_bytes, bytes) << family;
  }
}

TEST_F(FreeShapes, AWideAndATallInputDoNotMakeASquareImage) {
  options.opencl.storage = "image";
  const Model model = small_network({1, 3, kFree, kFree});
  Predictor predictor(model, options);
  spy->largest_allocation = 0;
  const Tensor wide = random_tensor({1, 3, 8, 1000});
  for (const Tensor& input : {wide, random_tensor({1, 3, 1000, 8}), wide}) {
    EXPECT_LE(error_of(model, {input}, run(predictor, {input})), kHalfTolerance);
  }
  EXPECT_LE(spy->largest_allocation, 2 * wide.bytes());
}

TEST_F(FreeShapes, OnlyTheFirstBatchSizesAreCompiledIn) {
  pose_as("mali");
  const Model model = model_of({{kFree, 8}}, [](const Vars& x) -> Vars { return {x[0] * x[0]}; });
  Predictor predictor(model, options);
  const long before = spy->compiles;
  for (int64_t batch = 2; batch < 20; ++batch) run(predictor, {random_tensor({batch, 8})});
  EXPECT_LE(spy->compiles - before, 3);
}

TEST_F(Queue, TensorsMayStayInTheCallersBuffers) {
  const OwnQueue& own = use_own_queue();
  const Model model = small_network(picture());
  Predictor predictor(model, options);
  const Tensor input = random_tensor(picture());
  const Tensor wanted = run(predictor, {input})[0];
  EXPECT_LE(error_of(model, {input}, {wanted}), kHalfTolerance);

  const Handle<cl_mem> from = own.buffer(input.bytes(), input.data());
  const Handle<cl_mem> to = own.buffer(wanted.bytes());
  const std::array inputs{Tensor::view_opencl(DType::kFloat32, picture(), from.get())};
  std::array outputs{Tensor::view_opencl(DType::kFloat32, wanted.shape(), to.get())};
  predictor.run_into(inputs, outputs);
  Tensor got = Tensor::zeros(DType::kFloat32, wanted.shape());
  ASSERT_EQ(own.driver.clEnqueueReadBuffer(own.queue.get(), to.get(), CL_TRUE, 0, got.bytes(),
                                           got.data(), 0, nullptr, nullptr),
            CL_SUCCESS);
  EXPECT_TRUE(same_bits(got, wanted));
  EXPECT_TRUE(same_bits(run(predictor, {inputs[0]})[0], wanted));
  EXPECT_TRUE(same_bits(run(predictor, {input})[0], wanted));

  const auto error_for = [&](const Handle<cl_mem>& buffer) {
    return error_from(
        [&] { run(predictor, {Tensor::view_opencl(DType::kFloat32, picture(), buffer.get())}); });
  };
  EXPECT_CONTAINS(error_for(own.buffer(16, input.data())), "its OpenCL buffer has 16");
  EXPECT_CONTAINS(error_for(own.buffer(input.bytes())), "must be readable");
  const OwnQueue other(options);
  EXPECT_CONTAINS(error_for(other.buffer(input.bytes(), input.data())), "another context");
}

TEST_F(Queue, ACallersBufferMayLieAnywhereInHostMemory) {
  const OwnQueue& own = use_own_queue();
  const Shape shape{16};
  alignas(64) std::array<float, 48> memory{};
  std::iota(memory.begin(), memory.end(), 0.0F);
  const auto buffer_at = [&](size_t start) {
    return create("make a buffer", own.driver.clReleaseMemObject, own.driver.clCreateBuffer,
                  own.context.get(), cl_mem_flags{CL_MEM_USE_HOST_PTR}, 64U, &memory[start]);
  };
  const Handle<cl_mem> from = buffer_at(1);
  const Handle<cl_mem> to = buffer_at(19);
  Predictor predictor(model_of({shape}, [](const Vars& x) -> Vars { return {x[0] * x[0]}; }),
                      options);
  std::array outputs{Tensor::view_opencl(DType::kFloat32, shape, to.get())};
  predictor.run_into(std::array{Tensor::view_opencl(DType::kFloat32, shape, from.get())}, outputs);
  std::array<float, 16> got{};
  ASSERT_EQ(own.driver.clEnqueueReadBuffer(own.queue.get(), to.get(), CL_TRUE, 0, sizeof(got),
                                           got.data(), 0, nullptr, nullptr),
            CL_SUCCESS);
  for (size_t i = 0; i < got.size(); ++i) EXPECT_EQ(got[i], static_cast<float>((i + 1) * (i + 1)));
}

Model long_chain() {
  return model_of({picture()}, [](const Vars& in) -> Vars {
    Var x = in[0];
    for (int i = 0; i < 12; ++i) x = relu(conv(x, 8, 3));
    return {x};
  });
}

TEST_F(Queue, SmoothUiSubmitsInSmallBatches) {
  for (const bool smooth : {false, true}) {
    options.opencl.smooth_ui = smooth;
    Predictor predictor(long_chain(), options);
    spy->most_unflushed = spy->unflushed = 0;
    run(predictor, {random_tensor(picture())});
    EXPECT_EQ(spy->most_unflushed, smooth ? 2 : 12);
  }
}

TEST_F(Queue, ACancelledRunStopsAndTheNextIsRight) {
  Predictor predictor(long_chain(), options);
  const Tensor input = random_tensor(picture());
  const Tensor wanted = run(predictor, {input})[0];
  const long start = spy->launches;
  spy->on_launch = [&] {
    if (spy->launches == start + 3) predictor.cancel();
  };
  EXPECT_CONTAINS(error_from([&] { run(predictor, {random_tensor(picture())}); }), "cancel");
  EXPECT_EQ(spy->launches, start + 3);
  EXPECT_TRUE(same_bits(run(predictor, {input})[0], wanted));
}

TEST_F(Queue, AProfileAccountsForTheWork) {
  Predictor predictor(small_network(picture()), options);
  int64_t macs = 0;
  for (const StepProfile& step : predictor.profile({{"input0", random_tensor(picture())}})) {
    EXPECT_EQ(step.device, options.device);
    EXPECT_GT(step.bytes, 0);
    macs += step.macs;
  }
  EXPECT_EQ(macs, 6 * 6 * 8 * 27 + 5 * 5 * 4 * 8);
  const PeakRates peak = predictor.peak_rates();
  EXPECT_GT(peak.macs_per_second, 0);
  EXPECT_GT(peak.bytes_per_second, 0);
}

class Cache : public OpenClTest {
 protected:
  void SetUp() override {
    OpenClTest::SetUp();
    if (IsSkipped()) return;
    options.cache_dir = new_folder();
    use_own_queue();
  }

  /// Starts as a new process would, checks the answer, and returns the programs compiled.
  long start() {
    const long before = spy->compiles;
    const Model model =
        model_of({picture()}, [](const Vars& x) -> Vars { return {conv(x[0], 8, 3)}; });
    Predictor predictor(model, options);
    const Tensor input = random_tensor(picture());
    EXPECT_LE(error_of(model, {input}, run(predictor, {input})), kHalfTolerance);
    return spy->compiles - before;
  }

  std::map<std::string, std::string> entries() const {
    std::map<std::string, std::string> files;
    for (const std::string& name : list_folder(options.cache_dir + "/opencl")) {
      const std::string path = options.cache_dir + "/opencl/" + name;
      files[path] = as_text(MappedFile(path).bytes());
    }
    return files;
  }
};

TEST_F(Cache, DamagedEntriesAreRebuilt) {
  ASSERT_EQ(start(), 1);
  const auto [path, whole] = *entries().begin();
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {whole.substr(0, whole.size() / 2), flipped, std::string()}) {
    write_file(path, as_bytes(damaged));
    EXPECT_EQ(start(), 1);
  }
  EXPECT_EQ(start(), 0);
}

TEST_F(Cache, StaleEntriesAreRebuilt) {
  ASSERT_EQ(start(), 1);
  answer(CL_DRIVER_VERSION, "another");
  EXPECT_EQ(start(), 1);
  spy->refuses_binaries = true;
  EXPECT_EQ(start(), 1);
}

TEST_F(Cache, KernelsThatShareAProgramAreFoundAgainAlone) {
  pose_as("nvidia");
  const auto compiles_for = [&](const std::vector<Fn>& functions) {
    const Model model = model_of({picture()}, [&](const Vars& x) {
      Vars outputs;
      for (const Fn function : functions) outputs.push_back(apply(function, x[0]));
      return outputs;
    });
    const long before = spy->compiles;
    Predictor predictor(model, options);
    const Tensor input = random_tensor(picture());
    EXPECT_LE(error_of(model, {input}, run(predictor, {input})), kHalfTolerance);
    return spy->compiles - before;
  };
  EXPECT_EQ(compiles_for({Fn::kFloor, Fn::kCeil, Fn::kAbs}), 1);
  EXPECT_EQ(compiles_for({Fn::kAbs, Fn::kCeil}), 0);

  const auto files = entries();
  const auto bundle = std::max_element(files.begin(), files.end(), [](auto& a, auto& b) {
    return a.second.size() < b.second.size();
  });
  std::remove(bundle->first.c_str());
  EXPECT_EQ(compiles_for({Fn::kAbs}), 1);
  EXPECT_EQ(compiles_for({Fn::kAbs}), 0);
}

TEST_F(Cache, AFolderThatCannotBeWrittenOnlyCostsTime) {
  options.cache_dir += "/file";
  write_file(options.cache_dir, as_bytes(std::string_view("in the way")));
  EXPECT_EQ(start(), 1);
}

// These two go round the driver, whose compiler has files of its own to write.
TEST_F(Cache, AFullDiskLeavesTheEarlierEntry) {
  const DiskCache cache(options, "opencl", "");
  cache.write(1, "earlier");
  const auto saved = entries();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit full{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  for (const uint64_t key : {1U, 2U}) cache.write(key, std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.read(1), "earlier");
  EXPECT_TRUE(entries() == saved);
}

TEST_F(Cache, AReadOnlyFolderIsStillRead) {
  const DiskCache cache(options, "opencl", "");
  cache.write(1, "earlier");
  const auto saved = entries();
  const std::string folder = options.cache_dir + "/opencl";
  chmod(saved.begin()->first.c_str(), 0444);
  for (const std::string& path : {options.cache_dir, folder}) chmod(path.c_str(), 0555);
  const int user = setfsuid(65534);  // or root would write all the same
  for (const uint64_t key : {1U, 2U}) cache.write(key, "later");
  cache.prune();
  EXPECT_EQ(cache.read(1), "earlier");
  setfsuid(user);
  for (const std::string& path : {options.cache_dir, folder}) chmod(path.c_str(), 0700);
  EXPECT_TRUE(entries() == saved);
}

TEST_F(Cache, FoldersAreMadePrivate) {
  const mode_t usual = umask(0);
  options.cache_dir += "/new/folder";
  start();
  umask(usual);
  for (const char* folder : {"/..", "", "/opencl"}) {
    struct stat status {};
    ASSERT_EQ(stat((options.cache_dir + folder).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0700) << folder;
  }
}

TEST_F(Cache, AFolderThatOthersCanWriteIsNotUsed) {
  ASSERT_EQ(start(), 1);
  const auto saved = entries();
  for (const std::string& folder : {options.cache_dir, options.cache_dir + "/opencl"}) {
    for (const mode_t mode : {0770, 0702, 01777}) {
      chmod(folder.c_str(), mode);
      EXPECT_EQ(start(), 1);
      EXPECT_CONTAINS(Predictor(small_network(picture()), options).warnings().at(0), folder);
      DiskCache(options, "opencl", "").write(1, "new");
      EXPECT_TRUE(entries() == saved);
    }
    chmod(folder.c_str(), 0755);
    EXPECT_EQ(start(), 0);
  }
}

TEST_F(Cache, TheSecondStartBuildsAndTunesNothing) {
  const long untimed = spy->timed_launches;
  start();
  EXPECT_EQ(spy->timed_launches, untimed);
  options.tune_seconds = 2;
  start();
  const long timed = spy->timed_launches;
  EXPECT_GT(timed, untimed);

  const auto saved = entries();
  EXPECT_EQ(start(), 0);
  options.tune_seconds = 0;
  EXPECT_EQ(start(), 0);
  EXPECT_EQ(spy->timed_launches, timed);
  EXPECT_TRUE(entries() == saved);
}

}  // namespace
}  // namespace skiff::gpu::opencl
