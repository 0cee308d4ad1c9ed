#pragma once

#include <new>
#include <stdexcept>

#include "base/error.h"

namespace skiff {

/// Wraps a public call, so that a container that cannot grow throws Error like everything else.
template <class Call>
decltype(auto) guarded(const Call& call) {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    fail("out of memory");
  } catch (const std::length_error&) {
    fail("out of memory");
  }
}

}  // namespace skiff
