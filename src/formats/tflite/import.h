// The TFLite importer.
//
//   schema.h          the file's tables, as structs
//   constants.h       weights: packed, sparse, or past the FlatBuffer
//   item.h            a tensor with its layout, which is how NHWC costs nothing
//   quantization.h    a quantised tensor is carried as the real numbers that it stands for
//   variables.h       what a model keeps from run to run
//   graph_importer.h  walks a subgraph, and hands each operator to its importer
//   call.h            an operator as its importer sees it
//   lower/            the operator importers: tables from an operator's name to a few builder calls
//   metadata.h        labels and normalisation
//   zip.h             the files that come with a model, and MediaPipe's bundles
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "ir/network.h"

namespace skiff::tflite {

/// A model, even one that is cut short, or a zip file that holds models.
bool is_model_or_bundle(Bytes bytes);

/// `part` is empty, or has a "#NAME" for each bundle to enter and then for a signature.
Network import_model(Bytes bytes, std::string_view part);

/// Sorted.
std::vector<std::string> operator_names();

}  // namespace skiff::tflite
