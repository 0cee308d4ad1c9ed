// The C interface of custom operators, which custom_operator.h describes. The conventions are
// c_api.h's.
#pragma once

#include "skiff/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A list of operators to load models with.
typedef struct skiff_operators skiff_operators;
/// One node in one call of a shape function or a kernel. It, and all that it hands out, is valid
/// during that call.
typedef struct skiff_node skiff_node;

/// A shape function or a kernel. It adds each of the node's outputs in turn. Any status but
/// SKIFF_OK stops the load or the run, with the message of the last call on `node` that failed.
typedef skiff_status skiff_node_function(void* context, skiff_node* node);

SKIFF_API skiff_status skiff_operators_create(skiff_operators** operators);
/// `release` may be NULL. It is called once: within this call if that fails, or else when the list,
/// the models that use the operator and their predictors are all destroyed.
SKIFF_API skiff_status skiff_operators_add(skiff_operators* operators, const char* name,
                                           skiff_node_function* shape, skiff_node_function* kernel,
                                           skiff_release* release, void* context);
SKIFF_API void skiff_operators_destroy(skiff_operators* operators);

/// As skiff_model_load, skiff_model_load_memory and skiff_model_load_in_place. `operators` may be
/// NULL.
SKIFF_API skiff_status skiff_model_load_with(const char* path, const skiff_limits* limits,
                                             const skiff_operators* operators, skiff_model** model);
SKIFF_API skiff_status skiff_model_load_memory_with(const void* data, size_t bytes,
                                                    const void* parameters, size_t parameter_bytes,
                                                    const skiff_limits* limits,
                                                    const skiff_operators* operators,
                                                    skiff_model** model);
SKIFF_API skiff_status skiff_model_load_in_place_with(const void* data, size_t bytes,
                                                      skiff_release* release, void* context,
                                                      const skiff_limits* limits,
                                                      const skiff_operators* operators,
                                                      skiff_model** model);

/// A node's input or attribute.
typedef struct skiff_array {
  skiff_dtype dtype;
  int32_t rank;          ///< -1 where it is not known yet
  const int64_t* shape;  ///< -1 marks a size that is not known yet
  int64_t elements;      ///< -1 where that is not known yet
  const void* data;      ///< NULL for an input in a shape function
} skiff_array;

/// Optional inputs that the node leaves out count too.
SKIFF_API size_t skiff_node_input_count(const skiff_node* node);
SKIFF_API int skiff_node_has_input(const skiff_node* node, size_t index);
SKIFF_API skiff_status skiff_node_input(skiff_node* node, size_t index, skiff_array* input);

SKIFF_API int skiff_node_has_attribute(const skiff_node* node, const char* name);
/// These fail for an attribute that is missing, or of another kind.
SKIFF_API skiff_status skiff_node_integer(skiff_node* node, const char* name, int64_t* value);
SKIFF_API skiff_status skiff_node_number(skiff_node* node, const char* name, double* value);
/// A list of numbers, which is SKIFF_INT64 or SKIFF_FLOAT64, or a tensor.
SKIFF_API skiff_status skiff_node_array(skiff_node* node, const char* name, skiff_array* value);
/// One of a list of texts, or NULL past the last. A single text has the index 0.
SKIFF_API skiff_status skiff_node_text(skiff_node* node, const char* name, size_t index,
                                       const char** value);

/// In a shape function, `rank` and sizes may be -1, and `data` may be NULL. In a kernel, `data`
/// receives zeros to write the output into.
SKIFF_API skiff_status skiff_node_add_output(skiff_node* node, skiff_dtype dtype,
                                             const int64_t* shape, int32_t rank, void** data);
/// Keeps the message, and gives SKIFF_ERROR for the function to return.
SKIFF_API skiff_status skiff_node_fail(skiff_node* node, const char* message);

#ifdef __cplusplus
}
#endif
