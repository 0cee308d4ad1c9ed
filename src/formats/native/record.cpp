#include "formats/native/record.h"

#include <bit>

#include "base/error.h"
#include "base/protobuf.h"

namespace skiff::native {
namespace {

[[noreturn]] void reject_index() { fail("its index is malformed"); }

}  // namespace

Record::Record(std::string_view message) try {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    Field field{reader.tag()};
    switch (reader.wire_type()) {
      case protobuf::Wire::varint: field.value = reader.get_uint64(); break;
      case protobuf::Wire::fixed32: field.value = reader.get_fixed32(); break;
      case protobuf::Wire::fixed64: field.value = reader.get_fixed64(); break;
      default: {
        const protozero::data_view view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      }
    }
    fields_.push_back(field);
  }
} catch (const protozero::exception&) {
  reject_index();
}

const Record::Field* Record::find(uint32_t field) const {
  for (const Field& candidate : fields_) {
    if (candidate.number == field) return &candidate;
  }
  return nullptr;
}

uint64_t Record::number(uint32_t field) const {
  const Field* found = find(field);
  return found != nullptr ? found->value : 0;
}

double Record::real(uint32_t field) const { return std::bit_cast<double>(number(field)); }

std::string_view Record::text(uint32_t field) const {
  const Field* found = find(field);
  return found != nullptr ? found->bytes : std::string_view();
}

std::vector<std::string_view> Record::all(uint32_t field) const {
  std::vector<std::string_view> found;
  for (const Field& candidate : fields_) {
    if (candidate.number == field) found.push_back(candidate.bytes);
  }
  return found;
}

std::vector<int64_t> Record::integers(uint32_t field) const try {
  const std::string_view bytes = text(field);
  const char* end = bytes.data() + bytes.size();
  std::vector<int64_t> values;
  for (const char* at = bytes.data(); at != end;) {
    values.push_back(protozero::decode_zigzag64(protozero::decode_varint(&at, end)));
  }
  return values;
} catch (const protozero::exception&) {
  reject_index();
}

DType Record::dtype(uint32_t field) const {
  for (int code = 0; code <= static_cast<int>(kLastDType); ++code) {
    if (to_string(static_cast<DType>(code)) == text(field)) return static_cast<DType>(code);
  }
  unsupported("this release has no element type '{}'", text(field));
}

}  // namespace skiff::native
