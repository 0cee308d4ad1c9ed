// What lies behind the C interface's handles, and how exceptions become statuses. It is all
// inline, since the library of the picture tasks uses it too.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "skiff/c_custom_operator.h"
#include "skiff/skiff.h"

struct skiff_limits : skiff::Limits {};
struct skiff_model : skiff::Model {};
struct skiff_operators : std::vector<skiff::CustomOperator> {};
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
[[noreturn]] inline void reject(const char* pattern, const char* name) {
  throw InvalidArgument(skiff::format(pattern, name));
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) reject("{} is NULL", name);
  return pointer;
}

/// These two throw InvalidArgument. A size may be as small as `least`.
DType to_dtype(skiff_dtype code);
Shape to_shape(const int64_t* sizes, int32_t rank, int64_t least = 0);

/// Calls `release`, if it is not null, when the last copy goes; or at once, if it cannot be made,
/// and is then null.
std::shared_ptr<const void> release_later(skiff_release* release, void* context) noexcept;

/// Inside a catch block: keeps the message for skiff_last_error, and returns the status.
inline skiff_status note_failure() noexcept {
  const auto note = [](skiff_status status, const char* message) {
    skiff_set_last_error(message);
    return status;
  };
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return note(SKIFF_INVALID_ARGUMENT, error.what());
  } catch (const Unsupported& error) {
    return note(SKIFF_UNSUPPORTED, error.what());
  } catch (const std::bad_alloc&) {
    return note(SKIFF_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return note(SKIFF_ERROR, error.what());
  } catch (...) {
    return note(SKIFF_ERROR, "a driver or a callback threw an unknown exception");
  }
}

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

/// Keeps what `ask` returns in `kept`. Null if memory runs out.
template <class Ask>
const char* keep(std::string& kept, const Ask& ask) {
  return attempt([&] { kept = ask(); }) == SKIFF_OK ? kept.c_str() : nullptr;
}

/// Null past the last of the source's warnings.
template <class Source>
const char* keep_warning(std::string& kept, const Source& source, size_t index) {
  const char* text = keep(kept, [&] {
    const std::vector<std::string> warnings = source.warnings();
    return index < warnings.size() ? warnings[index] : "";
  });
  return kept.empty() ? nullptr : text;
}

/// From null, or from keys and values in turn and then a null.
inline std::map<std::string, std::string> text_pairs(const char* const* texts, const char* value) {
  std::map<std::string, std::string> pairs;
  for (; texts != nullptr && texts[0] != nullptr; texts += 2)
    pairs[texts[0]] = given(texts[1], value);
  return pairs;
}

}  // namespace skiff::c_api
