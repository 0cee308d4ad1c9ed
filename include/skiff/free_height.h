// Lets a text recogniser take lines of another height than it was exported for.
#pragma once

#include <optional>

#include "skiff/model.h"

namespace skiff {

/// PP-OCR's recognisers since v4 are trained at several heights, and average whatever rows remain
/// of a line. Their exports fix that average to the rows that remain of `height`. This is the same
/// model with the average over any rows, or nothing if it has no such layer. Its one input must be
/// [N, C, H, W].
SKIFF_API std::optional<Model> with_free_height(const Model& model, int64_t height);

}  // namespace skiff
