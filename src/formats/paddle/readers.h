// The readers: each turns one kind of file into its part of a ProgramDesc.
#pragma once

#include "base/file.h"
#include "formats/paddle/program.h"

namespace skiff::paddle {

/// These look only at the first bytes, so they are true of a truncated program too.
bool is_protobuf_program(Bytes bytes);
bool is_json_program(Bytes bytes);

/// Where a program's weights are: in one combined file, or else in a file each in `folder`.
struct Parameters {
  Bytes combined;
  std::string folder;
};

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
