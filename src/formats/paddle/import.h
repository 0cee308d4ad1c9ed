// Imports Paddle's inference models: the protobuf programs of Paddle 1 and 2, and Paddle 3's JSON.
#pragma once

#include "formats/paddle/readers.h"

namespace skiff::paddle {

Network import_protobuf(Bytes program, const Parameters& parameters);
Network import_json(Bytes program, const Parameters& parameters);

/// Throws one Unsupported that lists all the unknown operators, if there are any.
Network lower(const ProgramDesc& program);

/// Every operator that the importer lowers, sorted.
std::vector<std::string> operator_names();

}  // namespace skiff::paddle
