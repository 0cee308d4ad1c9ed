# The headers are the same everywhere, and each system has a folder of sources.
file(GLOB sources CONFIGURE_DEPENDS *.cpp posix/*.cpp)
skiff_layer(platform SOURCES ${sources})
