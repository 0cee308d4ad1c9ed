// Skiff's C interface, for C99 and for other languages. Its ABI only grows.
//
// A call that can fail returns a status, and skiff_last_error() then names the cause. A call that
// makes a handle stores it through its last argument, or NULL if it fails. Each handle is given to
// its destroy function once, in any order; NULL may be too. The other calls that return no status
// answer a NULL handle with 0 or NULL. All text is UTF-8, and is copied where it is kept.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "skiff/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t skiff_status;
enum {
  SKIFF_OK = 0,
  SKIFF_ERROR = 1,             ///< a bad model, input or option value, or a failing device
  SKIFF_UNSUPPORTED = 2,       ///< a valid model that needs what this library lacks
  SKIFF_INVALID_ARGUMENT = 3,  ///< a NULL, an index out of range, an unknown name or type
  SKIFF_CANCELLED = 4,         ///< skiff_predictor_cancel stopped the run
};

typedef int32_t skiff_dtype;
enum {
  SKIFF_FLOAT32 = 0,
  SKIFF_FLOAT16 = 1,
  SKIFF_BFLOAT16 = 2,
  SKIFF_FLOAT64 = 3,
  SKIFF_INT8 = 4,
  SKIFF_INT16 = 5,
  SKIFF_INT32 = 6,
  SKIFF_INT64 = 7,
  SKIFF_UINT8 = 8,
  SKIFF_UINT16 = 9,
  SKIFF_UINT32 = 10,
  SKIFF_UINT64 = 11,
  SKIFF_BOOL = 12,  ///< a byte that is 0 or 1
  // An element of these takes a byte, and lies in its lowest bits.
  SKIFF_FLOAT8_E4M3FN = 13,
  SKIFF_FLOAT8_E4M3FNUZ = 14,
  SKIFF_FLOAT8_E5M2 = 15,
  SKIFF_FLOAT8_E5M2FNUZ = 16,
  SKIFF_FLOAT8_E8M0 = 17,
  SKIFF_FLOAT4_E2M1 = 18,
  SKIFF_INT4 = 19,
  SKIFF_UINT4 = 20,
  SKIFF_INT2 = 21,
  SKIFF_UINT2 = 22,
};

typedef struct skiff_limits skiff_limits;
typedef struct skiff_model skiff_model;
typedef struct skiff_options skiff_options;
typedef struct skiff_predictor skiff_predictor;
typedef struct skiff_tensor skiff_tensor;

/// The release, such as "0.1.0".
SKIFF_API const char* skiff_version(void);
/// Why this thread's latest failed call failed. Valid until its next one; never NULL.
SKIFF_API const char* skiff_last_error(void);
/// For a library that extends this interface, as the picture tasks' does: notes why its call fails.
SKIFF_API void skiff_set_last_error(const char* message);

/// `name` is a value for the option "device". `description` is the hardware, or why it cannot be
/// used. Both are valid during the call.
typedef void skiff_device_visitor(void* context, const char* name, const char* description,
                                  int available);
/// Calls `visit` for each device of this machine.
SKIFF_API skiff_status skiff_list_devices(skiff_device_visitor* visit, void* context);

// Limits: how much a model may ask for.

SKIFF_API skiff_status skiff_limits_create(skiff_limits** limits);
/// `name` is that of a field in limits.h, such as "nodes".
SKIFF_API skiff_status skiff_limits_set(skiff_limits* limits, const char* name, int64_t value);
SKIFF_API void skiff_limits_destroy(skiff_limits* limits);

// Models. They are immutable, so threads may share one.

/// A model's input or output. The pointers live as long as the model's handle.
typedef struct skiff_tensor_info {
  const char* name;
  skiff_dtype dtype;
  int32_t rank;          ///< -1 where the file does not fix it
  const int64_t* shape;  ///< -1 marks a free dimension
} skiff_tensor_info;

/// Opens a file, a folder, or the prefix that a model's files share. `limits` may be NULL.
SKIFF_API skiff_status skiff_model_load(const char* path, const skiff_limits* limits,
                                        skiff_model** model);
/// Opens a Paddle model's graph file with a weights file of any name.
SKIFF_API skiff_status skiff_model_load_files(const char* graph, const char* parameters,
                                              const skiff_limits* limits, skiff_model** model);
/// Opens from memory, which is copied. Only Paddle has `parameters`; others give NULL and 0.
SKIFF_API skiff_status skiff_model_load_memory(const void* data, size_t bytes,
                                               const void* parameters, size_t parameter_bytes,
                                               const skiff_limits* limits, skiff_model** model);
/// Tells the caller that Skiff has no more use for the memory that it was lent.
typedef void skiff_release(void* context);
/// Opens from memory that the caller lends, such as a mapped Android asset. A .skiff file's weights
/// are used where they lie, if `data` is aligned to 4 bytes. The memory must stay valid and
/// unchanged until `release` is called, which happens once: within this call, or within the one
/// that destroys the last of the model and its predictors. `release` may be NULL.
SKIFF_API skiff_status skiff_model_load_in_place(const void* data, size_t bytes,
                                                 skiff_release* release, void* context,
                                                 const skiff_limits* limits, skiff_model** model);
