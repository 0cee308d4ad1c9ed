// The public Decoder: cuts the tokens into steps, and fills each step's inputs.
#include "skiff/decoder.h"

#include <atomic>
#include <cstring>
#include <numeric>

#include "base/convert.h"
#include "base/error.h"
#include "base/math.h"
#include "decoder/device_step.h"
#include "decoder/export_folder.h"
#include "decoder/kv_cache.h"
#include "decoder/step_graph.h"
#include "reference/rearrange.h"
#include "runtime/backends.h"
#include "runtime/model_state.h"
#include "runtime/option_table.h"
#include "runtime/out_of_memory.h"

namespace skiff {
namespace decoding {

/// A longer prompt goes in steps of so many tokens, which bounds the memory of a step. They are
/// enough to make the products wait for arithmetic, and not for their weights.
constexpr int64_t kStepTokens = 128;
/// A longer step is padded to a multiple of this, so that few plans serve all prompts.
constexpr int64_t kTokenMultiple = 8;

LoweringOptions lowering_for(const Options& options) {
  WeightCache weights;
  const Cancellation cancelled;
  const std::string device = options.device == "auto" ? "cpu" : options.device;
  return open_devices(device, {options, weights, cancelled})[0].backend->lowering_options();
}

/// A step, with the entries of the cache that its inputs and outputs are.
struct BoundStep : StepGraph {
  BoundStep(StepGraph graph, const Options& options, KvCache& cache)
      : StepGraph(std::move(graph)), predictor(model, options) {
    for (const TensorInfo& input : model.inputs()) {
      const Role role = roles[pasts.size()];
      const bool is_cache = role == Role::kCache || role == Role::kCrossCache;
      pasts.push_back(is_cache ? &cache.entry(input.name) : nullptr);
    }
    for (const TensorInfo& output : model.outputs()) {
      presents.push_back(presents.empty() ? nullptr : &cache.entry(output.name));
    }
  }

  Predictor predictor;
  std::vector<Tensor*> pasts;
  std::vector<Tensor*> presents;
};

}  // namespace decoding

using decoding::Role;

struct Decoder::State {
  State(DecoderModels given, const Options& options)
      : models(decoding::completed(std::move(given))) {
    check_options(options);
    const LoweringOptions lowering = decoding::lowering_for(options);
    // A GPU reads packed codes, but rounds no input to meet them.
    const LoweringOptions::Quantized form =
        lowering.keeps_caches ? LoweringOptions::Quantized::kFloats : lowering.quantized;
    const bool has_first = models.with_past || decoding::is_merged(models.decoder);
    if (has_first) first.emplace(decoding::first_step(models.decoder, form), options, cache);
    later.emplace(decoding::later_step(models.with_past.value_or(models.decoder), form, has_first),
                  options, cache);
    if (lowering.keeps_caches) {
      on_device.reset(new decoding::DeviceStep(*later, options, models.max_length));
    }
    if (models.encoder) encoder.emplace(*models.encoder, options);
  }

  void encode(const NamedTensors& inputs) {
    require(encoder.has_value(), "the model has no encoder");
    const NamedTensors outputs = encoder->run(inputs);
    Tensor mask;
    for (const auto& [name, tensor] : inputs) {
      const Role role = decoding::role_of(name);
      if (role == Role::kMask || role == Role::kEncoderMask) mask = tensor.clone();
    }
    const auto states = std::find_if(outputs.begin(), outputs.end(), [](const NamedTensor& output) {
      return output.tensor.shape().rank() == 3 && output.name != "logits";
    });
    const Tensor& any = states != outputs.end() ? states->tensor : outputs.back().tensor;
    require(any.shape().rank() >= 3 && any.shape()[0] == 1,
            "a Decoder takes a batch of one, but the encoder gave {}", any.shape());

    encoded = convert(any, DType::kFloat32);
    encoder_mask = mask;
    for (const auto& [name, tensor] : outputs) {
      if (decoding::role_of(name) == Role::kCrossCache) {
        cache.entry(name) = convert(tensor, DType::kFloat32);
      }
    }
    tokens.clear();
  }

  Tensor feed(std::span<const int64_t> fed, bool all_rows) {
    cancelled = false;
    if (on_device) on_device->clear_cancellation();
    check(fed);
    const size_t before = tokens.size();
    try {
      // `fed` may be a part of `tokens`.
      return feed_in_steps(std::vector<int64_t>(fed.begin(), fed.end()), all_rows);
    } catch (...) {
      tokens.resize(before);
      throw;
    }
  }

