// Threads that each fail in the C interface, get their own message, and end.
#include <skiff/c_api.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { kThreads = 32 };

static DWORD WINAPI fail_to_load(void* number) {
  char path[64];
  snprintf(path, sizeof path, "absent-模型-%p.onnx", number);
  skiff_model* model = NULL;
  const skiff_status status = skiff_model_load(path, NULL, &model);
  Sleep(10);
  return status == SKIFF_ERROR && strstr(skiff_last_error(), path) != NULL;
}

int main(void) {
  HANDLE threads[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = CreateThread(NULL, 0, fail_to_load, &threads[i], 0, NULL);
  }
  WaitForMultipleObjects(kThreads, threads, TRUE, INFINITE);
  for (int i = 0; i < kThreads; ++i) {
    DWORD passed = 0;
    if (!GetExitCodeThread(threads[i], &passed) || passed != 1) return 1;
  }
  return 0;
}