SKIFF_API size_t skiff_model_input_count(const skiff_model* model);
SKIFF_API size_t skiff_model_output_count(const skiff_model* model);
SKIFF_API skiff_status skiff_model_input(const skiff_model* model, size_t index,
                                         skiff_tensor_info* info);
SKIFF_API skiff_status skiff_model_output(const skiff_model* model, size_t index,
                                          skiff_tensor_info* info);
/// "onnx", "paddle", "paddle-json", "paddle-lite" or "skiff".
SKIFF_API const char* skiff_model_format(const skiff_model* model);
/// The value that the file carries under `key`, or NULL.
SKIFF_API const char* skiff_model_metadata(const skiff_model* model, const char* key);
/// Writes a .skiff file; see pack.h. `weights` is "fp16", "int8", or NULL to keep them exactly.
/// `metadata` is NULL, or keys and values in turn, and then a NULL.
SKIFF_API skiff_status skiff_model_pack(const skiff_model* model, const char* path,
                                        const char* weights, const char* const* metadata);
SKIFF_API void skiff_model_destroy(skiff_model* model);

// Options. They are set by name, so that new ones need no new ABI; docs/options.md lists them.

SKIFF_API skiff_status skiff_options_create(skiff_options** options);
/// For an option that is text, such as "device".
SKIFF_API skiff_status skiff_options_set_text(skiff_options* options, const char* name,
                                              const char* value);
/// For a number, such as "threads", or a switch, such as "strict", which takes 0 or 1.
SKIFF_API skiff_status skiff_options_set_number(skiff_options* options, const char* name,
                                                double value);
/// For a pointer, such as "opencl_queue".
SKIFF_API skiff_status skiff_options_set_pointer(skiff_options* options, const char* name,
                                                 void* value);
SKIFF_API void skiff_options_destroy(skiff_options* options);

// Tensors: dense and row-major.

/// Allocates zeros.
SKIFF_API skiff_status skiff_tensor_create(skiff_dtype dtype, const int64_t* shape, int32_t rank,
                                           skiff_tensor** tensor);
/// Refers to the caller's memory without a copy. It must have at least the bytes that the shape
/// needs, be aligned to its elements, and stay valid while the tensor is in use.
SKIFF_API skiff_status skiff_tensor_wrap(skiff_dtype dtype, const int64_t* shape, int32_t rank,
                                         void* data, size_t bytes, skiff_tensor** tensor);
/// The same for a cl_mem in the context of the option "opencl_queue".
SKIFF_API skiff_status skiff_tensor_wrap_opencl(skiff_dtype dtype, const int64_t* shape,
                                                int32_t rank, void* buffer, skiff_tensor** tensor);
SKIFF_API skiff_dtype skiff_tensor_dtype(const skiff_tensor* tensor);
SKIFF_API int32_t skiff_tensor_rank(const skiff_tensor* tensor);
SKIFF_API const int64_t* skiff_tensor_shape(const skiff_tensor* tensor);
SKIFF_API size_t skiff_tensor_bytes(const skiff_tensor* tensor);
/// The first element; NULL in an OpenCL buffer. A run may move an output that is not wrapped.
SKIFF_API void* skiff_tensor_data(skiff_tensor* tensor);
SKIFF_API void skiff_tensor_destroy(skiff_tensor* tensor);

// Predictors. One thread at a time may use one, and it may move between threads.

/// `options` may be NULL. The predictor keeps the model's weights alive.
SKIFF_API skiff_status skiff_predictor_create(const skiff_model* model,
                                              const skiff_options* options,
                                              skiff_predictor** predictor);
/// Both lists are in the model's order. Each entry of `outputs` is one of these:
///   NULL, which receives a new tensor for the caller to destroy;
///   a tensor that Skiff allocated, which is reused, and takes the type and shape of the result;
///   a wrapped one, which is written in place, and must have the type and shape of the result.
/// A failed run makes no tensors, and leaves the outputs' elements unspecified.
SKIFF_API skiff_status skiff_predictor_run(skiff_predictor* predictor, skiff_tensor* const* inputs,
                                           size_t input_count, skiff_tensor** outputs,
                                           size_t output_count);
/// The one call that another thread may make during a run, which then stops soon. It has no effect
/// on later runs.
SKIFF_API void skiff_predictor_cancel(skiff_predictor* predictor);

/// The device in use, such as "opencl:0". With "auto" it is the CPU at first. Its text, like
/// that of the next two functions, is valid until the same function is called on the predictor
/// again.
SKIFF_API const char* skiff_predictor_device(skiff_predictor* predictor);
/// The precision in use, such as "fp16".
SKIFF_API const char* skiff_predictor_precision(skiff_predictor* predictor);
/// One thing that Skiff did other than what was asked, or NULL past the last.
SKIFF_API const char* skiff_predictor_warning(skiff_predictor* predictor, size_t index);

/// The bytes held now, on the host and on the device. Predictors of one model share the weights.
SKIFF_API skiff_status skiff_predictor_memory(const skiff_predictor* predictor, int64_t* weights,
                                              int64_t* activations);
/// Drops the cached plans and their memory. The next run plans again.
SKIFF_API skiff_status skiff_predictor_trim(skiff_predictor* predictor);
SKIFF_API void skiff_predictor_destroy(skiff_predictor* predictor);

#ifdef __cplusplus
}
#endif
