// The readers: each turns one kind of file into its part of a ProgramDesc.
#pragma once

#include "formats/paddle/import.h"
#include "formats/paddle/program.h"

namespace skiff::paddle {

ProgramDesc read_protobuf(Bytes bytes);
ProgramDesc read_json(Bytes bytes);

/// The element type and the sizes in a TensorDesc message.
Variable read_tensor_description(Bytes bytes);

/// A parameter from its stored parts, which may be unaligned.
Tensor make_parameter(std::string_view name, std::optional<DType> dtype, const Shape& shape,
                      Bytes data);

/// Fills program.parameters with a tensor for each variable that is declared as one.
void read_parameters(ProgramDesc& program, const Parameters& source);

}  // namespace skiff::paddle
