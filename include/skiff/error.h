// The exceptions that Skiff throws.
#pragma once

#include <stdexcept>

#include "skiff/export.h"

namespace skiff {

/// A bad model, input or option, or a failing device. The message names the cause.
class SKIFF_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A valid model that needs an operator, attribute or type that Skiff lacks.
class SKIFF_API Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace skiff
