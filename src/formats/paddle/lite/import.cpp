#include "formats/paddle/lite/import.h"

#include <algorithm>

#include "formats/paddle/import.h"
#include "formats/paddle/lite/containers.h"

namespace skiff::paddle {
namespace {

constexpr size_t kOptimizerVersionBytes = 16;
constexpr int kNewestContainer = 2;

}  // namespace

bool is_lite_model(Bytes bytes) {
  const std::string_view head = as_text(bytes);
  if (head.size() < 4 || head[1] != '\0' || static_cast<unsigned char>(head[0]) > 9) return false;
  // A tag or a commit's hash, ended by a NUL unless it fills the field.
  std::string_view version = head.substr(2, kOptimizerVersionBytes);
  version = version.substr(0, version.find('\0'));
  const bool is_text =
      std::all_of(version.begin(), version.end(), [](char c) { return c >= ' ' && c <= '~'; });
  return is_text && (!version.empty() || head[0] == kNewestContainer);
}

Network import_lite(Bytes bytes) {
  Cursor file(bytes);
  const int container = file.read<uint16_t>();
  if (container > kNewestContainer) {
    unsupported("it is a Paddle-Lite file of container version {}, and the newest known is {}",
                container, kNewestContainer);
  }
  const std::string_view optimizer = as_text(file.take(kOptimizerVersionBytes));
  const Bytes graph = file.take(file.read<uint64_t>());
  ProgramDesc program = container == 0 ? lite::read_sequential(graph, file.rest())
                                       : lite::read_flat(container, graph, file.rest());
  program.format = "paddle-lite";
  program.from_lite = true;
  // Its kernels round, divide and resize as those of Paddle 2.4 did, whatever it was given.
  program.version = release(2, 4);
  const bool opencl = lite::is_made_for_opencl(program);
  lite::unfuse(program, optimizer);
  lite::infer_input_types(program);
  Network network = lower(program);
  network.metadata["paddle_lite.target"] = opencl ? "opencl" : "cpu";
  return network;
}

}  // namespace skiff::paddle
