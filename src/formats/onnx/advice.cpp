#include "formats/onnx/advice.h"

namespace skiff::onnx {
namespace {

struct Advice {
  std::string_view prefix;
  std::string_view text;
};

constexpr std::string_view kForOneProvider =
    "ONNX Runtime wrote that for one GPU or accelerator: load the file from before it was "
    "optimised";
constexpr std::string_view kSearches =
    "that is a whole search: export the decoder by itself, and run that with a Decoder";
constexpr std::string_view kPaged =
    "that serves a GPU's batching engine: build the model for the CPU, without use_paged_attention";

constexpr Advice kAdvice[] = {
    {"com.microsoft.nchwc.",
     "its weights lie in blocks whose size the file does not hold: load the original, or save it "
     "again with the optimisation level ORT_ENABLE_EXTENDED"},
    {"com.microsoft.BeamSearch", kSearches},
    {"com.microsoft.EPContext", kForOneProvider},
    {"com.microsoft.GreedySearch", kSearches},
    {"com.microsoft.MatMulNBits", kForOneProvider},  // its fusions
    {"com.microsoft.PagedAttention", kPaged},
    {"com.microsoft.QOrdered", kForOneProvider},
    {"com.microsoft.Sampling", kSearches},
    {"com.microsoft.Varlen", kPaged},
    {"com.microsoft.WhisperBeamSearch", kSearches},
    {"com.ms.internal.", kForOneProvider},
};

}  // namespace

std::string_view advice_on(std::string_view name) {
  for (const Advice& advice : kAdvice) {
    if (name.starts_with(advice.prefix)) return advice.text;
  }
  return {};
}

}  // namespace skiff::onnx
