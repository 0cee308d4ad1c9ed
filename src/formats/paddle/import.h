// Imports Paddle's inference models: the protobuf programs of Paddle 1 and 2, and Paddle 3's JSON.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "ir/network.h"

namespace skiff::paddle {

/// These look only at the first bytes, so they are true of a truncated program too.
bool is_protobuf_program(Bytes bytes);
bool is_json_program(Bytes bytes);

/// Where a program's weights are: in one combined file, or else in a file each in `folder`.
struct Parameters {
  Bytes combined;
  std::string folder;
};

Network import_protobuf(Bytes program, const Parameters& parameters);
Network import_json(Bytes program, const Parameters& parameters);

/// Every operator that the importer lowers, sorted.
std::vector<std::string> operator_names();

}  // namespace skiff::paddle
