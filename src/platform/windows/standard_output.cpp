#include "platform/standard_output.h"

#include <fcntl.h>
#include <io.h>

#include <cstdlib>

#include "platform/windows/win32.h"
#include "skiff/error.h"

namespace skiff::platform {

void use_utf8_streams() {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);

  // The console outlives the program, so it gets its code page back, after Ctrl-C too.
  static const UINT kEarlier = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(kEarlier);
  });
  const auto on_interrupt = [](DWORD /*event*/) -> BOOL {
    SetConsoleOutputCP(kEarlier);
    return FALSE;
  };
  SetConsoleCtrlHandler(on_interrupt, TRUE);
}

std::FILE* claim_standard_output() {
  std::FILE* claimed = _fdopen(_dup(_fileno(stdout)), "wb");
  if (claimed == nullptr || _dup2(_fileno(stderr), _fileno(stdout)) < 0) {
    throw Error("cannot claim the standard output");
  }
  return claimed;
}

}  // namespace skiff::platform
