// Compiles stb's picture reader, picture writer and font rasteriser.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
// A damaged file must end in an error, never in an abort.
#define STBI_ASSERT(condition) static_cast<void>(0)

// It may also skip a table or some pixels, which must not then be what the heap last held.
#define STBI_MALLOC(bytes) std::calloc(1, bytes)
#define STBI_REALLOC std::realloc
#define STBI_FREE std::free

#include <cstdlib>

#include "vision/image/stb.h"
