// Adds the conformance suite's graphs to a corpus, as ONNX and as packed files: family_seeds
// FOLDER. They have many layers, and so reach the passes and the integer kernels.
#include "base/error.h"
#include "base/file.h"
#include "input.h"
#include "runtime/model_state.h"
#include "skiff/pack.h"
#include "tools/conformance/suite.h"
#include "tools/onnx_writer/write.h"

namespace skiff::fuzz {
namespace {

constexpr uint64_t kSeedsOfEach = 4;

void keep(const std::string& path, std::string_view content) {
  if (content.size() <= kLargestInput) write_file(path, as_bytes(content));
}

void write_seeds(const std::string& corpus, const conformance::Family& family, uint64_t seed) {
  conformance::CaseBuilder case_builder(family.name, seed, conformance::Size::kSmall, false);
  const Network network{.graph = case_builder.finish(family.make(case_builder)).graph};
  const std::string name = skiff::format("{}{}", family.name, seed);
  keep(corpus + "/skiff/" + name, unsealed(as_text(pack(make_model(network)))));
  const Model before_the_passes = make_model(network, Progress::kLowered);
  keep(corpus + "/onnx/" + name, tools::write_onnx(before_the_passes.state().network));
}

}  // namespace
}  // namespace skiff::fuzz

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto& family : skiff::conformance::families()) {
    if (family.kind == skiff::conformance::Family::kFixedLarge) continue;
    for (uint64_t seed = 0; seed < skiff::fuzz::kSeedsOfEach; ++seed) {
      try {
        skiff::fuzz::write_seeds(argv[1], family, seed);
      } catch (const skiff::Unsupported&) {  // NOLINT(bugprone-empty-catch): ONNX cannot say it
      }
    }
  }
}
