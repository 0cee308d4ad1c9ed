#include "base/file_ledger.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <optional>
#include <utility>

#include "base/descriptor.h"

namespace skiff {
namespace {

thread_local FileLedger* innermost_ledger = nullptr;

std::optional<NotedFile> noted(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return NotedFile{path, status.st_dev, status.st_ino, status.st_size,
                   status.st_mtim.tv_sec ^ (int64_t{status.st_mtim.tv_nsec} << 32)};
}

bool share_an_inode(const NotedFile& a, const NotedFile& b) {
  return a.device == b.device && a.inode == b.inode;
}

/// A model may outlive its file, whose inode then goes to the next file that is made. So the output
/// must also look as the input did, or still have its name.
bool would_replace(const NotedFile& output, const NotedFile& input) {
  if (!share_an_inode(output, input)) return false;
  if (output.bytes == input.bytes && output.modified == input.modified) return true;
  const std::optional<NotedFile> now = noted(input.path);
  return now && share_an_inode(output, *now);
}

}  // namespace

FileLedger::FileLedger(std::vector<NotedFile> inputs)
    : outer_(std::exchange(innermost_ledger, this)), inputs_(std::move(inputs)) {}

FileLedger::~FileLedger() { innermost_ledger = outer_; }

void FileLedger::keep_apart(const NotedFile& input, const NotedFile& output) {
  if (!would_replace(output, input)) return;
  refusal_ = skiff::format("the output '{}' would replace the input '{}'; choose another name",
                           output.path, input.path);
  fail("{}", refusal_);
}

void note_input(const std::string& path) {
  if (innermost_ledger == nullptr) return;
  const std::optional<NotedFile> input = noted(path);
  if (!input) return;
  for (FileLedger* ledger = innermost_ledger; ledger != nullptr; ledger = ledger->outer_) {
    for (const NotedFile& output : ledger->outputs_) ledger->keep_apart(*input, output);
    ledger->inputs_.push_back(*input);
  }
}

void note_output(const std::string& path) {
  FileLedger* ledger = innermost_ledger;
  const std::optional<NotedFile> output = noted(path);
  if (ledger == nullptr || !output) return;
  for (const NotedFile& input : ledger->inputs_) ledger->keep_apart(input, *output);
  ledger->outputs_.push_back(*output);
}

void require_no_clash() {
  if (innermost_ledger == nullptr) return;
  require(innermost_ledger->refusal().empty(), "{}", innermost_ledger->refusal());
}

std::string peek_at_file(const std::string& path, size_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  check_call(file.get() >= 0, "open", path);
  std::string start(bytes, '\0');
  const ssize_t count = pread(file.get(), start.data(), bytes, 0);
  check_call(count >= 0, "read", path);
  start.resize(static_cast<size_t>(count));
  return start;
}

}  // namespace skiff
