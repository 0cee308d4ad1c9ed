// Phones' extensions, acted out on the real driver. A dma-buf is any file that can be mapped, and
// an AHardwareBuffer is the address of its own bytes.
#pragma once

#include "spy.h"

/// The function that stands in for `name`, or else the real library's.
void* with_extensions(Spy& spy, void* library, const char* name);
