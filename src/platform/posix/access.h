// Who may use a file, between its owner and everyone: groups and access lists, which each kernel
// has in its own way.
#pragma once

#include <sys/stat.h>

#include <string>

namespace skiff::platform {

/// Whether its group or its access list lets another user write.
bool shares_writing(const std::string& path, const struct stat& status);

/// Gives `file` the access list of `earlier`, in place of the one from its folder. Returns the bits
/// of a mode that it may then have without letting in anyone whom `earlier` kept out.
mode_t copy_access_list(const std::string& earlier, int file, bool keeps_group);

}  // namespace skiff::platform
