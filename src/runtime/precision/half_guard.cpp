#include "runtime/precision/half_guard.h"

#include <bit>
#include <cstring>
#include <set>

#include "base/components.h"
#include "base/error.h"
#include "base/hash.h"
#include "ir/nested.h"
#include "ir/text.h"
#include "reference/compare.h"
#include "runtime/precision/fp32_search.h"
#include "runtime/precision/input_sample.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

// As shares of an output's largest value. Outputs are to stay within 1e-2 on inputs that were not
// checked too, so these leave room. A network that takes fp16 well is off by up to 2.5e-3.
constexpr double kErrorThatFails = 4e-3;
constexpr double kErrorAfterRepair = 2e-3;

/// Errors on photos have a long tail: of 200, ShuffleNetV2's worst is 18 times its median.
constexpr size_t kChecksOfASmoothKind = 32;
constexpr size_t kChecksOfAnotherKind = 8;
/// Later, a new input is checked if their count is a power of two, from this one on.
constexpr uint64_t kFirstSpotCheck = 64;
/// Each trial compiles a few programs. This many find one layer among 256, or else work in eighths.
constexpr size_t kMaxTrials = 17;
/// The CPU's fp32 needs no programs compiled, which take a second or so. Past this it is slower.
constexpr int64_t kMaxMacsOnTheCpu = 20'000'000'000;

size_t checks_of(uint64_t kind) {
  return InputSample::is_smooth(kind) ? kChecksOfASmoothKind : kChecksOfAnotherKind;
}

/// A value that fp16 moves past a tie lands a whole level away, and sets off more in later layers.
bool rounds_activations(const Graph& whole) {
  bool rounds = false;
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const auto* packed = node.as<op::PackedMatMul>();
      rounds = rounds || node.is<op::Quantize>() ||
               (packed != nullptr && packed->rounding == op::PackedMatMul::Rounding::kTensor);
    }
  });
  return rounds;
}

uint64_t hash_of_model(const Graph& whole) {
  uint64_t hash = hash_bytes(as_bytes(to_string(whole)));
  std::set<const void*> seen;
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Value& value : graph.values) {
      const auto* data = static_cast<const std::byte*>(value.constant.data());
      if (value.constant && seen.insert(data).second) {
        hash = hash_bytes({data, value.constant.bytes()}, hash);
      }
    }
  });
  return hash;
}

std::vector<std::string> layers_in_order(const StagedGraph& staged) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Stage& stage : staged.stages) {
    for_each_graph(stage.graph, [&](const Graph& graph) {
      for (const Node& node : graph.nodes) {
        if (seen.insert(node.name).second) names.push_back(node.name);
      }
    });
  }
  return names;
}

double worst_error(std::span<const Tensor> found, std::span<const Tensor> expected) {
  double worst = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    worst = std::max(worst, relative_error(found[i], expected[i]));
  }
  return worst;
}

}  // namespace

HalfGuard::HalfGuard(const Model::State& model, const BackendContext& context, Engine& engine)
    : model_(model),
      context_(context),
      engine_(engine),
      fp32_layers_(*engine.chosen().fp32_layers()),
      layers_(layers_in_order(engine.form().staged)),
      cache_(context.options, "precision", version() + engine.chosen().identity()),
      kinds_(model.network.inputs.size()) {
  if (rounds_activations(model.network.graph)) {
    for (const std::string& layer : layers_) fp32_layers_.emplace(layer, Fp32Reason::kAccuracy);
  } else if (cache_.enabled()) {
    key_ =
        hash_bytes(as_bytes(join(context.fp32_layers, "\n")), hash_of_model(model.network.graph));
    recall();
  }
  remembered_layers_ = fp32_layers_.size();
}

void HalfGuard::before_run(std::span<const Tensor> inputs) {
  bool on_host = true;
  uint64_t identity = 1;
  for (const Tensor& input : inputs) {
    on_host = on_host && input.opencl_buffer() == nullptr;
    if (!on_host) break;
    identity =
        hash_bytes(std::as_bytes(std::span(input.shape().begin(), input.shape().end())), identity);
    identity = hash_bytes(InputSample(input).bytes(), identity);
  }
  if (on_host && identity == last_identity_) return;
  if (is_due(inputs, identity, on_host)) {
    check(inputs, on_host);
    for (size_t i = 0; on_host && i < inputs.size(); ++i) {
      std::vector<uint64_t>& passed = passed_[kinds_[i]];
      if (passed.size() < checks_of(kinds_[i])) passed.push_back(identity);
    }
    if (on_host) remember();
  }
  // Only now, so that a check that was cancelled is made again.
  ++new_inputs_;
  last_identity_ = identity;
}

void HalfGuard::after_run() {
  if (fp32_layers_.size() != remembered_layers_) remember();
}

bool HalfGuard::is_due(std::span<const Tensor> inputs, uint64_t identity, bool on_host) {
  if (fp32_layers_.size() >= layers_.size()) {
    const auto is_wide = [&](const std::string& layer) { return fp32_layers_.contains(layer); };
    if (std::all_of(layers_.begin(), layers_.end(), is_wide)) return false;
  }
  const uint64_t count = new_inputs_ + 1;
  // What lies on the device cannot be glanced at without waiting for the device.
  if (!on_host) return std::has_single_bit(count);

  bool due = std::has_single_bit(count) && count >= kFirstSpotCheck;
  for (size_t i = 0; i < inputs.size(); ++i) {
    kinds_[i] = uint64_t{i} << 32 | InputSample(inputs[i]).kind();
    const auto found = passed_.find(kinds_[i]);
    if (found == passed_.end()) {
      due = true;
      continue;
    }
    const std::vector<uint64_t>& passed = found->second;
    if (std::find(passed.begin(), passed.end(), identity) != passed.end()) return false;
    due = due || passed.size() < checks_of(kinds_[i]);
  }
  return due;
}

