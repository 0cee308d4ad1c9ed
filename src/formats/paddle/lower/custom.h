// An operator of the application's own, in a Paddle program.
#pragma once

#include "formats/paddle/lower/call.h"
#include "skiff/custom_operator.h"

namespace skiff::paddle {

/// Its inputs, and its outputs, are those of all the slots, in the order of the slots' names.
void import_custom(const Call& call, std::shared_ptr<const CustomOperator> definition);

}  // namespace skiff::paddle
