#include <array>

#include "platform/child/child.h"
#include "platform/windows/win32.h"

namespace skiff::platform {
namespace {

struct Pipe {
  explicit Pipe(const std::string& program) {
    HANDLE read_end = nullptr;
    HANDLE write_end = nullptr;
    check_call(CreatePipe(&read_end, &write_end, nullptr, 0) != 0, "start", program);
    reader = Handle(read_end);
    writer = Handle(write_end);
  }
  Handle reader, writer;
};

HANDLE inherited(HANDLE handle) {
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return handle;
}

}  // namespace

std::optional<std::string> output_of(const std::string& program, const std::string& input) {
  Pipe to_child(program);
  Pipe from_child(program);
  STARTUPINFOW start{};
  start.cb = sizeof start;
  start.dwFlags = STARTF_USESTDHANDLES;
  start.hStdInput = inherited(to_child.reader.get());
  start.hStdOutput = inherited(from_child.writer.get());
  start.hStdError = inherited(GetStdHandle(STD_ERROR_HANDLE));
  const std::wstring path = full_path(program);
  std::wstring command = L'"' + path + L'"';
  PROCESS_INFORMATION child{};
  if (!CreateProcessW(path.c_str(), command.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr,
                      &start, &child)) {
    return std::nullopt;
  }
  const Handle process(child.hProcess);
  const Handle thread(child.hThread);
  to_child.reader = Handle();
  from_child.writer = Handle();
  DWORD count = 0;
  WriteFile(to_child.writer.get(), input.data(), static_cast<DWORD>(input.size()), &count, nullptr);
  to_child.writer = Handle();

  std::string output;
  std::array<char, 4096> piece{};
  while (ReadFile(from_child.reader.get(), piece.data(), sizeof piece, &count, nullptr))
    output.append(piece.data(), count);
  DWORD status = 1;
  WaitForSingleObject(process.get(), INFINITE);
  GetExitCodeProcess(process.get(), &status);
  return status == 0 ? std::optional(output) : std::nullopt;
}

char search_path_separator() { return ';'; }
std::string python_file_name() { return "python.exe"; }

}  // namespace skiff::platform
