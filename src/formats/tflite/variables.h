// What a model keeps from run to run: resource variables, and the variable tensors of the
// recurrent operators. A graph has no memory, so those that can change become inputs and outputs.
#pragma once

#include <set>

#include "builder/builder.h"
#include "formats/tflite/schema.h"

namespace skiff::tflite {

struct Variable {
  std::string name;
  Type type;  ///< float32 for a quantised one
  Var value;  ///< at this point of the model, in the file's order; absent for zeros at the start
};

class Variables {
 public:
  /// Makes `state` of what the subgraphs in `used` may read or change, once those in `initializers`
  /// have run. A resource that no other subgraph of the model assigns stays a constant.
  void find_state(const ModelDef& model, const std::set<int64_t>& used,
                  const std::set<int64_t>& initializers);

  Var read(const std::string& resource) const;
  void assign(const std::string& resource, Var value);
  Var read(const TensorDef& tensor) const { return state[index_of(tensor)].value; }
  void assign(const TensorDef& tensor, Var value) { state[index_of(tensor)].value = value; }

  bool starts_as_zeros() const;
  /// Of `state`, for control flow to carry.
  Vars values() const;
  void set_values(std::span<const Var> values);

  std::vector<Variable> state;

 private:
  size_t index_of(const TensorDef& tensor) const;
  void add_resource(const std::string& resource, const TensorDef& declared);

  bool is_initialized_ = false;
  std::map<std::string, Var> constants_;
  std::map<std::string, size_t> resources_;
  std::map<const TensorDef*, size_t> tensors_;
};

/// The variable that a VAR_HANDLE names.
std::string resource_name(const OperatorDef& handle);

}  // namespace skiff::tflite
