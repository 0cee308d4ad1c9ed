// The keys and values in a model's file.
#pragma once

#include <map>
#include <string>

namespace skiff::vision {

using Metadata = std::map<std::string, std::string>;

/// Empty where the key is absent.
inline std::string value_at(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

}  // namespace skiff::vision
