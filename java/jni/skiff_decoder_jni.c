// The native methods of skiff.Native that serve skiff.Decoder. A trimmed library may lack them.
#include <skiff/c_decoder.h>

#include "conversions.h"
#include "skiff_Native.h"

#define METHOD(type, name, ...) \
  JNIEXPORT type JNICALL Java_skiff_Native_##name(JNIEnv* env, jclass native, __VA_ARGS__)

METHOD(jint, loadDecoder, jobject path, jlong max_length, jlong options, jlongArray place) {
  skiff_decoder* decoder;
  const skiff_status status =
      skiff_decoder_load(address(env, path), max_length, pointer(options), &decoder);
  return store(env, status, decoder, place);
}

METHOD(jint, createDecoder, jlong model, jlong with_past, jlong encoder, jlong max_length,
       jlong options, jlongArray place) {
  skiff_decoder* decoder;
  const skiff_status status = skiff_decoder_create(
      pointer(model), pointer(with_past), pointer(encoder), max_length, pointer(options), &decoder);
  return store(env, status, decoder, place);
}

METHOD(jboolean, hasEncoder, jlong decoder) {
  return skiff_decoder_has_encoder(pointer(decoder)) != 0;
}

METHOD(jint, runEncoder, jlong decoder, jobject names, jlongArray handles, jobjectArray alive) {
  const jsize count = (*env)->GetArrayLength(env, handles);
  const char** texts = list_texts(env, names, count);
  // A jlong is wider than a pointer on 32-bit Android.
  skiff_tensor** tensors = calloc((size_t)count + 1, sizeof *tensors);
  skiff_status status = skiff_Native_NO_MEMORY;
  if (texts != NULL && tensors != NULL) {
    for (jsize i = 0; i < count; ++i) {
      jlong handle;
      (*env)->GetLongArrayRegion(env, handles, i, 1, &handle);
      tensors[i] = pointer(handle);
    }
    status = skiff_decoder_encode(pointer(decoder), texts, tensors, (size_t)count);
  }
  free(texts);
  free(tensors);
  return status;
}

METHOD(jint, feed, jlong decoder, jlongArray tokens, jboolean all, jlongArray place) {
  const jsize count = (*env)->GetArrayLength(env, tokens);
  jlong* ids = (*env)->GetLongArrayElements(env, tokens, NULL);
  if (ids == NULL) return skiff_Native_NO_MEMORY;
  skiff_tensor* logits;
  const skiff_status status =
      skiff_decoder_feed(pointer(decoder), (const int64_t*)ids, (size_t)count, all, &logits);
  (*env)->ReleaseLongArrayElements(env, tokens, ids, JNI_ABORT);
  return store(env, status, logits, place);
}

METHOD(jint, rewind, jlong decoder, jlong length) {
  return skiff_decoder_rewind(pointer(decoder), length);
}

METHOD(jlongArray, tokens, jlong decoder) {
  const jsize count = (jsize)skiff_decoder_length(pointer(decoder));
  jlongArray tokens = (*env)->NewLongArray(env, count);
  if (tokens != NULL && count > 0) {
    const jlong* ids = (const jlong*)skiff_decoder_tokens(pointer(decoder));
    (*env)->SetLongArrayRegion(env, tokens, 0, count, ids);
  }
  return tokens;
}

METHOD(jlong, maxLength, jlong decoder) { return skiff_decoder_max_length(pointer(decoder)); }
METHOD(void, cancelDecoder, jlong decoder) { skiff_decoder_cancel(pointer(decoder)); }
METHOD(void, destroyDecoder, jlong decoder) { skiff_decoder_destroy(pointer(decoder)); }
