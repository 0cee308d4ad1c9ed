// An open file, and the report of a system call that failed on one.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "base/error.h"

namespace skiff {

inline void check_call(bool succeeded, const char* action, const std::string& path) {
  if (!succeeded) fail("cannot {} '{}': {}", action, path, std::strerror(errno));
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  /// Negative if the file did not open.
  int get() const { return number_; }
  void reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

 private:
  int number_;
};

}  // namespace skiff
