// Decoders from C.
#include "c_api/handles.h"
#include "skiff/c_decoder.h"

struct skiff_decoder {
  skiff::Decoder decoder;
  std::atomic<bool> cancelled = false;
};

namespace skiff::c_api {
namespace {

skiff_decoder* open_decoder(DecoderModels models, int64_t max_length, const Options* options) {
  models.max_length = max_length;
  return new skiff_decoder{Decoder(models, options != nullptr ? *options : Options())};
}

template <class Call>
skiff_status attempt_until_cancelled(skiff_decoder* handle, const Call& call) {
  const skiff_status status = attempt([&] {
    given(handle, "decoder")->cancelled = false;
    call(handle->decoder);
  });
  return status == SKIFF_ERROR && handle->cancelled ? SKIFF_CANCELLED : status;
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_decoder_load(const char* path, int64_t max_length, const skiff_options* options,
                                skiff_decoder** decoder) {
  return create(decoder, [&] {
    return open_decoder(DecoderModels::load(given(path, "path")), max_length, options);
  });
}

skiff_status skiff_decoder_create(const skiff_model* model, const skiff_model* with_past,
                                  const skiff_model* encoder, int64_t max_length,
                                  const skiff_options* options, skiff_decoder** decoder) {
  return create(decoder, [&] {
    DecoderModels models{*given(model, "model")};
    if (with_past != nullptr) models.with_past = *with_past;
    if (encoder != nullptr) models.encoder = *encoder;
    return open_decoder(models, max_length, options);
  });
}

int skiff_decoder_has_encoder(const skiff_decoder* decoder) {
  return decoder != nullptr && decoder->decoder.has_encoder() ? 1 : 0;
}

skiff_status skiff_decoder_encode(skiff_decoder* decoder, const char* const* names,
                                  skiff_tensor* const* inputs, size_t count) {
  return attempt_until_cancelled(decoder, [&](Decoder& own) {
    NamedTensors named;
    for (size_t i = 0; i < count; ++i) {
      named.push_back({given(given(names, "names")[i], "an entry of names"),
                       given(given(inputs, "inputs")[i], "an entry of inputs")->tensor});
    }
    own.encode(named);
  });
}

skiff_status skiff_decoder_feed(skiff_decoder* decoder, const int64_t* tokens, size_t count,
                                int all_logits, skiff_tensor** logits) {
  if (logits != nullptr) *logits = nullptr;
  return attempt_until_cancelled(decoder, [&](Decoder& own) {
    given(logits, "the place for the logits");
    const std::span fed(count > 0 ? given(tokens, "tokens") : nullptr, count);
    auto made = std::make_unique<skiff_tensor>();
    made->tensor = all_logits != 0 ? own.feed_all(fed) : own.feed(fed);
    *logits = made.release();
  });
}

skiff_status skiff_decoder_rewind(skiff_decoder* decoder, int64_t length) {
  return attempt([&] { given(decoder, "decoder")->decoder.rewind(length); });
}

const int64_t* skiff_decoder_tokens(const skiff_decoder* decoder) {
  return decoder != nullptr ? decoder->decoder.tokens().data() : nullptr;
}

int64_t skiff_decoder_length(const skiff_decoder* decoder) {
  return decoder != nullptr ? std::ssize(decoder->decoder.tokens()) : 0;
}

int64_t skiff_decoder_max_length(const skiff_decoder* decoder) {
  return decoder != nullptr ? decoder->decoder.max_length().value_or(0) : 0;
}

skiff_status skiff_decoder_memory(const skiff_decoder* decoder, int64_t* weights,
                                  int64_t* activations) {
  return attempt([&] {
    const MemoryUse use = given(decoder, "decoder")->decoder.memory();
    *given(weights, "weights") = use.weights;
    *given(activations, "activations") = use.activations;
  });
}

void skiff_decoder_cancel(skiff_decoder* decoder) {
  if (decoder == nullptr) return;
  // Marked on both sides, since a call that starts in between clears the first mark.
  decoder->cancelled = true;
  decoder->decoder.cancel();
  decoder->cancelled = true;
}

void skiff_decoder_destroy(skiff_decoder* decoder) { delete decoder; }
