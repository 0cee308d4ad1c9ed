// With device "auto", the CPU answers while the programs are built.
#include <future>
#include <thread>

#include "base/file.h"
#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

class AutoWhileBuilding : public OpenClTest {
 protected:
  void SetUp() override {
    OpenClTest::SetUp();
    if (IsSkipped()) return;
    // Programs are kept by their cache folder, so a new one has every program built again.
    options = {.device = "auto", .precision = "fp16", .strict = true, .cache_dir = new_folder()};
    spy->edit_source = [this](const std::string& text) {
      std::call_once(once, [&] { building.set_value(); });
      may_build.wait();
      return text;
    };
  }

  void expect_right_answer(Predictor& predictor) {
    const Tensor input = random_tensor({2, 8});
    EXPECT_LE(error_of(model, {input}, run(predictor, {input})), kHalfTolerance);
  }
  bool has_chosen() const {
    const std::string folder = options.cache_dir + "/auto";
    return is_folder(folder) && !list_folder(folder).empty();
  }

  const Model model = model_of({{2, 8}}, [](const Vars& x) -> Vars { return {x[0] * x[0]}; });
  std::once_flag once;
  std::promise<void> building;
  std::promise<void> permission;
  const std::shared_future<void> may_build = permission.get_future();
};

TEST_F(AutoWhileBuilding, TheCpuAnswersAndALaterRunChooses) {
  Predictor predictor(model, options);
  expect_right_answer(predictor);
  building.get_future().wait();
  expect_right_answer(predictor);
  EXPECT_EQ(predictor.device(), "cpu");
  EXPECT_FALSE(has_chosen());

  const long launches = spy->launches;
  permission.set_value();
  while (!has_chosen()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    expect_right_answer(predictor);
  }
  EXPECT_GT(spy->launches, launches + 1) << "OpenCL was prepared, and then timed";
}

TEST_F(AutoWhileBuilding, APredictorThatGoesWaitsForTheBuildAndRunsNothing) {
  std::optional<Predictor> predictor(std::in_place, model, options);
  expect_right_answer(*predictor);
  building.get_future().wait();
  const long launches = spy->launches;
  std::future<void> destroyed = std::async(std::launch::async, [&] { predictor.reset(); });
  EXPECT_EQ(destroyed.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  permission.set_value();
  destroyed.wait();
  EXPECT_EQ(spy->launches, launches);
  EXPECT_FALSE(has_chosen());
}

TEST_F(AutoWhileBuilding, AReportWaitsForTheChoice) {
  permission.set_value();
  Predictor predictor(model, options);
  expect_right_answer(predictor);
  predictor.inspect({{"input0", random_tensor({2, 8})}});
  EXPECT_TRUE(has_chosen());
}

}  // namespace
}  // namespace skiff::gpu::opencl
