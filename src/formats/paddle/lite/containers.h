// The parts of a .nb file: a header, the program, and the parameters. The container's version
// decides how the last two are encoded.
#pragma once

#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "formats/paddle/program.h"

namespace skiff::paddle::lite {

/// Reads little-endian data in order, and throws Error at the end.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  Bytes rest() const { return rest_; }

  Bytes take(uint64_t size) {
    require(size <= rest_.size(),
            "the file is truncated or damaged: a part of {} bytes has only {}", size, rest_.size());
    const Bytes part = rest_.first(size);
    rest_ = rest_.subspan(size);
    return part;
  }

  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  Bytes rest_;
};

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

/// A parameter from its stored parts, which may be unaligned.
Tensor make_parameter(std::string_view name, std::optional<DType> dtype, const Ints& sizes,
                      Bytes data);

/// Container 0: every field of every record, one after another.
Program read_sequential(Bytes program, Bytes parameters);

/// Containers 1 and 2: FlatBuffers.
Program read_flat(int container, Bytes program, Bytes parameters);

/// Whether the optimiser chose any OpenCL kernel.
bool is_made_for_opencl(const Program& program);

/// Replaces Paddle-Lite's own operators and attributes with Paddle's.
void unfuse(Program& program);

/// Gives each input that the file leaves untyped the type that its first reader calls for.
void infer_input_types(Program& program);

}  // namespace skiff::paddle::lite
