# skiff.jar, and libskiff_jni, which it loads.
find_package(Java 9 REQUIRED COMPONENTS Development)
# Only jni.h is needed: the JVM loads the library, and not the reverse.
find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
include(UseJava)

set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
file(GLOB sources CONFIGURE_DEPENDS src/skiff/*.java)
# The generated header lets the compiler hold each C function to its Java declaration.
add_jar(skiff_jar ${sources} OUTPUT_NAME skiff GENERATE_NATIVE_HEADERS skiff_jni_headers)

add_library(skiff_jni SHARED jni/skiff_jni.c)
set_target_properties(skiff_jni PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)
target_compile_options(skiff_jni PRIVATE
  -Wall -Wextra -Wmissing-prototypes -Wno-unused-parameter $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
target_link_libraries(skiff_jni PRIVATE skiff::skiff skiff_jni_headers JNI::JNI)
target_link_options(skiff_jni PRIVATE LINKER:-z,max-page-size=16384)

install(TARGETS skiff_jni)
install_jar(skiff_jar DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
