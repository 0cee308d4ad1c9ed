#include "cli/folders.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/file.h"
#include "base/file_ledger.h"
#include "cli/output.h"
#include "platform/path.h"

namespace skiff::cli {
namespace {

constexpr size_t kPeekedBytes = 4096;

std::string start_of(const std::string& path) {
  try {
    return is_file(path) ? peek_at_file(path, kPeekedBytes) : "";
  } catch (const Error&) {
    return "";  // it is named later, by an error or by pass_over
  }
}

/// Netpbm, SVG, XPM, XBM, PostScript, PDF and Radiance files may begin as text.
bool is_picture_in_text(std::string_view start) {
  if (start.size() > 2 && start[0] == 'P' &&
      std::string_view("1234567Ff").find(start[1]) != start.npos &&
      std::isspace(static_cast<unsigned char>(start[2])) != 0) {
    return true;
  }
  constexpr std::string_view kMarks[] = {"<svg", "/* XPM", "_bits[]", "%!PS", "%PDF", "#?RADIANCE"};
  return std::ranges::any_of(kMarks,
                             [&](std::string_view mark) { return start.find(mark) != start.npos; });
}

bool is_plain_text(std::string_view start) {
  const auto is_binary = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
  return !start.empty() && std::ranges::none_of(start, is_binary) && !is_picture_in_text(start);
}

}  // namespace

std::vector<FolderEntry> list_entries(const std::string& folder) {
  std::vector<FolderEntry> entries;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = inside(folder, name);
    std::string start = start_of(path);
    const bool is_apple_double = start.starts_with(std::string_view("\0\5\x16\7", 4));
    if (is_apple_double || name == ".DS_Store") continue;
    const bool is_text = is_plain_text(start);
    start.resize(std::min(start.size(), FolderEntry::kStartBytes));
    entries.push_back({name, path, start, is_text});
  }
  return entries;
}

void pass_over(const FolderEntry& entry, const char* wanted) {
  std::error_code unknown;
  if (entry.is_text || std::filesystem::file_size(platform::to_path(entry.path), unknown) == 0)
    return;
  print_warnings(
      {is_folder(entry.path)
           ? skiff::format("passed over the folder '{}'", entry.path)
           : skiff::format("passed over '{}', which cannot be read as {}", entry.path, wanted)});
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(platform::to_path(a), platform::to_path(b), absent);
}

std::string inside(const std::string& folder, const std::string& name) {
  return folder + (folder.ends_with('/') ? "" : "/") + name;
}

}  // namespace skiff::cli
