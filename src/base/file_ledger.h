// Keeps a command or a call from replacing a file that it reads, under any of that file's names.
//
//   FileLedger ledger;
//   note_output("out.skiff");
//   read_lines("link-to-out.skiff");  // throws Error
//
// Every MappedFile notes itself, so a reader need not know of this. Outputs are named, and not
// taken from write_file, because caches and scratch files are rightly read and then rewritten. The
// two may come in either order, so a clash is refused before the work is done.
//
// Each shared library has its own copy of this layer, and a ledger sees only that library's files.
#pragma once

#include <string>
#include <vector>

#include "platform/file.h"

namespace skiff {

/// A regular file, as it was when it was noted.
struct NotedFile {
  std::string path;
  platform::FileStatus status;
};

/// Covers its thread for as long as it lives. Ledgers nest.
class FileLedger {
 public:
  /// `inputs` were read earlier, as a loaded model's files were.
  explicit FileLedger(std::vector<NotedFile> inputs = {});
  FileLedger(const FileLedger&) = delete;
  FileLedger& operator=(const FileLedger&) = delete;
  ~FileLedger();

  const std::vector<NotedFile>& inputs() const { return inputs_; }
  /// The message of the clash; empty if there has been none.
  const std::string& refusal() const { return refusal_; }

 private:
  friend void note_input(const std::string& path);
  friend void note_output(const std::string& path);
  void keep_apart(const NotedFile& input, const NotedFile& output);

  FileLedger* outer_;
  std::vector<NotedFile> inputs_;
  std::vector<NotedFile> outputs_;
  std::string refusal_;
};

/// In every open ledger. Throws Error if the file is an output.
void note_input(const std::string& path);
/// In the innermost ledger. Throws Error if the file is an input.
void note_output(const std::string& path);

/// Throws the clash again, in case a reader took it for a file that it could do without.
void require_no_clash();

/// Up to `bytes` from the start of a file, to tell its kind. That does not make it an input.
std::string peek_at_file(const std::string& path, size_t bytes);

}  // namespace skiff
