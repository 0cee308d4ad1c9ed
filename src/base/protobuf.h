// Case labels for pbf_reader::tag_and_type(). A field is matched by its number and its wire type
// together, so a damaged one is skipped.
#pragma once

#include <protozero/pbf_reader.hpp>

namespace skiff::protobuf {

using Wire = protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }
constexpr uint32_t sized(uint32_t field) {
  return protozero::tag_and_type(field, Wire::length_delimited);
}

}  // namespace skiff::protobuf
