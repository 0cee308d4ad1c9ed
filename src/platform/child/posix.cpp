#include <sys/wait.h>

#include <array>
#include <csignal>

#include "platform/child/child.h"
#include "platform/posix/descriptor.h"

namespace skiff::platform {
namespace {

struct Pipe {
  explicit Pipe(const std::string& program) {
    int ends[2];
    check_call(pipe(ends) == 0, "start", program);
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }
  Descriptor reader, writer;
};

/// A child that has ended must not take this process with it.
void send_all(int descriptor, std::string_view text) {
  const auto earlier = std::signal(SIGPIPE, SIG_IGN);
  while (!text.empty()) {
    const ssize_t sent = write(descriptor, text.data(), text.size());
    if (sent < 0) break;
    text.remove_prefix(static_cast<size_t>(sent));
  }
  std::signal(SIGPIPE, earlier);
}

}  // namespace

std::optional<std::string> output_of(const std::string& program, const std::string& input) {
  Pipe to_child(program);
  Pipe from_child(program);
  // Android has posix_spawn only from version 9.
  const pid_t child = fork();
  check_call(child >= 0, "start", program);
  if (child == 0) {
    close(to_child.writer.get());
    close(from_child.reader.get());
    dup2(to_child.reader.get(), STDIN_FILENO);
    dup2(from_child.writer.get(), STDOUT_FILENO);
    execl(program.c_str(), program.c_str(), nullptr);
    _exit(1);
  }
  to_child.reader.reset(-1);
  from_child.writer.reset(-1);
  send_all(to_child.writer.get(), input);
  to_child.writer.reset(-1);

  std::string output;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = read(from_child.reader.get(), piece.data(), piece.size())) > 0;)
    output.append(piece.data(), static_cast<size_t>(count));
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? std::optional(output) : std::nullopt;
}

char search_path_separator() { return ':'; }
std::string python_file_name() { return "python3"; }

}  // namespace skiff::platform
