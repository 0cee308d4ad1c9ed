// A run that repeats is recorded once, and then replayed.
#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

class Replay : public OpenClTest {
 protected:
  void SetUp() override {
    OpenClTest::SetUp();
    pose_as("nvidia");  // its layers share programs
  }

  void list_recordable_queues(cl_ulong most_launches = 100) {
    constexpr cl_device_info kRecordableQueueMaxSize = 0x41DE;
    answer(CL_DEVICE_EXTENSIONS, "cl_qcom_recordable_queues");
    answer(kRecordableQueueMaxSize, most_launches);
  }

  /// Holds a run on new values to the reference, and returns the launches that were made singly.
  long launches_of_a_run(Predictor& predictor, int64_t rows = 2) {
    const Tensor input = random_tensor({rows, 8});
    const long before = spy->launches;
    EXPECT_LE(error_of(model, {input}, run(predictor, {input})), kHalfTolerance);
    return spy->launches - before;
  }

  long launches_once_settled(Predictor& predictor, int64_t rows = 2) {
    for (int i = 0; i < 2; ++i) launches_of_a_run(predictor, rows);
    return launches_of_a_run(predictor, rows);
  }

  static constexpr long kLayers = 6;
  Model model = model_of({{kFree, 8}}, [](const Vars& in) -> Vars {
    Var x = in[0];
    for (long i = 0; i < kLayers; ++i) {
      x = x.builder().add(op::MatMul{}, {x, x.builder().constant(random_tensor({8, 8}))});
    }
    return {x};
  });
};

TEST_F(Replay, ThroughTheDriversCommandBuffers) {
  const std::vector<ClDevice> all = find_devices();
  const auto able = std::find_if(all.begin(), all.end(), [](const ClDevice& device) {
    return device.has_extension("cl_khr_command_buffer");
  });
  if (able == all.end()) GTEST_SKIP() << "no device has command buffers";
  options.device = skiff::format("opencl:{}", able - all.begin());
  spy->has_command_buffers = true;
  Predictor predictor(model, options);
  EXPECT_EQ(launches_of_a_run(predictor), kLayers);
  EXPECT_EQ(launches_of_a_run(predictor), 0);
  for (int i = 0; i < 20; ++i) launches_of_a_run(predictor, 2 + i / 5 % 2 * 7);

  // A revision that is not known may have other parameters.
  constexpr cl_device_info kExtensionsWithVersion = 0x1060;
  std::string& versions = spy->answers[kExtensionsWithVersion];
  versions = std::string("\x09\x90\0\0", 4) + "cl_khr_command_buffer";
  versions.resize(68);
  Predictor wary(model, options);
  EXPECT_EQ(launches_once_settled(wary), kLayers);
}

TEST_F(Replay, ThroughRecordableQueuesUntilMemoryMoves) {
  list_recordable_queues();
  {
    Predictor predictor(model, options);
    EXPECT_EQ(launches_once_settled(predictor), 0);
    EXPECT_EQ(spy->recordings, 1);
    launches_of_a_run(predictor, 9);
    EXPECT_EQ(spy->recordings, 0) << "it would keep the smaller buffers alive";
    EXPECT_EQ(launches_once_settled(predictor, 9), 0);
    EXPECT_EQ(launches_once_settled(predictor), 0);
    EXPECT_EQ(launches_of_a_run(predictor, 9), 0);
  }
  EXPECT_EQ(spy->recordings, 0);
}

TEST_F(Replay, LeavesOutOnlyTheBatchesThatUseTheCallersBuffers) {
  list_recordable_queues();
  const OwnQueue& own = use_own_queue();
  options.opencl.smooth_ui = true;
  Predictor predictor(model, options);
  long launches = 0;
  for (int i = 0; i < 4; ++i) {
    const Tensor input = random_tensor({2, 8});
    const Handle<cl_mem> buffer = own.buffer(input.bytes(), input.data());
    const long before = spy->launches;
    const std::vector<Tensor> outputs =
        run(predictor, {Tensor::view_opencl(input.dtype(), input.shape(), buffer.get())});
    launches = spy->launches - before;
    EXPECT_LE(error_of(model, {input}, outputs), kHalfTolerance);
  }
  EXPECT_EQ(launches, 4);  // the first two and the last two
}

TEST_F(Replay, AnOverflowIsStillFoundAndRepaired) {
  list_recordable_queues();
  Predictor predictor(model, options);
  ASSERT_EQ(launches_once_settled(predictor), 0);
  const Tensor huge = random_tensor({2, 8}, 1e5F, 2e5F);
  EXPECT_LE(error_of(model, {huge}, run(predictor, {huge})), kHalfTolerance);
  EXPECT_FALSE(predictor.warnings().empty());
  EXPECT_EQ(launches_once_settled(predictor), 0);
}

TEST_F(Replay, GivesWayToSingleLaunches) {
  const auto launches = [&] {
    Predictor predictor(model, options);
    return launches_once_settled(predictor);
  };
  list_recordable_queues(kLayers - 1);
  EXPECT_EQ(launches(), kLayers);
  list_recordable_queues();
  for (int* status : {&spy->recording_status, &spy->replay_status}) {
    *status = CL_INVALID_OPERATION;
    EXPECT_EQ(launches(), kLayers);
    *status = CL_SUCCESS;
  }
  setenv("SKIFF_OPENCL_REPLAY", "0", 1);
  EXPECT_EQ(launches(), kLayers);
  EXPECT_EQ(spy->recordings, 0);
}

TEST_F(Replay, AFailureInMidReplayIsAnErrorAndTheNextRunIsRight) {
  list_recordable_queues();
  Predictor predictor(model, options);
  launches_once_settled(predictor);
  spy->replay_status = CL_OUT_OF_RESOURCES;
  EXPECT_CONTAINS(error_from([&] { launches_of_a_run(predictor); }), "out of resources");
  EXPECT_EQ(launches_of_a_run(predictor), kLayers);
}

}  // namespace
}  // namespace skiff::gpu::opencl
