# skiff.jar, and the JNI libraries that it loads. What only Android's package holds is in android/, and
# what it lacks is in desktop/.
option(SKIFF_JNI_WITH_CORE "Link everything into libskiff_jni, so that a jar can carry it" ${WIN32})

find_package(Java 9 REQUIRED COMPONENTS Development)
include(UseJava)

set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java desktop/*.java)
# The generated header lets the compiler hold each C function to its Java declaration.
add_jar(skiff_jar ${sources} OUTPUT_NAME skiff GENERATE_NATIVE_HEADERS skiff_jni_headers)

# Only jni.h is needed, which the NDK has: the JVM loads the library, and not the reverse.
if(NOT ANDROID)
  find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
endif()

# skiff_jni_library(TARGET LIBRARY source...)
function(skiff_jni_library target library)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wmissing-prototypes -Wno-unused-parameter $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
  target_link_libraries(${target} PRIVATE
    skiff_jni_headers ${library} $<TARGET_NAME_IF_EXISTS:JNI::JNI>)
  target_link_options(${target} PRIVATE
    ${skiff_drop_unused} ${skiff_hide_archives} ${skiff_no_undefined})
  if(library MATCHES static)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH ${skiff_beside})
  endif()
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "")
  elseif(NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:-z,max-page-size=16384)
  endif()
endfunction()

set(core_sources jni/skiff_jni.c)
if(SKIFF_BUILD_DECODER)
  list(APPEND core_sources jni/skiff_decoder_jni.c)
endif()
set(vision_sources jni/skiff_vision_jni.c)
if(SKIFF_JNI_WITH_CORE AND SKIFF_BUILD_VISION)
  skiff_jni_library(skiff_jni skiff::vision_static ${core_sources} ${vision_sources})
elseif(SKIFF_JNI_WITH_CORE)
  skiff_jni_library(skiff_jni skiff::static ${core_sources})
else()
  skiff_jni_library(skiff_jni skiff::skiff ${core_sources})
endif()

if(SKIFF_BUILD_VISION AND NOT SKIFF_JNI_WITH_CORE)
  skiff_jni_library(skiff_vision_jni skiff::vision ${vision_sources})
  install(TARGETS skiff_vision_jni)
  # What stands in for Android's library where there is no NDK.
  skiff_jni_library(skiff_whole_jni skiff::vision_static ${core_sources} ${vision_sources})
  set_target_properties(skiff_whole_jni PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF
    OUTPUT_NAME skiff_jni LIBRARY_OUTPUT_DIRECTORY whole)
endif()

install(TARGETS skiff_jni)
install_jar(skiff_jar DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
