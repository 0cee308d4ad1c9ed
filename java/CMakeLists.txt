# skiff.jar, and libskiff_jni, which it loads. What only Android's package holds is in android/.
option(SKIFF_JNI_WITH_CORE "Link the core into libskiff_jni, so that a jar can carry it" ${WIN32})

find_package(Java 9 REQUIRED COMPONENTS Development)
include(UseJava)

set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java)
# The generated header lets the compiler hold each C function to its Java declaration.
add_jar(skiff_jar ${sources} OUTPUT_NAME skiff GENERATE_NATIVE_HEADERS skiff_jni_headers)

add_library(skiff_jni SHARED jni/skiff_jni.c)
set_target_properties(skiff_jni PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(skiff_jni PRIVATE
  -Wall -Wextra -Wmissing-prototypes -Wno-unused-parameter $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
target_link_libraries(skiff_jni PRIVATE skiff_jni_headers)

# Only jni.h is needed, which the NDK has: the JVM loads the library, and not the reverse.
if(NOT ANDROID)
  find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
  target_link_libraries(skiff_jni PRIVATE JNI::JNI)
endif()

if(SKIFF_JNI_WITH_CORE)
  target_link_libraries(skiff_jni PRIVATE skiff::static)
  set_target_properties(skiff_jni PROPERTIES LINKER_LANGUAGE CXX)
else()
  target_link_libraries(skiff_jni PRIVATE skiff::skiff)
  set_target_properties(skiff_jni PROPERTIES INSTALL_RPATH ${skiff_beside})
endif()
target_link_options(skiff_jni PRIVATE
  ${skiff_drop_unused} ${skiff_hide_archives} ${skiff_no_undefined})
if(WIN32)
  set_target_properties(skiff_jni PROPERTIES PREFIX "")
elseif(NOT APPLE)
  target_link_options(skiff_jni PRIVATE LINKER:-z,max-page-size=16384)
endif()

install(TARGETS skiff_jni)
install_jar(skiff_jar DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
