// The ONNX importer.
//
//   proto.h           the file's messages, as views into its bytes
//   tensors.h         weights, from the file or from beside it
//   constants.h       one value for each weight, however often it is named
//   budget.h          what keeps memory in step with the file's size
//   opsets.h          which versions of the operators are read
//   graph_importer.h  names, scopes and functions; it hands each node to its importer
//   call.h            a node as its importer sees it; what that leaves unread is refused
//   narrow/           element types of 8 bits and fewer, which the graph carries as bytes
//   sequences/        lists of tensors, which it carries as a few tensors
//   lower/            the operator importers: tables from an operator's name to a few builder calls
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "ir/network.h"

namespace skiff::onnx {

/// Looks only at the first bytes, so it is also true of a file that is cut short.
bool is_model(Bytes bytes);

/// External data lie beside `path`, which is empty for a model from memory. `file`, if not
/// null, is the mapping that `model` lies in; its pages are given back as the weights are copied.
Network import_model(Bytes model, const std::string& path, const MappedFile* file);

/// Sorted. Those outside the default domain carry theirs: "com.microsoft.QLinearAdd".
std::vector<std::string> operator_names();

}  // namespace skiff::onnx
