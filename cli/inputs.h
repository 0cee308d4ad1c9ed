// A model and its input tensors, as the command line names them: MODEL, -i and --shape.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "skiff/predictor.h"

namespace skiff::cli {

struct ModelArguments {
  std::string path;
  std::vector<std::string> files;   ///< "[NAME=]FILE.npy"
  std::vector<std::string> shapes;  ///< "[NAME=]1x3x224x224"
};

/// The flags that fill `arguments`, followed by the command's own.
Flags model_flags(ModelArguments& arguments, const Flags& more = {});

/// An input that neither flag names, and whose shape the model leaves open.
class OpenShape : public UsageError {
 public:
  using UsageError::UsageError;
};

/// What becomes of an input that neither flag names.
enum class Unnamed {
  kRefuse,
  kGenerate,  ///< at its declared shape, with 1 for a free batch size; else throws OpenShape
};

/// The inputs in the model's order. One that has a shape but no file gets seeded random values
/// in [0, 1), or zeros if it holds integers, which may be indices.
NamedTensors gather_inputs(const Model& model, const ModelArguments& arguments, Unnamed unnamed);

/// One set of inputs in a folder of them: a .npy file, or a folder of NAME.npy files.
struct SampleFiles {
  std::string path;
  ModelArguments arguments;  ///< with what all samples share
};
/// If there are any, it warns of whatever else may have been meant as one.
std::vector<SampleFiles> list_samples(const std::string& folder, const ModelArguments& shared);

}  // namespace skiff::cli
