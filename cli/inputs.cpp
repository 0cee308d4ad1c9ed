#include "cli/inputs.h"

#include <algorithm>
#include <optional>
#include <random>

#include "base/ascii.h"
#include "base/convert.h"
#include "base/error.h"
#include "base/file.h"
#include "base/file_ledger.h"
#include "base/parse.h"
#include "cli/folders.h"
#include "cli/npy.h"

namespace skiff::cli {
namespace {

/// For each of the model's inputs, the value that a flag gave it.
using Assignments = std::vector<std::optional<std::string>>;

std::string list_names(const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const TensorInfo& input : inputs) names.push_back("'" + input.name + "'");
  return names.empty() ? "none" : join(names, ", ");
}

/// Splits "NAME=VALUE" by the model's own names, because both sides may hold an equals sign.
std::pair<size_t, std::string> split_assignment(const std::vector<TensorInfo>& inputs,
                                                const std::string& text) {
  for (size_t equals = text.rfind('='); equals != std::string::npos && equals > 0;
       equals = text.rfind('=', equals - 1)) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (inputs[index].name == text.substr(0, equals)) return {index, text.substr(equals + 1)};
    }
  }
  const size_t equals = text.find('=');
  require(equals == std::string::npos || is_file(text), "the model has no input '{}'; it has {}",
          text.substr(0, equals), list_names(inputs));
  if (inputs.size() == 1) return {0, text};
  throw UsageError(skiff::format("say which input '{}' is for, as NAME={}; the model has {}", text,
                                 text, list_names(inputs)));
}

Assignments assign(const std::vector<TensorInfo>& inputs, const std::vector<std::string>& texts) {
  Assignments values(inputs.size());
  for (const std::string& text : texts) {
    const auto [index, value] = split_assignment(inputs, text);
    if (values[index]) {
      throw UsageError(skiff::format("input '{}' is given twice", inputs[index].name));
    }
    values[index] = value;
  }
  return values;
}

/// "1x3x224x224" or "1,3,224,224"; nothing at all is a scalar.
Shape parse_shape(const std::string& text) {
  Shape shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t stop = std::min(text.find_first_of("xX,", start), text.size());
    const int64_t size = parse_integer<int64_t>(text.substr(start, stop - start)).value_or(-1);
    if (size < 0) {
      throw UsageError(skiff::format("expected a shape like 1x3x224x224, found '{}'", text));
    }
    shape.push_back(size);
    start = stop + 1;
  }
  return shape;
}

Shape declared_shape(const TensorInfo& input) {
  Shape shape = input.shape.value_or(Shape{kFree, kFree});
  if (shape.rank() > 0 && shape[0] == kFree) shape[0] = 1;
  if (shape.is_fixed()) return shape;
  throw OpenShape(skiff::format("input '{}' has a free shape; give --shape {}=SIZExSIZE... or -i",
                                input.name, input.name));
}

Tensor generate(DType dtype, const Shape& shape) {
  if (!is_float(dtype)) return Tensor::zeros(dtype, shape);
  Tensor tensor(DType::kFloat32, shape);
  std::minstd_rand random;
  for (float& value : tensor.values<float>()) value = static_cast<float>(random() >> 7) * 0x1p-24F;
  return convert(tensor, dtype);
}

Tensor make_input(const TensorInfo& input, const std::optional<std::string>& file,
                  const std::optional<std::string>& shape, Unnamed unnamed) {
  if (file) {
    Tensor tensor = read_npy(*file);
    require(!shape || parse_shape(*shape) == tensor.shape(), "'{}' has shape {}, but --shape is {}",
            *file, tensor.shape(), shape.value_or(""));
    return tensor;
  }
  if (shape) return generate(input.dtype, parse_shape(*shape));
  if (unnamed == Unnamed::kGenerate) return generate(input.dtype, declared_shape(input));
  throw UsageError(
      skiff::format("input '{}' is missing; give -i {}=FILE.npy", input.name, input.name));
}

bool has_npy_extension(const std::string& name) {
  return name.size() > 4 && lower_case(name).ends_with(".npy");
}

/// One that only has the name is damaged, and gets its error when it is read.
bool is_npy(const FolderEntry& entry) {
  return starts_an_npy(entry.start) ||
         (has_npy_extension(entry.name) && entry.name[0] != '.' && !is_folder(entry.path));
}

/// The -i arguments for an entry of the samples' folder: a file, or a folder of files NAME.npy.
/// What is neither goes to `others`.
std::vector<std::string> files_of_sample(const FolderEntry& sample,
                                         std::vector<FolderEntry>& others) {
  if (is_npy(sample)) {
    note_input(sample.path);
    return {sample.path};
  }
  std::vector<std::string> files;
  const size_t earlier_others = others.size();
  for (const FolderEntry& entry :
       is_folder(sample.path) ? list_entries(sample.path) : std::vector<FolderEntry>()) {
    if (!is_npy(entry)) {
      others.push_back(entry);
      continue;
    }
    note_input(entry.path);
    const size_t stem = entry.name.size() - (has_npy_extension(entry.name) ? 4 : 0);
    files.push_back(skiff::format("{}={}", entry.name.substr(0, stem), entry.path));
  }
  if (files.empty()) {
    others.resize(earlier_others);
    others.push_back(sample);
  }
  return files;
}

}  // namespace

Flags model_flags(ModelArguments& arguments, const Flags& more) {
  Flags flags = {
      {"model", "PATH", "A model's file, folder or prefix", &arguments.path, kRequired},
      {"-i,--input", "[NAME=]FILE", "An input, from a .npy file", &arguments.files},
      {"--shape", "[NAME=]SHAPE", "A generated input of this shape, such as 1x3x224x224",
       &arguments.shapes},
  };
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

NamedTensors gather_inputs(const Model& model, const ModelArguments& arguments, Unnamed unnamed) {
  const std::vector<TensorInfo>& inputs = model.inputs();
  const Assignments files = assign(inputs, arguments.files);
  const Assignments shapes = assign(inputs, arguments.shapes);
  NamedTensors tensors;
  for (size_t index = 0; index < inputs.size(); ++index) {
    tensors.push_back(
        {inputs[index].name, make_input(inputs[index], files[index], shapes[index], unnamed)});
  }
  return tensors;
}

std::vector<SampleFiles> list_samples(const std::string& folder, const ModelArguments& shared) {
  std::vector<SampleFiles> samples;
  std::vector<FolderEntry> others;
  for (const FolderEntry& entry : list_entries(folder)) {
    SampleFiles sample{entry.path, shared};
    const std::vector<std::string> files = files_of_sample(entry, others);
    sample.arguments.files.insert(sample.arguments.files.end(), files.begin(), files.end());
    if (!files.empty()) samples.push_back(sample);
  }
  if (samples.empty()) return {};
  for (const FolderEntry& other : others) pass_over(other, "a .npy file");
  return samples;
}

}  // namespace skiff::cli
