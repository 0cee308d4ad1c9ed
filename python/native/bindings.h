// The native half of the Python package. It speaks in tuples and bytes; the modules in
// python/skiff give them names, types and documentation.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "skiff/predictor.h"

namespace skiff::python {

namespace nb = nanobind;

/// Names in model files need not be UTF-8. Python's surrogate escapes carry any bytes both ways.
nb::str to_python(std::string_view text);
std::string from_python(const nb::str& text);

std::map<std::string, std::string> text_map(const nb::dict& texts);

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A NumPy array that shares the tensor's elements and keeps them alive.
nb::object to_numpy(const Tensor& tensor);

/// Copies a list of (name, dtype's name, contiguous array).
NamedTensors copy_inputs(const nb::list& items);

/// Makes the Python threads that share an object take turns.
class Turns {
 public:
  /// Does the work without the GIL, which is dropped first so that waiting blocks nobody else.
  template <class Work>
  auto take(const Work& work) {
    // A thread that had the turn at a fork does not exist in the child, and never gives it back.
    const pid_t current = getpid();
    if (std::exchange(process_, current) != current) std::construct_at(&mutex_);
    const nb::gil_scoped_release released;
    const std::lock_guard turn(mutex_);
    return work();
  }

 private:
  std::mutex mutex_;
  pid_t process_ = getpid();  ///< guarded by the GIL
};

/// A list of `convert(item)` for each item.
template <class Range, class Convert>
nb::list list_of(const Range& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

/// Binds Model, Options and Predictor, which other bindings may then take as arguments.
void bind_core(nb::module_& module);
/// Binds images and the picture tasks.
void bind_vision(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_quantize(nb::module_& module);

}  // namespace skiff::python
