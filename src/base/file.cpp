#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/descriptor.h"
#include "base/file_ledger.h"
#include "base/parts.h"

namespace skiff {
namespace {

mode_t kind_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  check_call(file.get() >= 0 && fstat(file.get(), &status) == 0, "open", path);
  require(S_ISREG(status.st_mode), "cannot open '{}': it is not a regular file", path);
  if constexpr (!kIsTrimmed) note_input(path);  // a trimmed library writes no output
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  check_call(data != MAP_FAILED, "read", path);
  bytes_ = {static_cast<const std::byte*>(data), size};
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::evict(Bytes part) const {
  if (part.empty() || part.data() < bytes_.data() || part.data() >= bytes_.data() + bytes_.size()) {
    return;
  }
  const size_t into_page = static_cast<size_t>(part.data() - bytes_.data()) % getpagesize();
  madvise(const_cast<std::byte*>(part.data() - into_page), part.size() + into_page, MADV_DONTNEED);
}

std::vector<std::string> read_lines(const std::string& path) {
  const MappedFile file(path);
  std::string_view text = as_text(file.bytes());
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
          "'{}' is UTF-16 text; save it as UTF-8", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

bool is_file(const std::string& path) { return kind_of(path) == S_IFREG; }
bool is_folder(const std::string& path) { return kind_of(path) == S_IFDIR; }

std::vector<std::string> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  check_call(folder != nullptr, "list", path);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

void make_folders(const std::string& path) {
  if (is_folder(path)) return;
  if (const std::string parent = folder_of(path); parent != path) make_folders(parent);
  check_call(mkdir(path.c_str(), 0777) == 0 || (errno == EEXIST && is_folder(path)),
             "make the folder", path);
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string name_of(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

}  // namespace skiff
