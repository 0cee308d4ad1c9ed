// libFuzzer targets for every kind of file that Skiff reads: fuzz --target=NAME CORPUS.
// Whatever loads is also planned and run. A skiff::Error is a right answer; all else is a finding.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "backend/disk_cache.h"
#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "cli/npy.h"
#include "input.h"
#include "mutate.h"
#include "runtime/precision/precision_plan.h"
#include "skiff/skiff.h"

namespace skiff::fuzz {
namespace {

/// A valid model may ask for any amount of work, and these keep it to a moment.
constexpr Limits kSmall{
    .nodes = 5000, .tensor_bytes = 1 << 20, .folded_bytes = 1 << 22, .loop_trips = 50};

/// Suppression takes time for every pair of boxes.
constexpr int64_t kMostInputElements = 1 << 14;

/// Small values of both signs, so that an index is sometimes in range and sometimes not.
Tensor input_for(const TensorInfo& info) {
  Shape shape = info.shape.value_or(Shape{2, 3});
  std::replace(shape.begin(), shape.end(), kFree, int64_t{3});
  require(shape.elements() <= kMostInputElements, "too large to try");
  Tensor tensor = Tensor::zeros(info.dtype, shape);
  const auto fill = [&]<class T>(T step) {
    int64_t index = 0;
    for (T& value : tensor.values<T>()) value = static_cast<T>((index++ + 3) % 5 - 2) * step;
  };
  if (info.dtype == DType::kFloat32) fill(0.75F);
  if (info.dtype == DType::kInt32) fill(int32_t{1});
  if (info.dtype == DType::kInt64) fill(int64_t{1});
  return tensor;
}

void run_model(Bytes graph, Bytes parameters = {}) {
  const Model model = Model::load(graph, parameters, kSmall);
  NamedTensors inputs;
  for (const TensorInfo& info : model.inputs()) inputs.push_back({info.name, input_for(info)});
  Predictor(model, {.threads = 1, .cache_dir = "off"}).run(inputs);
  // For a quantised model this is another graph, and other kernels.
  if (graph.size() % 2 == 0) Predictor(model, {.precision = "int8", .threads = 1}).run(inputs);
}

void fuzz_model(Bytes input) { run_model(input); }

void fuzz_paddle(Bytes input) {
  const auto [program, weights] = halves(as_text(input));
  run_model(as_bytes(program), as_bytes(weights));
}

/// A whole file has no separator, and tries the header.
void fuzz_native(Bytes input) {
  const auto [index, data] = halves(as_text(input));
  run_model(index.size() == input.size() ? input : as_bytes(sealed(index, data)));
}

/// The path of a file in memory that holds `content` until the next call.
std::string as_file(Bytes content) {
  static const int descriptor = memfd_create("fuzz", 0);
  if (ftruncate(descriptor, 0) != 0 ||
      pwrite(descriptor, content.data(), content.size(), 0) != std::ssize(content)) {
    std::abort();
  }
  return format("/proc/self/fd/{}", descriptor);
}

void fuzz_npy(Bytes input) {
  const Tensor tensor = cli::read_npy(as_file(input));
  if (tensor.clone().bytes() > input.size()) std::abort();
}

void fuzz_precision_plan(Bytes input) { read_precision_plan(as_file(input)); }

/// The input replaces an entry. The cache must then give nothing, or what it was given.
void fuzz_cache(Bytes input) {
  constexpr std::string_view kContent = "a program";
  static const std::string folder = std::getenv("SKIFF_CACHE_DIR");
  static const DiskCache cache({}, "opencl", "device");
  static const std::string entry = [&] {
    cache.write(1, kContent);
    return folder + "/opencl/" + list_folder(folder + "/opencl").at(0);
  }();
  unlink(entry.c_str());
  if (symlink(as_file(input).c_str(), entry.c_str()) != 0) std::abort();
  if (cache.read(1).value_or(std::string(kContent)) != kContent) std::abort();
  cache.prune();
}

struct Target {
  std::string_view name;
  void (*run)(Bytes input);
  Mutator mutate;
  bool changes_weights = false;  ///< and not the graph
};

constexpr Target kTargets[] = {
    {"onnx", fuzz_model, mutate_protobuf},
    {"paddle_protobuf", fuzz_paddle, mutate_protobuf},
    {"paddle_parameters", fuzz_paddle, mutate_binary, true},
    {"paddle_json", fuzz_paddle, mutate_text},
    {"nb", fuzz_model, mutate_binary},
    {"tflite", fuzz_model, mutate_binary},
    {"skiff", fuzz_native, mutate_protobuf},
    {"npy", fuzz_npy, mutate_text},
    {"precision_plan", fuzz_precision_plan, mutate_bytes},
    {"cache", fuzz_cache, mutate_binary},
};

std::string mutated(const Target& target, std::string_view input, Random random) {
  const Mutator mutate = random() % 4 == 0 ? mutate_bytes : target.mutate;
  const auto [first, second] = halves(input);
  std::string graph(first);
  std::string weights(second);
  mutate(target.changes_weights ? weights : graph, random);
  if (first.size() < input.size()) graph += kSeparator;
  return graph + weights;
}

const Target* chosen = nullptr;

}  // namespace
}  // namespace skiff::fuzz

using skiff::fuzz::chosen;

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const char* argument : std::span(*arguments, *count)) {
    for (const auto& target : skiff::fuzz::kTargets) {
      if (argument == "--target=" + std::string(target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr && std::getenv("SKIFF_CACHE_DIR") != nullptr) return 0;
  std::fputs("give --target=NAME, and an empty folder as SKIFF_CACHE_DIR\n", stderr);
  std::exit(2);
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  return mutated(*chosen, {data, size}, skiff::fuzz::Random(seed)).copy(data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const skiff::LimitScope scope(skiff::fuzz::kSmall);
    chosen->run(std::as_bytes(std::span(data, size)));
  } catch (const skiff::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
