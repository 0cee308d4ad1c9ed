// An open file, and the report of a system call that failed on one.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "skiff/error.h"

namespace skiff::platform {

[[noreturn]] inline void cannot(const char* action, const std::string& path, const char* cause) {
  throw Error(std::string("cannot ") + action + " '" + path + "': " + cause);
}

inline void check_call(bool succeeded, const char* action, const std::string& path) {
  if (!succeeded) cannot(action, path, std::strerror(errno));
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  /// Negative if the file did not open.
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

 private:
  int number_;
};

}  // namespace skiff::platform
