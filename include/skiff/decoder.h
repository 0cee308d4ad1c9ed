// Runs a language or speech model token by token, and owns its key-value cache.
//
//   skiff::Decoder decoder("smollm2");  // a folder from Optimum or ONNX Runtime GenAI
//   skiff::Tensor logits = decoder.feed(prompt);
//   while (...) logits = decoder.feed(std::array{pick(logits)});
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "skiff/predictor.h"

namespace skiff {

/// The files of one export. Parts that it needs and that are not given are looked for beside
/// `decoder`'s file, under the names that the exporters use.
struct DecoderModels {
  Model decoder;
  /// Where the first step and the later ones are two files, `decoder` is the first.
  std::optional<Model> with_past;
  std::optional<Model> encoder;
  /// The most tokens in the context. 0 takes what config.json or genai_config.json says.
  int64_t max_length = 0;

  /// Opens a decoder's file, or finds it in an export's folder.
  SKIFF_API static DecoderModels load(const std::string& path, const Limits& limits = {});
};

/// One sequence. As with a Predictor, one thread at a time may use it. A call that throws leaves
/// the context as it was.
class SKIFF_API Decoder {
 public:
  explicit Decoder(const DecoderModels& models, const Options& options = {});
  explicit Decoder(const std::string& path, const Options& options = {});
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder&& other) noexcept;
  ~Decoder();

  /// Whether encode() must come before feed().
  bool has_encoder() const;
  /// Runs the encoder on a batch of one, and empties the context.
  void encode(const NamedTensors& inputs);

  /// Appends tokens to the context. Returns the logits of the next one: float32 [vocabulary].
  Tensor feed(std::span<const int64_t> tokens);
  /// The same with the logits after each: [tokens, vocabulary].
  Tensor feed_all(std::span<const int64_t> tokens);
  /// Keeps only the first `length` tokens, which need not be computed again.
  void rewind(int64_t length);

  /// The context, until the next call that changes it.
  std::span<const int64_t> tokens() const;
  /// Absent where nothing tells.
  std::optional<int64_t> max_length() const;

  /// As Predictor's. The cache counts among the activations.
  std::string device() const;
  std::vector<std::string> warnings() const;
  MemoryUse memory() const;
  /// The one call that another thread may make during encode or feed, which then stops soon and
  /// throws Error.
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skiff
