// What the test programs in C share: checks, and a main function's body.
#pragma once

#include <skiff/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int passed, int line, const char* what) {
  if (passed) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, what, skiff_last_error());
  exit(1);
}

#define CHECK(condition) check(condition, __LINE__, #condition)
#define OK(call) CHECK((call) == SKIFF_OK)
#define SAME(a, b) CHECK(strcmp(a, b) == 0)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(skiff_last_error(), words))

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CASE(name) \
  { #name, name }

typedef struct {
  const char* name;
  void (*run)(void);
} Case;

/// Runs the case that the argument names. Without one, it lists them.
static int run_case(int argc, char** argv, const Case* cases, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (argc == 1) {
      puts(cases[i].name);
    } else if (strcmp(argv[1], cases[i].name) == 0) {
      cases[i].run();
      return 0;
    }
  }
  return argc == 1 ? 0 : 2;
}