void HalfGuard::check(std::span<const Tensor> inputs, bool on_host) {
  Outputs found(model_.network.outputs.size());
  engine_.run(inputs, found);
  const bool on_cpu = on_host && engine_.accelerated_macs() <= kMaxMacsOnTheCpu;
  Outputs expected;
  {
    WeightCache weights;
    expected = trial(inputs, on_cpu ? "cpu" : engine_.chosen().device(), "fp32", {}, weights);
  }
  // The engine may sum in another order than the trial that passed, so it is asked again.
  while (worst_error(found, expected) > kErrorThatFails && repair(inputs, found, expected)) {
    engine_.run(inputs, found);
  }
}

bool HalfGuard::repair(std::span<const Tensor> inputs, const Outputs& found,
                       const Outputs& expected) {
  std::vector<std::string> settled;
  std::vector<std::string> candidates;
  for (const auto& [layer, reason] : fp32_layers_) settled.push_back(layer);
  for (const std::string& layer : layers_) {
    if (!fp32_layers_.contains(layer)) candidates.push_back(layer);
  }
  if (candidates.empty()) return false;
  WeightCache weights;
  const auto run_with = [&](const std::vector<bool>& in_fp32) {
    std::vector<std::string> layers = settled;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (in_fp32[i]) layers.push_back(candidates[i]);
    }
    return trial(inputs, engine_.chosen().device(), "", std::move(layers), weights);
  };

  // Where a tie or a rounding decides an output, two devices differ even in fp32. No layer is to
  // blame for that, so the device's own fp32 is then what counts.
  Outputs best = run_with(std::vector(candidates.size(), true));
  if (worst_error(best, expected) <= kErrorAfterRepair) {
    best = expected;
  } else if (worst_error(found, best) <= kErrorThatFails) {
    return false;
  }
  const auto passes = [&](const Fp32Trial& trial) {
    return trial.count < candidates.size() &&
           worst_error(run_with(trial.in_fp32), best) <= kErrorAfterRepair;
  };
  const std::vector<bool> wide = find_fp32_layers(candidates.size(), passes, kMaxTrials);

  engine_.trim();
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (wide[i]) fp32_layers_.emplace(candidates[i], Fp32Reason::kAccuracy);
  }
  passed_.clear();  // a model that failed once must prove itself anew
  return std::find(wide.begin(), wide.end(), true) != wide.end();
}

HalfGuard::Outputs HalfGuard::trial(std::span<const Tensor> inputs, const std::string& device,
                                    const char* precision, std::vector<std::string> fp32_layers,
                                    WeightCache& weights) const {
  Options options = context_.options;
  options.precision = precision;
  options.tune_seconds = 0;
  Engine engine(model_, device,
                {options, weights, context_.cancelled, -1, context_.fixed_shapes,
                 std::move(fp32_layers), context_.runs});
  Outputs outputs(model_.network.outputs.size());
  engine.run(inputs, outputs);
  return outputs;
}

// An entry is a byte for each layer, 0 or its reason plus 1, and then pairs of a kind and an
// identity.

void HalfGuard::recall() {
  const std::string entry = cache_.read(key_).value_or("");
  if (entry.size() < layers_.size()) return;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (entry[i] != 0) fp32_layers_.emplace(layers_[i], static_cast<Fp32Reason>(entry[i] - 1));
  }
  std::array<uint64_t, 2> pass{};
  for (size_t at = layers_.size(); at + sizeof(pass) <= entry.size(); at += sizeof(pass)) {
    std::memcpy(pass.data(), &entry[at], sizeof(pass));
    passed_[pass[0]].push_back(pass[1]);
  }
}

void HalfGuard::remember() {
  std::string entry;
  for (const std::string& layer : layers_) {
    const auto found = fp32_layers_.find(layer);
    entry +=
        static_cast<char>(found == fp32_layers_.end() ? 0 : static_cast<int>(found->second) + 1);
  }
  for (const auto& [kind, identities] : passed_) {
    for (const uint64_t identity : identities) {
      const std::array pass{kind, identity};
      entry += as_text(std::as_bytes(std::span(pass)));
    }
  }
  cache_.write(key_, entry);
  cache_.prune();
  remembered_layers_ = fp32_layers_.size();
}

GuardedEngine::GuardedEngine(const Model::State& model, const std::string& device,
                             const BackendContext& context)
    : Engine(model, device, context),
      model_(model),
      context_(context),
      needs_guard_(chosen().fp32_layers() != nullptr && chosen().precision() == "fp16" &&
                   context.options.precision != "fp16") {}

void GuardedEngine::run_guarded(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                const Trace& trace) {
  if constexpr (!has_component("opencl")) return run(inputs, outputs, trace);
  if (needs_guard_ && !guard_) guard_.emplace(model_, context_, *this);
  if (guard_) guard_->before_run(inputs);
  run(inputs, outputs, trace);
  if (guard_) guard_->after_run();
}

}  // namespace skiff
