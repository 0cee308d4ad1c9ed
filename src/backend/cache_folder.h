#pragma once

#include <string>

#include "skiff/options.h"

namespace skiff {

/// The folder that Options::cache_dir and the environment name; empty if nothing is to be kept.
/// It may not exist yet, and may not be writable: a cache that fails is only a slower start.
std::string cache_folder(const Options& options);

}  // namespace skiff
