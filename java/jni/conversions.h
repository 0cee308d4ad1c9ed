// Between Java's values and the C interface's.
#pragma once

#include <jni.h>
#include <skiff/c_api.h>
#include <stdlib.h>
#include <string.h>

static inline void* pointer(jlong handle) { return (void*)(intptr_t)handle; }

/// The bytes of a direct buffer, which stay put. Text in one ends with a zero.
static inline void* address(JNIEnv* env, jobject buffer) {
  return (*env)->GetDirectBufferAddress(env, buffer);
}

static inline size_t capacity(JNIEnv* env, jobject buffer) {
  return (size_t)(*env)->GetDirectBufferCapacity(env, buffer);
}

static inline jbyteArray to_java(JNIEnv* env, const char* text) {
  if (text == NULL) return NULL;
  const jsize length = (jsize)strlen(text);
  jbyteArray bytes = (*env)->NewByteArray(env, length);
  if (bytes != NULL) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte*)text);
  return bytes;
}

static inline jint store(JNIEnv* env, skiff_status status, const void* made, jlongArray place) {
  const jlong handle = (jlong)(intptr_t)made;
  (*env)->SetLongArrayRegion(env, place, 0, 1, &handle);
  return status;
}

/// The texts in a buffer and then a NULL, for the caller to free. NULL if memory runs out.
static inline const char** list_texts(JNIEnv* env, jobject buffer, jint count) {
  const char** texts = calloc((size_t)count + 1, sizeof *texts);
  const char* next = address(env, buffer);
  for (jint i = 0; texts != NULL && i < count; ++i, next += strlen(next) + 1) texts[i] = next;
  return texts;
}
