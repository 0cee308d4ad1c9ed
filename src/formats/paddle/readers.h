// The readers: each turns one kind of file into its part of a Program.
#pragma once

#include "formats/paddle/import.h"
#include "formats/paddle/program.h"

namespace skiff::paddle {

Program read_protobuf(Bytes bytes);
Program read_json(Bytes bytes);

/// The element type and the sizes in a TensorDesc message.
Variable read_tensor_description(Bytes bytes);

/// A parameter from its stored parts, which may be unaligned.
Tensor make_parameter(std::string_view name, std::optional<DType> dtype, const Shape& shape,
                      Bytes data);

/// Fills program.parameters with a tensor for each variable that is declared as one.
void read_parameters(Program& program, const Parameters& source);

}  // namespace skiff::paddle
