// Marks what the shared library exports; everything else is hidden.
#pragma once

#if !defined(_WIN32)
#define SKIFF_API __attribute__((visibility("default")))
#elif defined(SKIFF_EXPORTS)
#define SKIFF_API __declspec(dllexport)
#else
// Only data would need dllimport, and none is exported. So this serves the DLL and the archive.
#define SKIFF_API
#endif
