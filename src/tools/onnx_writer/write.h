// Writes a network as a standard ONNX file, whichever format it came from.
//
// It takes two steps. respelt() respells, in the IR, whatever ONNX lacks; the builder folds
// that as far as sizes are known. Each node that is left then has an ONNX operator of its own.
#pragma once

#include <string>

#include "ir/network.h"
#include "tools/onnx_writer/emit.h"

namespace skiff::tools {

/// The same function in operators that ONNX has. Throws Unsupported, naming the node, where there
/// are none.
Graph respelt(Graph graph);

/// The bytes of a ModelProto, with the network's names, free sizes and metadata.
std::string write_onnx(const Network& network,
                       decltype(onnx_writer::Substitute::write) substitute = {});

}  // namespace skiff::tools
