// The parts of a .nb file: a header, the program, and the parameters. The container's version
// decides how the last two are encoded.
#pragma once

#include "formats/paddle/cursor.h"
#include "formats/paddle/readers.h"

namespace skiff::paddle::lite {

/// Paddle's codes for the kinds of attribute that these files hold.
enum class AttributeKind : int32_t {
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kStrings,
  kBool,
  kBools,
  kBlock,
  kLong,
  kBlocks,
  kLongs,
  kDoubles,
  kDouble = 15,
};

/// Container 0: every field of every record, one after another.
ProgramDesc read_sequential(Bytes program, Bytes parameters);

/// Containers 1 and 2: FlatBuffers.
ProgramDesc read_flat(int container, Bytes program, Bytes parameters);

/// Whether the optimiser chose any OpenCL kernel.
bool is_made_for_opencl(const ProgramDesc& program);

/// Replaces Paddle-Lite's own operators and attributes with Paddle's. `optimizer` is the version
/// that the file's header gives.
void unfuse(ProgramDesc& program, std::string_view optimizer);

/// Gives each input that the file leaves untyped the type that its first reader calls for.
void infer_input_types(ProgramDesc& program);

}  // namespace skiff::paddle::lite
