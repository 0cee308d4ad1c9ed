// Runs a model on zeros, with 1 for each free size, and prints the shapes of its outputs.
#include <skiff/skiff.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: app MODEL\n";
    return 2;
  }
  try {
    skiff::Predictor predictor(argv[1], {.device = "cpu"});
    skiff::NamedTensors inputs;
    for (const skiff::TensorInfo& input : predictor.inputs()) {
      skiff::Shape shape = input.shape.value_or(skiff::Shape{});
      std::replace(shape.begin(), shape.end(), skiff::kFree, int64_t{1});
      inputs.push_back({input.name, skiff::Tensor::zeros(input.dtype, shape)});
    }
    for (const auto& [name, tensor] : predictor.run(inputs)) {
      std::cout << name << ' ' << to_string(tensor.shape()) << '\n';
    }
  } catch (const skiff::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