  void check(std::span<const int64_t> fed) const {
    require(!fed.empty(), "there are no tokens to feed");
    require(!encoder || encoded, "the model has an encoder: call encode before feed");
    for (const int64_t token : fed) {
      require(token >= 0 && token <= INT32_MAX, "a token cannot be {}", token);
    }
    require(models.max_length == 0 || std::ssize(fed) <= models.max_length - std::ssize(tokens),
            "the context has {} tokens, and {} more would pass the model's limit of {}",
            tokens.size(), fed.size(), models.max_length);
  }

  Tensor feed_in_steps(std::span<const int64_t> fed, bool all_rows) {
    Tensor logits;
    for (int64_t done = 0; done < std::ssize(fed);) {
      require(!cancelled, "the run was cancelled");
      decoding::BoundStep& step = first && tokens.empty() ? *first : *later;
      const bool several = step.takes_several_tokens && (step.gives_all_rows || !all_rows);
      const int64_t most = !several ? 1 : &step == &*later ? decoding::kStepTokens : INT64_MAX;
      const std::span part = fed.subspan(done, std::min(most, std::ssize(fed) - done));
      const int64_t rows = all_rows ? std::ssize(part) : 1;

      const Tensor found = convert(run_padded(step, part, rows), DType::kFloat32);
      const int64_t vocabulary = found.shape().rank() > 0 ? found.shape().back() : 0;
      require(vocabulary > 0 && found.elements() >= rows * vocabulary,
              "expected logits for {} tokens, found shape {}", rows, found.shape());
      tokens.insert(tokens.end(), part.begin(), part.end());
      if (!logits) {
        logits = Tensor(DType::kFloat32,
                        all_rows ? Shape{std::ssize(fed), vocabulary} : Shape{vocabulary});
      }
      reference::copy_elements(found, found.elements() - rows * vocabulary, logits,
                               all_rows ? done * vocabulary : 0, rows * vocabulary);
      done += std::ssize(part);
    }
    return logits;
  }

  /// No token sees those after it, so the padding changes nothing, and is then forgotten.
  Tensor run_padded(decoding::BoundStep& step, std::span<const int64_t> part, int64_t rows) {
    const int64_t count = std::ssize(part);
    const int64_t padded = round_up(count, decoding::kTokenMultiple);
    const bool has_room =
        models.max_length == 0 || std::ssize(tokens) + padded <= models.max_length;
    if (count > decoding::kTokenMultiple && padded > count && has_room && &step == &*later &&
        step.gives_all_rows) {
      try {
        return run(step, part, padded, rows);
      } catch (const Error&) {
        // The padding may have passed the end of a table of positions, of which nothing told.
        if (cancelled || InterruptScope::is_interrupted()) throw;
      }
    }
    return run(step, part, count, rows);
  }

  /// Returns logits whose last `rows` rows are those after the last tokens of `part`.
  Tensor run(decoding::BoundStep& step, std::span<const int64_t> part, int64_t padded,
             int64_t rows) {
    const int64_t encoded_length = encoded ? encoded.shape()[encoded.shape().rank() - 2] : 0;
    const decoding::StepSizes sizes{1, padded, std::ssize(tokens), encoded_length};
    const LimitScope scope(step.model.state().limits);
    std::vector<Tensor> inputs = inputs_of(step, part, sizes, rows);
    if (on_device && &step == &*later) {
      if (Tensor logits = on_device->run(inputs, sizes)) return logits;
    }
    return run_with_host_cache(step, inputs, sizes);
  }

  /// The caches are as the host has them, and may be false.
  std::vector<Tensor> inputs_of(const decoding::BoundStep& step, std::span<const int64_t> part,
                                const decoding::StepSizes& sizes, int64_t rows) const {
    const Graph& graph = step.model.state().network.graph;
    std::vector<Tensor> inputs;
    inputs.reserve(step.roles.size());
    for (size_t i = 0; i < step.roles.size(); ++i) {
      const Type& type = graph.type(graph.inputs[i]);
      switch (step.roles[i]) {
        case Role::kTokens: {
          std::vector<int64_t> ids(part.begin(), part.end());
          ids.resize(sizes.tokens, part.back());
          inputs.push_back(
              from_integers(type.dtype, decoding::input_shape(Role::kTokens, type, sizes), ids));
          break;
        }
        case Role::kLogitRows: {
          std::vector<int64_t> wanted(rows);
          std::iota(wanted.begin(), wanted.end(), std::ssize(part) - rows);
          inputs.push_back(Tensor::copy_of({rows}, wanted));
          break;
        }
        case Role::kCache:
        case Role::kCrossCache: inputs.push_back(*step.pasts[i]); break;
        case Role::kEncoded: inputs.push_back(encoded); break;
        default:
          inputs.push_back(step.roles[i] == Role::kEncoderMask && encoder_mask
                               ? convert(encoder_mask, type.dtype)
                               : decoding::input_from_sizes(step.roles[i], type, sizes));
      }
    }
    return inputs;
  }

