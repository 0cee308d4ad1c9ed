// The seam between Skiff and the Hugging Face hub.
//
// This layer decides which files to fetch. Addresses, the network, tokens and the cache are left to
// the hub's own client, huggingface_hub, behind python/skiff/_hub_client.py. The Python package
// calls that module, and the skiff program runs it in a Python. So no binary links a network
// library, and the libraries do not hold this layer at all.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::hub {

inline bool is_address(std::string_view source) { return source.starts_with("hf://"); }

/// A repository at one commit.
struct Snapshot {
  /// Its place in the cache, which holds only those files that have been downloaded.
  std::string folder;
  /// What the address names in it; empty for the whole.
  std::string path;
  std::vector<std::string> files;
};

/// Both throw Error.
struct Client {
  std::function<Snapshot(const std::string& address)> list;
  /// Into the `folder` that `list` gave for this address.
  std::function<void(const std::string& address, const std::string& folder,
                     const std::vector<std::string>& files)>
      download;
};

}  // namespace skiff::hub
