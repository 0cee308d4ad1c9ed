// Libraries that are loaded at run time. None is ever unloaded, as drivers keep threads of their
// own.
#pragma once

#include <optional>
#include <string>

namespace skiff::platform {

class Library {
 public:
  /// By its path, or by its name alone. If it does not load, `cause` says why.
  static std::optional<Library> open(const std::string& name, std::string& cause);
  /// All that the program links, or the plugin that holds Skiff, and any tool that was preloaded.
  static Library linked();

  /// Null if it has no such function.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(find_address(name));
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* find_address(const char* name) const;

  void* handle_;
};

/// The program or shared library that holds this code; empty if the system does not say.
std::string own_binary();

}  // namespace skiff::platform
