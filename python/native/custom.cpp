// Custom operators in Python. The library calls them without the GIL, so each call takes it.
#include "bindings.h"

namespace skiff::python {
namespace {

thread_local OperatorFailure* innermost_failure = nullptr;

/// A Python function that any thread may copy, call and drop.
class SharedFunction {
 public:
  explicit SharedFunction(nb::object function)
      : function_(function.release().ptr(), [](PyObject* object) {
          if (!nb::is_alive()) return;
          const nb::gil_scoped_acquire acquired;
          Py_DECREF(object);
        }) {}

  /// `work` gets the function, and holds the GIL.
  template <class Work>
  auto call(const Work& work) const {
    const nb::gil_scoped_acquire acquired;
    try {
      return work(nb::handle(function_.get()));
    } catch (const nb::python_error& error) {
      OperatorFailure::keep();
      const nb::object describe = nb::module_::import_("skiff._custom").attr("describe");
      throw Error(from_python(nb::cast<nb::str>(describe(error.value()))));
    }
  }

 private:
  std::shared_ptr<PyObject> function_;
};

/// Python may keep an array, as a traceback does, so it never gets memory that is only lent.
nb::object read_only_array(const Tensor& tensor) {
  if (!tensor) return nb::none();
  nb::object array = to_numpy(tensor.owner() ? tensor : tensor.clone());
  array.attr("flags").attr("writeable") = false;
  return array;
}

nb::dict attribute_dict(const NodeAttributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes.values) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      const nb::object array = read_only_array(*tensor);
      dict[to_python(name)] = tensor->shape().rank() == 0 ? array.attr("item")() : array;
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      dict[to_python(name)] = to_python(*text);
    } else {
      dict[to_python(name)] = list_of(attributes.texts(name), to_python);
    }
  }
  return dict;
}

/// (dtype's name, sizes or None), where -1 is a free size.
nb::object type_tuple(const TensorType& type) {
  if (!type.is_present) return nb::none();
  nb::object sizes = nb::none();
  if (type.shape) sizes = list_of(*type.shape, [](int64_t size) { return size; });
  return nb::make_tuple(to_python(to_string(type.dtype)), sizes);
}

TensorType type_of_tuple(nb::handle tuple) {
  TensorType type{dtype_named(nb::cast<const char*>(tuple[0]))};
  const nb::object sizes = tuple[1];
  if (sizes.is_none()) return type;
  type.shape = Shape();
  for (const nb::handle size : sizes) type.shape->push_back(nb::cast<int64_t>(size));
  return type;
}

CustomOperator python_operator(nb::handle item) {
  const SharedFunction shape{nb::object(item[1])};
  const SharedFunction kernel{nb::object(item[2])};
  const auto infer = [shape](std::span<const TensorType> inputs, const NodeAttributes& attributes) {
    return shape.call([&](nb::handle function) {
      std::vector<TensorType> types;
      const nb::object given = function(list_of(inputs, type_tuple), attribute_dict(attributes));
      for (const nb::handle tuple : given) types.push_back(type_of_tuple(tuple));
      return types;
    });
  };
  const auto run = [kernel](std::span<const Tensor> inputs, const NodeAttributes& attributes) {
    return kernel.call([&](nb::handle function) {
      std::vector<Tensor> outputs;
      const nb::object given =
          function(list_of(inputs, read_only_array), attribute_dict(attributes));
      for (NamedTensor& output : copy_inputs(nb::cast<nb::list>(given))) {
        outputs.push_back(std::move(output.tensor));
      }
      return outputs;
    });
  };
  return {from_python(nb::cast<nb::str>(item[0])), infer, run};
}

}  // namespace

OperatorFailure::OperatorFailure() : outer_(std::exchange(innermost_failure, this)) {}

OperatorFailure::~OperatorFailure() { innermost_failure = outer_; }

void OperatorFailure::keep() {
  if (innermost_failure != nullptr) innermost_failure->raised_ = std::current_exception();
}

void OperatorFailure::raise_as_cause_of(const Error& error) const {
  if (!raised_) return;
  try {
    std::rethrow_exception(raised_);
  } catch (nb::python_error& cause) {
    if (!cause.matches(PyExc_Exception)) throw;
    const nb::object type = nb::module_::import_("skiff._errors").attr("Error");
    nb::raise_from(cause, type, "%s", error.what());
  }
}

std::vector<CustomOperator> custom_operators(const nb::list& items) {
  std::vector<CustomOperator> operators;
  for (const nb::handle item : items) operators.push_back(python_operator(item));
  return operators;
}

}  // namespace skiff::python