  static Tensor run_with_host_cache(decoding::BoundStep& step, std::vector<Tensor>& inputs,
                                    const decoding::StepSizes& sizes) {
    const Graph& graph = step.model.state().network.graph;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.roles[i] != Role::kCache) continue;
      const Type& type = graph.type(graph.inputs[i]);
      if (step.in_place) {
        decoding::KvCache::reserve(*step.pasts[i], type, sizes.past, sizes.past + sizes.tokens);
      } else {
        decoding::KvCache::resize(*step.pasts[i], type, sizes.past, sizes.past);
      }
      inputs[i] = *step.pasts[i];
    }
    std::vector<Tensor> outputs(step.presents.size());
    for (size_t i = 1; step.in_place && i < outputs.size(); ++i) outputs[i] = *step.presents[i];
    step.predictor.run_into(inputs, outputs);
    for (size_t i = 1; i < outputs.size(); ++i) *step.presents[i] = std::move(outputs[i]);
    return outputs[0];
  }

  std::vector<Predictor*> predictors() {
    std::vector<Predictor*> all{&later->predictor};
    if (first) all.push_back(&first->predictor);
    if (encoder) all.push_back(&*encoder);
    return all;
  }

  DecoderModels models;
  decoding::KvCache cache;
  std::optional<decoding::BoundStep> first;
  std::optional<decoding::BoundStep> later;  ///< always there
  /// Runs `later` in place of its predictor, on a device that can keep the cache.
  std::unique_ptr<decoding::DeviceStep, decoding::DeviceStep::Deleter> on_device;
  std::optional<Predictor> encoder;
  Tensor encoded;
  Tensor encoder_mask;  ///< false where all of `encoded` counts
  std::vector<int64_t> tokens;
  std::atomic<bool> cancelled = false;
};

Decoder::Decoder(const DecoderModels& models, const Options& options)
    : state_(guarded([&] { return std::make_unique<State>(models, options); })) {}

Decoder::Decoder(const std::string& path, const Options& options)
    : Decoder(DecoderModels::load(path), options) {}

Decoder::Decoder(Decoder&& other) noexcept = default;
Decoder& Decoder::operator=(Decoder&& other) noexcept = default;
Decoder::~Decoder() = default;

bool Decoder::has_encoder() const { return state_->encoder.has_value(); }

void Decoder::encode(const NamedTensors& inputs) {
  guarded([&] { state_->encode(inputs); });
}

Tensor Decoder::feed(std::span<const int64_t> tokens) {
  return guarded([&] { return state_->feed(tokens, false); });
}

Tensor Decoder::feed_all(std::span<const int64_t> tokens) {
  return guarded([&] { return state_->feed(tokens, true); });
}

void Decoder::rewind(int64_t length) {
  require(length >= 0 && length <= std::ssize(state_->tokens),
          "cannot rewind to {} tokens: the context has {}", length, state_->tokens.size());
  state_->tokens.resize(static_cast<size_t>(length));
}

std::span<const int64_t> Decoder::tokens() const { return state_->tokens; }

std::optional<int64_t> Decoder::max_length() const {
  const int64_t limit = state_->models.max_length;
  return limit > 0 ? std::optional(limit) : std::nullopt;
}

std::string Decoder::device() const { return state_->later->predictor.device(); }

std::vector<std::string> Decoder::warnings() const {
  std::vector<std::string> all;
  const auto add = [&](const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (std::find(all.begin(), all.end(), warning) == all.end()) all.push_back(warning);
    }
  };
  for (const Predictor* predictor : state_->predictors()) add(predictor->warnings());
  if (state_->on_device) add(state_->on_device->warnings());
  return all;
}

MemoryUse Decoder::memory() const {
  MemoryUse use{0, state_->cache.bytes()};
  if (state_->on_device) use.activations += state_->on_device->activation_bytes();
  // The steps of a merged file share their weights.
  std::map<const WeightCache*, int64_t> weights;
  for (const Predictor* predictor : state_->predictors()) {
    const MemoryUse own = predictor->memory();
    int64_t& shared = weights[&predictor->model().state().packed_weights];
    shared = std::max(shared, own.weights);
    use.activations += own.activations;
  }
  for (const auto& [owner, bytes] : weights) use.weights += bytes;
  return use;
}

void Decoder::cancel() {
  state_->cancelled = true;
  if (state_->on_device) state_->on_device->cancel();
  for (Predictor* predictor : state_->predictors()) predictor->cancel();
}

}  // namespace skiff
