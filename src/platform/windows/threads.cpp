#include "platform/threads.h"

#include "platform/windows/win32.h"

namespace skiff::platform {
namespace {

void WINAPI delete_text(void* text) { delete static_cast<std::string*>(text); }

DWORD make_text_slot() {
  // A thread may end after this DLL was freed, and then still calls into it.
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&delete_text), &own);
  return FlsAlloc(delete_text);
}

}  // namespace

// Without a futex, GCC 12's wait looks at the word before it takes its lock, and can sleep through
// a notification that comes in between.
void wait_while(const std::atomic<int>& word, int value) {
  auto* address = const_cast<std::atomic<int>*>(&word);
  while (word == value) WaitOnAddress(address, &value, sizeof value, INFINITE);
}

void wake_all(std::atomic<int>& word) { WakeByAddressAll(&word); }

// MinGW may free a thread_local's memory before it runs the destructor.
std::string& thread_text() {
  static const DWORD kSlot = make_text_slot();
  auto* text = static_cast<std::string*>(FlsGetValue(kSlot));
  if (text == nullptr) FlsSetValue(kSlot, text = new std::string);
  return *text;
}

}  // namespace skiff::platform
