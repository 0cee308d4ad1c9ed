// stb's declarations, configured once. stb.cpp holds the definitions.
#pragma once

#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_NO_FAILURE_STRINGS
#define STBI_WRITE_NO_STDIO
#ifdef __ARM_NEON
#define STBI_NEON
#endif

#include <stb_image.h>
#include <stb_image_write.h>
#include <stb_truetype.h>
