// What lies in a folder of pictures or samples. Content decides, and nothing that may be a picture
// or a sample is left out without a word.
#pragma once

#include <string>
#include <vector>

namespace skiff::cli {

struct FolderEntry {
  static constexpr size_t kStartBytes = 32;

  std::string name;
  std::string path;
  /// The first bytes; empty for anything but a file that can be read.
  std::string start;
  bool is_text = false;
};

/// Sorted by name, without the notes that macOS leaves beside files.
std::vector<FolderEntry> list_entries(const std::string& folder);

/// Warns that the entry is left out for not being `wanted`, such as "a .npy file". It is silent for
/// plain text, as labels and notes often lie among pictures.
void pass_over(const FolderEntry& entry, const char* wanted);

/// Whether both paths exist, and lead to one file or folder.
bool is_same_file(const std::string& a, const std::string& b);

std::string inside(const std::string& folder, const std::string& name);

}  // namespace skiff::cli
