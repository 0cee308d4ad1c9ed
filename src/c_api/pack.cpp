// Packing a model from C.
#include "skiff/pack.h"

#include "c_api/handles.h"

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_model_pack(const skiff_model* model, const char* path, const char* weights,
                              const char* const* metadata) {
  return attempt([&] {
    PackOptions options{.weights = weights != nullptr ? weights : ""};
    options.metadata = text_pairs(metadata, "a value of metadata");
    pack(*given(model, "model"), given(path, "path"), options);
  });
}
