#include "base/file_ledger.h"

#include <optional>
#include <utility>

#include "base/error.h"

namespace skiff {
namespace {

thread_local FileLedger* innermost_ledger = nullptr;

std::optional<NotedFile> noted(const std::string& path) {
  const std::optional<platform::FileStatus> status = platform::file_status(path);
  return status ? std::optional(NotedFile{path, *status}) : std::nullopt;
}

/// A model may outlive its file, whose inode then goes to the next file that is made. So the output
/// must also look as the input did, or still have its name.
bool would_replace(const platform::FileStatus& output, const NotedFile& input) {
  if (!output.is_same_file(input.status)) return false;
  if (output.bytes == input.status.bytes && output.modified == input.status.modified) return true;
  const std::optional<platform::FileStatus> now = platform::file_status(input.path);
  return now && output.is_same_file(*now);
}

}  // namespace

FileLedger::FileLedger(std::vector<NotedFile> inputs)
    : outer_(std::exchange(innermost_ledger, this)), inputs_(std::move(inputs)) {}

FileLedger::~FileLedger() { innermost_ledger = outer_; }

void FileLedger::keep_apart(const NotedFile& input, const NotedFile& output) {
  if (!would_replace(output.status, input)) return;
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
  const platform::File file(path);
  const auto count = static_cast<size_t>(std::min<uint64_t>(bytes, file.status().bytes));
  if (count == 0) return "";
  return {reinterpret_cast<const char*>(file.map(count).get()), count};
}

}  // namespace skiff
