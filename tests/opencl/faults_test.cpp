// Any call to the driver may fail. Each test makes them fail in turn, in one kind of work.
#include "base/error.h"
#include "fixture.h"
#include "gpu/opencl/devices.h"

namespace skiff::gpu::opencl {
namespace {

Shape small_picture() { return {1, 3, 12, 12}; }

Model softmax_model() {
  return model_of({small_picture()}, [](const Vars& x) -> Vars {
    return {x[0].builder().add(op::Softmax{}, {x[0]})};
  });
}

class Faults : public OpenClTest {
 protected:
  /// Holds a new model's first run to an error that gives the status, or else to the right answer.
  /// Nothing may be left running, and the next run must be right. False if no call failed.
  bool survives(const Model& model, long call) {
    SCOPED_TRACE(call);
    Predictor predictor(model, options);
    std::vector<Tensor> outputs;
    spy->calls_to_failure = call;
    const std::string error = error_from([&] {
      if (profiles) predictor.profile({{"input0", input}});
      outputs = run(predictor, {input});
    });
    const bool failed = spy->calls_to_failure.exchange(0) <= 0;
    EXPECT_TRUE(spy->unfinished.empty());
    if (!error.empty()) {
      EXPECT_CONTAINS(error, "out of resources");
      outputs = run(predictor, {input});
    }
    EXPECT_LE(error_of(model, {input}, outputs), kHalfTolerance);
    warnings = join(predictor.warnings(), "\n");
    return failed;
  }

  /// Returns the number of calls.
  long fail_each_call(const std::function<Model()>& make) {
    survives(make(), 0);
    const long objects = spy->live_objects;
    long call = 1;
    while (survives(make(), call)) ++call;
    EXPECT_EQ(spy->live_objects, objects);
    return call - 1;
  }

  Tensor input = random_tensor(small_picture());
  bool profiles = false;
};

TEST_F(Faults, WhileAPredictorIsMade) {
  const Model model = softmax_model();
  // A device's context stays, and a device that fails to answer leaves its number to the next.
  for (size_t i = 0; i < find_devices().size(); ++i) {
    Predictor(model, {.device = skiff::format("opencl:{}", i)});
  }
  for (const bool own_queue : {false, true}) {
    if (own_queue) use_own_queue();
    const long objects = spy->live_objects;
    long errors = 0;
    for (long call = 1;; ++call) {
      spy->calls_to_failure = call;
      errors += error_from([&] { Predictor(model, options); }).empty() ? 0 : 1;
      if (spy->calls_to_failure.exchange(0) > 0) break;
    }
    EXPECT_GT(errors, 0);
    EXPECT_EQ(spy->live_objects, objects);
  }
}

TEST_F(Faults, InAFirstRunWithEachKindOfTransfer) {
  EXPECT_GT(fail_each_call([] { return small_network(small_picture()); }), 20);
  for (const char* family : {"cpu", "amd", "generic"}) {
    pose_as(family);
    EXPECT_GT(fail_each_call(softmax_model), 10);
  }
}

TEST_F(Faults, InAProfile) {
  profiles = true;
  EXPECT_GT(fail_each_call([] { return small_network(small_picture()); }), 40);
}

TEST_F(Faults, WhileTuning) {
  pose_as("cpu");
  const long untuned = fail_each_call(softmax_model);
  options.tune_seconds = 100;
  EXPECT_GT(fail_each_call(softmax_model), untuned);
}

TEST_F(Faults, WhileAnOverflowInAnImageIsRepaired) {
  options.opencl.storage = "image";
  input = filled(small_picture(), 300);
  fail_each_call([] {
    return model_of({small_picture()},
                    [](const Vars& x) -> Vars { return {amplify(x[0] * x[0], 0.001F, "shrink")}; });
  });
  EXPECT_CONTAINS(warnings, "overflowed fp16");
}

TEST_F(Faults, WhileAProgramIsBuiltSavedOrLoaded) {
  use_own_queue();
  spy->failing_word = "Program";
  const auto with_empty_cache = [&] {
    options.cache_dir = new_folder();
    return softmax_model();
  };
  EXPECT_GE(fail_each_call(with_empty_cache), 6);
  EXPECT_GE(fail_each_call(softmax_model), 2);
}

}  // namespace
}  // namespace skiff::gpu::opencl
