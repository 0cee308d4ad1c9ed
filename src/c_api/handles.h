// What lies behind the C interface's handles, and how exceptions become statuses.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/error.h"
#include "skiff/c_api.h"
#include "skiff/skiff.h"

struct skiff_limits : skiff::Limits {};
struct skiff_model : skiff::Model {};
struct skiff_options : skiff::Options {};

struct skiff_tensor {
  skiff::Tensor tensor;
  bool wrapped = false;
};

struct skiff_predictor {
  skiff::Predictor predictor;
  std::atomic<bool> cancelled = false;
  std::vector<skiff::Tensor> arguments;    ///< a run's inputs and outputs; kept to save allocating
  std::string device, precision, warning;  ///< the text last handed out
};

namespace skiff::c_api {

/// A mistake in the call itself: SKIFF_INVALID_ARGUMENT.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// Throws InvalidArgument. The pattern may have one field, for the name.
[[noreturn]] void reject(const char* pattern, const char* name);

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) reject("{} is NULL", name);
  return pointer;
}

/// Inside a catch block: keeps the message for skiff_last_error, and returns the status.
skiff_status note_failure() noexcept;

template <class Call>
skiff_status attempt(const Call& call) noexcept {
  try {
    call();
    return SKIFF_OK;
  } catch (...) {
    return note_failure();
  }
}

/// Stores the handle that `make` returns, or null.
template <class Handle, class Make>
skiff_status create(Handle** handle, const Make& make) noexcept {
  return attempt([&] {
    *given(handle, "the place for the new handle") = nullptr;
    *handle = make();
  });
}

}  // namespace skiff::c_api
