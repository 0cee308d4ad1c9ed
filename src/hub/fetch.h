// Downloads what an hf:// address names, unless it is cached, and gives its local path.
#pragma once

#include <string>

#include "hub/client.h"

namespace skiff::hub {

/// One model's graph, weights and settings, and no more: its other variants can be huge.
std::string fetch_model(const Client& client, const std::string& address);

/// One file. A settings file brings those that are read with it.
std::string fetch_file(const Client& client, const std::string& address);

}  // namespace skiff::hub
