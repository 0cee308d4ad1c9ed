// The extension module skiff._native, and the conversions that its parts share.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "skiff/skiff.h"

namespace skiff::python {
namespace {

nb::str decode(std::string_view text, const char* on_error) {
  PyObject* result =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), on_error);
  if (result == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

void raise_as(const char* type, const Error& error) {
  const nb::object python_type = nb::module_::import_("skiff._errors").attr(type);
  PyErr_SetObject(python_type.ptr(), decode(error.what(), "backslashreplace").ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Unsupported& error) {
    raise_as("Unsupported", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;  // also for the types that NumPy itself lacks
  if (is_float(dtype) && dtype != DType::kBFloat16) code = Code::Float;
  if (is_signed_integer(dtype)) code = Code::Int;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

nb::object as_ml_dtype(const nb::object& array, DType dtype) {
  return array.attr("view")(nb::module_::import_("ml_dtypes").attr(to_python(to_string(dtype))));
}

/// Unlike numpy.from_dlpack, this takes bfloat16 too.
nb::object view_dlpack(const nb::ndarray<nb::ro, nb::device::cpu>& tensor) {
  using Held = std::remove_cvref_t<decltype(tensor)>;
  const bool bfloat16 = tensor.dtype().code == static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat);
  auto* kept = new Held(tensor);
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Held*>(held); });
  const std::vector<size_t> sizes(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  const nb::object array = nb::cast(nb::ndarray<nb::numpy, nb::ro>(
      tensor.data() != nullptr ? tensor.data() : kept, sizes.size(), sizes.data(), owner,
      tensor.stride_ptr(), bfloat16 ? to_dlpack(DType::kBFloat16) : tensor.dtype()));
  return bfloat16 ? as_ml_dtype(array, DType::kBFloat16) : array;
}

}  // namespace

bool Signals::poll() {
  if (!may_be_main_thread_) return false;
  const nb::gil_scoped_acquire acquired;
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    // Only the main thread gets signals, so no other need take the GIL again.
    const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
    may_be_main_thread_ =
        nb::cast<unsigned long>(main_thread.attr("ident")) == PyThread_get_thread_ident();
  } catch (const nb::python_error&) {
    raised_ = std::current_exception();
  }
  return static_cast<bool>(raised_);
}

nb::str to_python(std::string_view text) { return decode(text, "surrogateescape"); }

std::string from_python(const nb::str& text) {
  PyObject* encoded = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (encoded == nullptr) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

std::map<std::string, std::string> text_map(const nb::dict& texts) {
  std::map<std::string, std::string> map;
  for (const auto [key, value] : texts) {
    map.emplace(from_python(nb::cast<nb::str>(key)), from_python(nb::cast<nb::str>(value)));
  }
  return map;
}

nb::object to_numpy(const Tensor& tensor) {
  auto* kept = new Tensor(tensor);
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  std::array<size_t, Shape::kMaxRank> sizes{};
  std::copy(tensor.shape().begin(), tensor.shape().end(), sizes.begin());
  // An empty tensor may have no address, and NumPy wants one.
  void* data = kept->data() != nullptr ? kept->data() : kept;
  nb::object array = nb::cast(nb::ndarray<nb::numpy>(data, tensor.shape().rank(), sizes.data(),
                                                     owner, nullptr, to_dlpack(tensor.dtype())));
  const bool numpy_lacks_type = tensor.dtype() == DType::kBFloat16 || is_narrow(tensor.dtype());
  return numpy_lacks_type ? as_ml_dtype(array, tensor.dtype()) : array;
}

}  // namespace skiff::python

NB_MODULE(_native, module) {
  using namespace skiff::python;
  nb::set_leak_warnings(false);  // objects that live until exit are the application's business
  nb::register_exception_translator(translate_error);
  module.attr("version") = skiff::version();
  module.def("view_dlpack", view_dlpack);
  bind_options(module);
  bind_core(module);
  bind_decoder(module);
  bind_vision(module);
  bind_hub(module);
  bind_pack(module);
  bind_quantize(module);
}
