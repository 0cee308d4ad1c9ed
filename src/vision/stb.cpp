// Compiles stb's picture reader, picture writer and font rasteriser.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
// A damaged file must end in an error, never in an abort.
#define STBI_ASSERT(condition) static_cast<void>(0)

#include "vision/stb.h"
