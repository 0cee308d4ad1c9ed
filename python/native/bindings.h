// The native half of the Python package. It speaks in tuples and bytes; the modules in
// python/skiff give them names, types and documentation.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "backend/cancellation.h"
#include "base/error.h"
#include "platform/process.h"
#include "skiff/custom_operator.h"
#include "skiff/predictor.h"

namespace skiff::python {

namespace nb = nanobind;

/// Names in model files need not be UTF-8. Python's surrogate escapes carry any bytes both ways.
nb::str to_python(std::string_view text);
std::string from_python(const nb::str& text);

std::map<std::string, std::string> text_map(const nb::dict& texts);

/// Lets Python's signal handlers run in the midst of a long call. One that raises, as Ctrl-C's
/// does, stops the call.
class Signals {
 public:
  Signals() : scope_([this] { return poll(); }) {}

  /// Call it with the GIL.
  void raise_if_interrupted() const {
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  bool poll();

  InterruptScope scope_;
  std::exception_ptr raised_;
  bool may_be_main_thread_ = true;
};

/// Carries the exception of a custom operator's function past the library, which knows only Error.
class OperatorFailure {
 public:
  OperatorFailure();
  OperatorFailure(const OperatorFailure&) = delete;
  OperatorFailure& operator=(const OperatorFailure&) = delete;
  ~OperatorFailure();

  /// Inside a catch block: keeps the exception for the innermost call on this thread.
  static void keep();
  /// Call it with the GIL. It raises `error` from the exception that was kept, if any; or that
  /// itself, if it is no Exception, as KeyboardInterrupt is not.
  void raise_as_cause_of(const Error& error) const;

 private:
  OperatorFailure* outer_;
  std::exception_ptr raised_;
};

template <class Work>
auto without_gil(const Work& work) {
  Signals signals;
  OperatorFailure failure;
  try {
    const nb::gil_scoped_release released;
    return work();
  } catch (const Error& error) {
    signals.raise_if_interrupted();
    failure.raise_as_cause_of(error);
    throw;
  }
}

/// A NumPy array that shares the tensor's elements and keeps them alive.
nb::object to_numpy(const Tensor& tensor);

/// Copies a list of (name, dtype's name, contiguous array).
NamedTensors copy_inputs(const nb::list& items);

DType dtype_named(std::string_view name);

/// From a list of (name, shape function, kernel), as python/skiff/_custom.py makes them.
std::vector<CustomOperator> custom_operators(const nb::list& items);

/// Makes the Python threads that share an object take turns.
class Turns {
 public:
  /// Does the work without the GIL, which is dropped first so that waiting blocks nobody else.
  template <class Work>
  auto take(const Work& work) {
    // A thread that had the turn at a fork does not exist in the child, and never gives it back.
    if (fork_watch_.has_forked()) {
      fork_watch_ = {};
      std::construct_at(&mutex_);
      is_busy_ = false;
    }
    // The lock is recursive only so that a signal handler's call can be refused, and not hang.
    return without_gil([&] {
      const std::lock_guard turn(mutex_);
      require(!std::exchange(is_busy_, true), "a signal handler cannot use what it interrupted");
      const std::unique_ptr<bool, void (*)(bool*)> done(&is_busy_,
                                                        [](bool* busy) { *busy = false; });
      return work();
    });
  }

 private:
  std::recursive_mutex mutex_;
  bool is_busy_ = false;
  platform::ForkWatch fork_watch_;  ///< guarded by the GIL
};

/// A list of `convert(item)` for each item.
template <class Range, class Convert>
nb::list list_of(const Range& items, Convert convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

/// These two bind Options and Limits, then Model and Predictor, which other bindings may then take
/// as arguments.
void bind_options(nb::module_& module);
void bind_core(nb::module_& module);
/// Binds images and the picture tasks.
void bind_vision(nb::module_& module);
void bind_hub(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_quantize(nb::module_& module);

}  // namespace skiff::python
