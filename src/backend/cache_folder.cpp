#include "backend/cache_folder.h"

#include <cstdlib>

namespace skiff {

std::string cache_folder(const Options& options) {
  const auto variable = [](const char* name, const char* suffix) {
    const char* value = std::getenv(name);
    return value == nullptr || *value == '\0' ? std::string() : std::string(value) + suffix;
  };
  std::string folder = options.cache_dir;
  if (folder.empty()) folder = variable("SKIFF_CACHE_DIR", "");
  if (folder.empty()) folder = variable("XDG_CACHE_HOME", "/skiff");
  if (folder.empty()) folder = variable("HOME", "/.cache/skiff");
  return folder == "off" ? "" : folder;
}

}  // namespace skiff
