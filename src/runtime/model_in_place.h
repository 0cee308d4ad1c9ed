// A model in memory that the application lends, such as a mapped part of an Android package.
#pragma once

#include <memory>
#include <span>

#include "skiff/custom_operator.h"
#include "skiff/model.h"

namespace skiff {

/// Keeps `owner` for as long as weights point into `model`, as those of a packed file do.
Model load_model_in_place(std::span<const std::byte> model,
                          const std::shared_ptr<const void>& owner, const Limits& limits,
                          const std::vector<CustomOperator>& operators = {});

}  // namespace skiff
