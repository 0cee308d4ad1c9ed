// Reads Paddle's stored tensors.
//
// A record is: u32 0; u64 n, and n lists of sequence offsets; u32 0; i32 size, and a TensorDesc
// message of that size; the elements. A combined file holds its records in the order of their
// names, and not the names themselves, so only their shapes show that it fits the program.
#include "base/convert.h"
#include "base/math.h"
#include "formats/paddle/cursor.h"
#include "formats/paddle/readers.h"
#include "platform/path.h"

namespace skiff::paddle {
namespace {

constexpr std::string_view kExportAdvice =
    "use the parameters that were exported together with this program";

void check_fit(const Variable& declared, const Shape& stored) {
  // Scales and states are often declared with a placeholder's shape.
  require(declared.shape.elements() <= 1 || declared.shape == stored,
          "the parameters belong to another model: expected the shape {}, found {}; {}",
          declared.shape, stored, kExportAdvice);
}

/// The next record, which must fit the declaration.
Tensor read_record(Cursor& in, const std::string& name, const Variable& declared) try {
  const auto skip_version = [&] {
    require(in.read<uint32_t>() == 0, "it is no Paddle tensor; {}", kExportAdvice);
  };
  skip_version();
  for (auto levels = in.read<uint64_t>(); levels > 0; --levels) in.take(in.read<uint64_t>());
  skip_version();
  const Variable stored = read_tensor_description(in.take(in.read<uint32_t>()));
  if (!stored.dtype) unsupported("it has an element type that Skiff lacks");
  require(stored.shape.is_fixed(), "it is damaged: its shape is {}", stored.shape);
  check_fit(declared, stored.shape);
  const auto element = static_cast<int64_t>(size_of(*stored.dtype));
  const Bytes data = in.take(static_cast<uint64_t>(checked_mul(stored.shape.elements(), element)));
  return make_parameter(name, stored.dtype, stored.shape, data);
} catch (const Error&) {
  rethrow_within(skiff::format("the parameter '{}'", name));
}

void read_combined(ProgramDesc& program, const ByName<Variable>& declared, Bytes bytes) {
  require(!as_text(bytes).starts_with('\x80'),
          "the parameters are a training checkpoint (a Python pickle, as paddle.save writes); "
          "export the model with paddle.jit.save, and use its .pdiparams file");
  Cursor in(bytes);
  for (const auto& [name, variable] : declared) {
    require(!in.rest().empty(),
            "the parameters are truncated or belong to another model: there are {} of the {} that "
            "the program needs; {}",
            program.parameters.size(), declared.size(), kExportAdvice);
    program.parameters[name] = read_record(in, name, variable);
  }
  require(in.rest().empty(),
          "the parameters belong to another model: {} bytes are left after the {} tensors that the "
          "program needs; {}",
          in.rest().size(), declared.size(), kExportAdvice);
}

bool stays_inside_folder(const std::string& name) {
  const std::filesystem::path path = platform::to_path(name);
  return !path.has_root_path() && name.find('\0') == std::string::npos &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

void read_separate(ProgramDesc& program, const ByName<Variable>& declared,
                   const std::string& folder) {
  Strings missing;
  // Any number of names can lead to one file, as "./w" or through links. It is read once.
  std::map<std::pair<uint64_t, uint64_t>, Tensor> by_file;
  for (const auto& [name, variable] : declared) {
    require(stays_inside_folder(name), "the parameter name '{}' leads out of the model's folder",
            name);
    const std::string path = folder + "/" + name;
    const std::optional<platform::FileStatus> status = platform::file_status(path);
    if (folder.empty() || !status) {
      missing.push_back(name);
      continue;
    }
    Tensor& tensor = by_file[{status->device, status->inode}];
    if (tensor) {
      check_fit(variable, tensor.shape());
    } else {
      const MappedFile file(path);
      Cursor in(file.bytes());
      tensor = read_record(in, name, variable);
      require(in.rest().empty(), "the file '{}' has {} bytes after its tensor; {}", path,
              in.rest().size(), kExportAdvice);
    }
    program.parameters[name] = tensor;
  }
  if (missing.empty()) return;
  require(missing.size() < declared.size(),
          "the program's {} parameters are missing: a Paddle model keeps its weights apart, in a "
          ".pdiparams file of the same name or in a file for each; put them beside the program",
          missing.size());
  fail(
      "{} of the program's {} parameter files are missing from '{}', first '{}'; copy the "
      "model's whole folder",
      missing.size(), declared.size(), folder, missing[0]);
}

}  // namespace

std::optional<DType> dtype_of_code(int64_t code) {
  switch (code) {
    case 0: return DType::kBool;
    case 1: return DType::kInt16;
    case 2: return DType::kInt32;
    case 3: return DType::kInt64;
    case 4: return DType::kFloat16;
    case 5: return DType::kFloat32;
    case 6: return DType::kFloat64;
    case 20: return DType::kUInt8;
    case 21: return DType::kInt8;
    case 22: return DType::kBFloat16;
    case 36: return DType::kUInt16;
    case 37: return DType::kUInt32;
    case 38: return DType::kUInt64;
    default: return std::nullopt;
  }
}

Tensor make_parameter(std::string_view name, std::optional<DType> dtype, const Shape& shape,
                      Bytes data) {
  if (!dtype) unsupported("the parameter '{}' has an element type that Skiff lacks", name);
  try {
    // A file's byte may hold any value, and a bool only 0 or 1.
    if (dtype == DType::kBool) return convert(Tensor::copy_of(DType::kUInt8, shape, data), *dtype);
    return Tensor::copy_of(*dtype, shape, data);
  } catch (const Error&) {
    rethrow_within(skiff::format("the parameter '{}' is damaged", name));
  }
}

void read_parameters(ProgramDesc& program, const Parameters& source) {
  ByName<Variable> declared;
  for (const Block& block : program.blocks) {
    for (const auto& [name, variable] : block.variables) {
      if (variable.parameter) declared.emplace(name, variable);
    }
  }
  if (source.combined.empty()) {
    read_separate(program, declared, source.folder);
  } else {
    read_combined(program, declared, source.combined);
  }
}

}  // namespace skiff::paddle
