// The Paddle-Lite headers. tests/python/bindings/test_paddle_lite.py makes the files.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "paddle_api.h"
#include "paddle_use_passes.h"

USE_LITE_OP(conv2d)
USE_LITE_KERNEL(conv2d, kARM, kFloat, kNCHW, def)

namespace {

using namespace paddle::lite_api;
using Floats = std::vector<float>;
using Predictor = std::shared_ptr<PaddlePredictor>;

Predictor open(const std::string& path) {
  MobileConfig config;
  config.set_model_from_file(path);
  return CreatePaddlePredictor(config);
}

void fill(const std::unique_ptr<Tensor>& tensor, const Floats& values, const shape_t& shape = {2}) {
  tensor->Resize(shape);
  tensor->CopyFromCpu<float, TargetType::kARM>(values.data());
}

Floats first_two(const std::unique_ptr<const Tensor>& tensor) {
  EXPECT_TRUE(tensor->shape() == shape_t({2}) || tensor->shape() == shape_t({1, 2}));
  Floats values(2);
  tensor->CopyToCpu(values.data());
  return values;
}

template <class Call>
std::string failure(const Call& call) {
  try {
    call();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no failure";
}
#define EXPECT_FAILURE(call, words) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, failure([&] { call; }))

std::string read_file(const char* path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

bool exists(const char* path) {
  struct stat status;
  return stat(path, &status) == 0;
}

TEST(PaddleLite, HandlesAndPointersServeForEveryRun) {
  const Predictor predictor = open("sum.onnx");
  EXPECT_EQ(predictor->GetOutputNames(), std::vector<std::string>({"sum", "difference"}));
  const std::unique_ptr<const Tensor> sum = predictor->GetOutput(0);
  fill(predictor->GetInput(0), {5, 7});
  fill(predictor->GetInputByName("b"), {1, 2});
  float* a = predictor->GetInput(0)->mutable_data<float>();
  predictor->Run();
  const float* result = sum->data<float>();
  EXPECT_EQ(first_two(predictor->GetTensor("difference")), Floats({4, 5}));
  a[1] = 20;
  EXPECT_TRUE(predictor->TryShrinkMemory());
  predictor->Run();
  EXPECT_EQ(Floats(result, result + 2), Floats({6, 22}));
}

TEST(PaddleLite, ShapesMayChangeAndMemoryMayBeShared) {
  const Predictor predictor = open("identity.onnx");
  const std::unique_ptr<Tensor> input = predictor->GetInput(0);
  fill(input, {1, 2, 3}, {3});
  input->Resize({2});
  predictor->Run();
  EXPECT_EQ(first_two(predictor->GetOutput(0)), Floats({1, 2}));

  float mine[] = {4, 5, 6, 7};
  input->ShareExternalMemory(mine, sizeof mine, TARGET(kHost));
  input->Resize({2, 2});
  predictor->Run();
  EXPECT_EQ(predictor->GetOutput(0)->data<float>()[3], 7);
  input->Resize({5});
  EXPECT_FAILURE(input->mutable_data<float>(), "too small");
  EXPECT_FAILURE(predictor->Run(), "'x' holds no data");
}

TEST(PaddleLite, AnIntegerInputAndAClone) {
  const Predictor clone = open("count.onnx")->Clone();
  EXPECT_EQ(clone->GetInput(0)->precision(), PRECISION(kInt64));
  *clone->GetInput(0)->mutable_data<int64_t>() = 3;
  clone->Run();
  EXPECT_EQ(*clone->GetOutput(0)->data<float>(), 3);
}

TEST(PaddleLite, ATensorStartsWithItsDeclaredShape) {
  EXPECT_EQ(open("convolution.onnx")->GetInput(0)->shape(), shape_t({-1, 3, -1, -1}));
}

TEST(PaddleLite, Uint16HoldsTheBitsOfFloat16) {
  const Predictor predictor = open("halves.onnx");
  predictor->GetInput(0)->Resize({2});
  uint16_t* bits = predictor->GetInput(0)->mutable_data<uint16_t>();
  bits[0] = 0x3C00;  // 1
  bits[1] = 0xC100;  // -2.5
  predictor->Run();
  EXPECT_EQ(predictor->GetOutput(0)->precision(), PRECISION(kFP16));
  EXPECT_EQ(predictor->GetOutput(0)->data<uint16_t>()[1], 0xC100);

  const Predictor floats = open("identity.onnx");
  *floats->GetInput(0)->mutable_data<uint16_t>() = 0;
  EXPECT_FAILURE(floats->Run(), "must be float32, found float16");
}

TEST(PaddleLite, APlaceSpellsItself) {
  EXPECT_EQ(Place().DebugString(), "unk/unk/unk");
  EXPECT_EQ(Place(TARGET(kARM)).DebugString(), "arm/float/NCHW");
  EXPECT_EQ(Place(TARGET(kOpenCL), PRECISION(kFP16), DATALAYOUT(kImageDefault)).DebugString(),
            "opencl/float16/ImageDefault");
}

TEST(PaddleLite, MistakesThrow) {
  EXPECT_FAILURE(open("absent.nb"), "absent.nb");
  const Predictor predictor = open("identity.onnx");
  EXPECT_FALSE(predictor->GetInputByName("z") || predictor->GetTensor("z"));
  EXPECT_FAILURE(predictor->GetInput(-1), "there is no input -1");
  EXPECT_FAILURE(predictor->GetOutput(0)->data<float>(), "after Run");
  EXPECT_FAILURE(predictor->Run(), "fill an input");
  EXPECT_FAILURE(fill(predictor->GetInput(0), {}, {-1, 2}), "negative");
  fill(predictor->GetInput(0), {1, 2});
  predictor->Run();
  EXPECT_FAILURE(predictor->GetOutput(0)->data<int32_t>(), "another type");
  EXPECT_FAILURE(predictor->SaveOptimizedModel("x"), "kNaiveBuffer");
}

Floats classify(const Predictor& predictor) {
  fill(predictor->GetInput(0), Floats(3 * 48 * 96, 0.5F), {1, 3, 48, 96});
  predictor->Run();
  return first_two(predictor->GetOutput(0));
}

TEST(PaddleLite, APaddleModelIsOpenedSavedAndOpenedFromMemory) {
  CxxConfig config;
  config.set_model_file("graph");
  config.set_param_file("numbers");
  config.set_valid_places({Place{TARGET(kARM), PRECISION(kFloat)}});
  const Predictor full = CreatePaddlePredictor<CxxConfig>(config);
  full->SaveOptimizedModel("saved", LiteModelType::kNaiveBuffer);
  MobileConfig mobile;
  mobile.set_model_from_buffer(read_file("saved.nb"));
  const Floats scores = classify(full);
  EXPECT_EQ(classify(CreatePaddlePredictor(mobile)), scores);
  EXPECT_NEAR(scores[0] + scores[1], 1, 1e-6);
}

TEST(PaddleLite, SavingReplacesNoFileOfTheModel) {
  const std::string weights = read_file("numbers");
  std::ofstream("numbers.nb", std::ios::binary) << weights;
  CxxConfig config;
  config.set_model_file("graph");
  config.set_param_file("numbers.nb");
  const Predictor predictor = CreatePaddlePredictor<CxxConfig>(config)->Clone();
  EXPECT_FAILURE(predictor->SaveOptimizedModel("./numbers", LiteModelType::kNaiveBuffer),
                 "would replace");
  EXPECT_EQ(read_file("numbers.nb"), weights);

  predictor->SaveOptimizedModel("own", LiteModelType::kNaiveBuffer);
  MobileConfig mobile;
  mobile.set_model_from_file("own.nb");
  EXPECT_FAILURE(
      CreatePaddlePredictor(mobile)->SaveOptimizedModel("own", LiteModelType::kNaiveBuffer),
      "would replace");
}

TEST(PaddleLite, AFileMadeForOpenClRunsThere) {
  ASSERT_TRUE(IsOpenCLBackendValid());
  EXPECT_GT(GetOpenCLDeviceType(), 0);
  CxxConfig config;
  config.set_model_file("sum.onnx");
  config.set_valid_places({{TARGET(kOpenCL), PRECISION(kFP16)}, {TARGET(kARM)}});
  CreatePaddlePredictor(config)->SaveOptimizedModel("gpu", LiteModelType::kNaiveBuffer);

  MobileConfig mobile;
  mobile.set_model_from_file("gpu.nb");
  mobile.set_opencl_binary_path_name("kernels", "kernels.bin");
  mobile.set_opencl_precision(CL_PRECISION_FP32);
  const Predictor predictor = CreatePaddlePredictor(mobile);
  fill(predictor->GetInput(0), {4097, 7});  // which fp16 lacks
  fill(predictor->GetInput(1), {2, 2});
  predictor->Run();
  EXPECT_EQ(first_two(predictor->GetOutput(0)), Floats({4099, 9}));
  EXPECT_TRUE(exists("kernels/skiff_cache"));
}

}  // namespace
