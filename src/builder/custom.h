// Adds a node of one of the application's own operators, for any importer.
#pragma once

#include "builder/builder.h"
#include "ir/custom.h"

namespace skiff {

/// Calls the shape function. Inputs may be absent. Gives `outputs` results.
Vars add_custom(Builder& builder, std::shared_ptr<const CustomOperator> definition,
                NodeAttributes attributes, Vars inputs, size_t outputs);

}  // namespace skiff
