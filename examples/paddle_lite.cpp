// A program for Paddle-Lite's C++ interface, with nothing of Skiff's in it. It runs a model on a
// ramp and prints its first output: paddle_lite MODEL.nb SIZE...
#include <iostream>

#include "paddle_api.h"
#include "paddle_use_kernels.h"
#include "paddle_use_ops.h"

using namespace paddle::lite_api;

static int64_t count(const shape_t& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) product *= size;
  return product;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: paddle_lite MODEL.nb SIZE...\n";
    return 2;
  }
  MobileConfig config;
  config.set_model_from_file(argv[1]);
  config.set_power_mode(LITE_POWER_HIGH);
  config.set_threads(2);
  std::shared_ptr<PaddlePredictor> predictor = CreatePaddlePredictor<MobileConfig>(config);

  shape_t shape;
  for (int i = 2; i < argc; ++i) shape.push_back(std::stoll(argv[i]));
  std::unique_ptr<Tensor> input = predictor->GetInput(0);
  input->Resize(shape);
  float* values = input->mutable_data<float>();
  for (int64_t i = 0; i < count(shape); ++i) values[i] = static_cast<float>(i % 251) / 128 - 1;

  predictor->Run();

  std::unique_ptr<const Tensor> output = predictor->GetOutput(0);
  for (int64_t i = 0; i < count(output->shape()); ++i)
    std::cout << output->data<float>()[i] << '\n';
}
