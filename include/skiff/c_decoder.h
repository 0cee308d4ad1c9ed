// The C interface of skiff::Decoder, which decoder.h describes. The conventions are c_api.h's.
#pragma once

#include "skiff/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One thread at a time may use one. A call that fails leaves the context as it was.
typedef struct skiff_decoder skiff_decoder;

/// Opens an export's folder, or the decoder's file in it. A `max_length` of 0 takes the export's.
/// `options` may be NULL.
SKIFF_API skiff_status skiff_decoder_load(const char* path, int64_t max_length,
                                          const skiff_options* options, skiff_decoder** decoder);
/// The same from models that are open. `with_past` and `encoder` may be NULL.
SKIFF_API skiff_status skiff_decoder_create(const skiff_model* model, const skiff_model* with_past,
                                            const skiff_model* encoder, int64_t max_length,
                                            const skiff_options* options, skiff_decoder** decoder);
/// Whether skiff_decoder_encode must come first.
SKIFF_API int skiff_decoder_has_encoder(const skiff_decoder* decoder);
/// Runs the encoder on `count` inputs and their names, and empties the context.
SKIFF_API skiff_status skiff_decoder_encode(skiff_decoder* decoder, const char* const* names,
                                            skiff_tensor* const* inputs, size_t count);
/// Appends tokens. `logits` receives a new float32 tensor for the caller to destroy: [vocabulary]
/// for the next token, or with `all_logits` [count, vocabulary].
SKIFF_API skiff_status skiff_decoder_feed(skiff_decoder* decoder, const int64_t* tokens,
                                          size_t count, int all_logits, skiff_tensor** logits);
/// Keeps only the first `length` tokens.
SKIFF_API skiff_status skiff_decoder_rewind(skiff_decoder* decoder, int64_t length);
/// The context's tokens, until the next call that changes it, and their number.
SKIFF_API const int64_t* skiff_decoder_tokens(const skiff_decoder* decoder);
SKIFF_API int64_t skiff_decoder_length(const skiff_decoder* decoder);
/// 0 where nothing tells.
SKIFF_API int64_t skiff_decoder_max_length(const skiff_decoder* decoder);
/// The cache counts among the activations.
SKIFF_API skiff_status skiff_decoder_memory(const skiff_decoder* decoder, int64_t* weights,
                                            int64_t* activations);
/// The one call that another thread may make during encode or feed, which then returns
/// SKIFF_CANCELLED.
SKIFF_API void skiff_decoder_cancel(skiff_decoder* decoder);
SKIFF_API void skiff_decoder_destroy(skiff_decoder* decoder);

#ifdef __cplusplus
}
#endif
