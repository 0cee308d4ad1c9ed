// A loaded network.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "skiff/limits.h"
#include "skiff/tensor.h"

namespace skiff {

struct CustomOperator;

/// A model's input or output.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  /// kFree marks a free dimension. Absent where the file does not even fix the rank.
  std::optional<Shape> shape;
};

/// Immutable and cheap to copy. Its predictors share its weights, packed ones included.
class SKIFF_API Model {
 public:
  /// Opens a file, a folder, or the prefix that a model's files share. The content decides the
  /// format. Throws Unsupported, with every missing operator, or Error.
  static Model load(const std::string& path);
  /// The same from memory, which is copied. Paddle keeps its weights apart, in `parameters`.
  static Model load(std::span<const std::byte> model, std::span<const std::byte> parameters = {});
  /// The same two within other limits than the defaults. They hold for its predictors too.
  static Model load(const std::string& path, const Limits& limits);
  static Model load(std::span<const std::byte> model, std::span<const std::byte> parameters,
                    const Limits& limits);
  /// The same two with operators of the caller's own (custom_operator.h), which the model keeps.
  static Model load(const std::string& path, const Limits& limits,
                    const std::vector<CustomOperator>& operators);
  static Model load(std::span<const std::byte> model, std::span<const std::byte> parameters,
                    const Limits& limits, const std::vector<CustomOperator>& operators);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// "onnx", "paddle", "paddle-json", "paddle-lite" or "skiff".
  const std::string& format() const;
  /// The file that held the graph; empty for a model from memory.
  const std::string& path() const;
  /// The key-value pairs that the file carries, such as ONNX's metadata_props.
  const std::map<std::string, std::string>& metadata() const;

  /// Opaque outside the library.
  struct State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace skiff
