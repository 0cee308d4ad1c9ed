#include "mutate.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace skiff::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

int64_t awkward_integer(Random& random) {
  if (random() % 2 == 0) return static_cast<int64_t>(random() % 14) - 4;
  constexpr int kBits[] = {4, 5, 7, 8, 15, 16, 20, 31, 32, 40, 62, 63};
  const uint64_t edge = (uint64_t{1} << kBits[random() % std::size(kBits)]) - random() % 2;
  return static_cast<int64_t>(random() % 3 == 0 ? -edge : edge);
}

float awkward_float(Random& random) {
  constexpr float kValues[] = {0, 1, 0.5F, 1e-30F, 1e-42F, 3e9F, 1e19F, 3e38F, INFINITY, NAN};
  return kValues[random() % std::size(kValues)] * (random() % 2 == 0 ? 1.0F : -1.0F);
}

struct Field {
  uint32_t tag;
  Wire wire;
  uint64_t number = 0;
  std::string bytes;
};

/// Empty if this is no message.
std::vector<Field> fields_of(const std::string& message) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.wire == Wire::varint) field.number = reader.get_uint64();
    if (field.wire == Wire::fixed32) field.number = reader.get_fixed32();
    if (field.wire == Wire::fixed64) field.number = reader.get_fixed64();
    if (field.wire == Wire::length_delimited) field.bytes = reader.get_string();
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) writer.add_uint64(field.tag, field.number);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.tag, field.number);
    if (field.wire == Wire::fixed64) writer.add_fixed64(field.tag, field.number);
    if (field.wire == Wire::length_delimited) writer.add_string(field.tag, field.bytes);
  }
  return message;
}

/// In a packed list, one byte becomes a whole number.
void mutate_varints(std::string& list, Random& random) {
  std::string number;
  const int64_t value = awkward_integer(random);
  protozero::add_varint_to_buffer(&number,
                                  random() % 2 == 0 ? value : protozero::encode_zigzag64(value));
  list.replace(random() % (list.size() + 1), random() % 4 == 0 ? 0 : 1, number);
}

void mutate_field(Field& field, Random& random) {
  switch (field.wire) {
    case Wire::varint: field.number = awkward_integer(random); break;
    case Wire::fixed32: field.number = std::bit_cast<uint32_t>(awkward_float(random)); break;
    case Wire::fixed64:
      field.number = std::bit_cast<uint64_t>(double{awkward_float(random)});
      break;
    default: mutate_protobuf(field.bytes, random);
  }
}

}  // namespace

void mutate_protobuf(std::string& message, Random& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) {
    constexpr Mutator kLeaves[] = {mutate_binary, mutate_varints, mutate_bytes};
    kLeaves[random() % std::size(kLeaves)](message, random);
    return;
  }
  // Numbers and long messages hold more of a model than names do.
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const Field& field : fields) {
    weights.push_back(field.wire == Wire::length_delimited ? std::sqrt(1 + field.bytes.size()) : 8);
  }
  const auto chosen =
      fields.begin() + std::discrete_distribution<int>(weights.begin(), weights.end())(random);
  switch (random() % 24) {
    case 0: fields.erase(chosen); break;
    case 1: fields.insert(chosen, *chosen); break;
    default: mutate_field(*chosen, random);
  }
  message = message_of(fields);
}

void mutate_text(std::string& text, Random& random) {
  // A value follows one of these marks, and a digit in a name does not.
  size_t first = random() % (text.size() + 1);
  do {
    first = text.find_first_of(":[,(", first);
    if (first++ == text.npos) return;
  } while (text.find_first_of("-0123456789tf", first) != first);
  const size_t length = text.find_first_of(",]})", first) - first;
  if (text[first] == 't' || text[first] == 'f') {
    text.replace(first, length, text[first] == 't' ? "false" : "true");
  } else if (text.substr(first, length).find('.') != text.npos) {
    text.replace(first, length, std::to_string(awkward_float(random)));
  } else {
    text.replace(first, length, std::to_string(awkward_integer(random)));
  }
}

void mutate_binary(std::string& bytes, Random& random) {
  const size_t width = random() % 2 == 0 ? 4 : 8;
  if (bytes.size() < width) return;
  const int64_t value = width == 4 && random() % 3 == 0
                            ? std::bit_cast<uint32_t>(awkward_float(random))
                            : awkward_integer(random);
  // Counted from the end, where a tensor's elements stop.
  const size_t step = random() % 4 == 0 ? 1 : width;
  const size_t back = random() % (bytes.size() - width + 1) / step * step;
  std::memcpy(&bytes[bytes.size() - width - back], &value, width);
}

void mutate_bytes(std::string& bytes, Random& /*random*/) {
  const size_t size = bytes.size();
  bytes.resize(2 * size + 8);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace skiff::fuzz
