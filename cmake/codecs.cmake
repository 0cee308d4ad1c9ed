# The libraries that read and write picture files and draw text, as the target skiff_codecs.
#
#   compiled   Wuffs
#   linked     libjpeg-turbo, libpng, libtiff, libwebp and FreeType: the system's if it has them
#              all and SKIFF_SYSTEM_LIBRARIES is on, and otherwise conda-forge's builds
#   loaded     PDFium and libheif, from the wheels of pypdfium2 and pi-heif. Distributions lack the
#              first, and link the second to an encoder under the GPL
#
# The shared libraries that are not the system's are gathered in skiff_codec_folder, which is
# installed with Skiff and lies on its run path. Windows has none, so there they lie beside it.
include(${CMAKE_CURRENT_LIST_DIR}/archives.cmake)

set(skiff_codec_folder lib/skiff-codecs)
if(WIN32)
  set(skiff_codec_folder bin)
endif()
set(codec_folder ${PROJECT_BINARY_DIR}/${skiff_codec_folder})
file(MAKE_DIRECTORY ${codec_folder})
list(APPEND CMAKE_BUILD_RPATH ${codec_folder})
add_library(skiff_codecs INTERFACE)

# skiff_gather(RESULT pattern...): copies those files to the folder, and sets RESULT to their names.
function(skiff_gather result)
  set(names "")
  foreach(pattern ${ARGN})
    file(GLOB files ${pattern})
    foreach(file ${files})
      cmake_path(GET file FILENAME name)
      file(REAL_PATH ${file} file)
      file(COPY_FILE ${file} ${codec_folder}/${name} ONLY_IF_DIFFERENT)
      set_property(GLOBAL APPEND PROPERTY skiff_codec_files ${codec_folder}/${name})
      list(APPEND names ${name})
    endforeach()
  endforeach()
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(skiff_compile_wuffs)
  skiff_unpack(wuffs folder)
  file(GLOB source ${folder}/*/libs/wuffs/release/c/*.c)
  configure_file(${source} ${folder}/include/wuffs.h COPYONLY)
  file(CONFIGURE OUTPUT ${skiff_licenses}/wuffs/NOTICE
    CONTENT "Wuffs is copyright 2017 The Wuffs Authors, and under the Apache License 2.0.\n")
  add_library(wuffs_from_sources STATIC EXCLUDE_FROM_ALL ${source})
  set(modules BASE__CORE BASE__INTERFACES BASE__PIXCONV ADLER32 BMP CRC32 DEFLATE GIF PNG ZLIB)
  set(outputs Y RGB BGRA_NONPREMUL)
  list(TRANSFORM modules PREPEND WUFFS_CONFIG__MODULE__)
  list(TRANSFORM outputs PREPEND WUFFS_CONFIG__DST_PIXEL_FORMAT__ALLOW_)
  target_compile_definitions(wuffs_from_sources PRIVATE WUFFS_IMPLEMENTATION
    WUFFS_CONFIG__MODULES ${modules} WUFFS_CONFIG__DST_PIXEL_FORMAT__ENABLE_ALLOWLIST ${outputs})
  target_compile_options(wuffs_from_sources PRIVATE -w -O2 -ffunction-sections -fdata-sections)
  target_include_directories(skiff_codecs SYSTEM INTERFACE ${folder}/include)
  target_link_libraries(skiff_codecs INTERFACE wuffs_from_sources)
endfunction()

function(skiff_link_system_codecs)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(codecs QUIET IMPORTED_TARGET GLOBAL
      freetype2 libjpeg libpng libtiff-4>=4.5 libwebp libwebpdemux)
  endif()
  if(TARGET PkgConfig::codecs)
    target_link_libraries(skiff_codecs INTERFACE PkgConfig::codecs)
  endif()
endfunction()

# skiff_prebuilt(NAME [LINKED] SO file... DLL name...)
function(skiff_prebuilt name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LINKED" "" "SO;DLL")
  skiff_unpack(${name} folder)
  set(files ${arg_SO})
  list(TRANSFORM files PREPEND ${folder}/lib/)
  if(WIN32)
    string(APPEND folder /Library)
    set(files ${arg_DLL})
    list(TRANSFORM files REPLACE "(.+)" "${folder}/bin/\\1.dll")
  endif()
  skiff_gather(names ${files})
  if(NOT arg_LINKED)
    return()
  endif()
  list(TRANSFORM names PREPEND ${codec_folder}/)
  target_link_libraries(skiff_codecs INTERFACE ${names})
  if(IS_DIRECTORY ${folder}/include)
    target_include_directories(skiff_codecs SYSTEM INTERFACE ${folder}/include)
  endif()
endfunction()

# libtiff links LERC, a codec for maps of heights, which needs a newer C++ runtime than a package
# may ask for. This library takes its place, and fails as LERC does.
function(skiff_stand_in_for_lerc)
  set(source "")
  foreach(function decode encodeForVersion getBlobInfo)
    string(APPEND source "unsigned lerc_${function}(void) { return 1; }\n")
  endforeach()
  file(CONFIGURE OUTPUT dependencies/no_lerc.c CONTENT "${source}")
  add_library(no_lerc SHARED ${CMAKE_CURRENT_BINARY_DIR}/dependencies/no_lerc.c)
  set_target_properties(no_lerc PROPERTIES OUTPUT_NAME Lerc C_VISIBILITY_PRESET default
    BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY $<1:${codec_folder}>
    RUNTIME_OUTPUT_DIRECTORY $<1:${codec_folder}>)
  if(WIN32)
    set_target_properties(no_lerc PROPERTIES PREFIX "")
  else()
    set_target_properties(no_lerc PROPERTIES SUFFIX .so.4)
  endif()
  add_dependencies(skiff_codecs no_lerc)
  set_property(GLOBAL APPEND PROPERTY skiff_codec_files $<TARGET_FILE:no_lerc>)
endfunction()

function(skiff_link_prebuilt_codecs)
  skiff_prebuilt(freetype LINKED SO libfreetype.so.6 DLL freetype)
  skiff_prebuilt(libjpeg-turbo LINKED SO libjpeg.so.8 DLL jpeg8)
  skiff_prebuilt(libpng LINKED SO libpng16.so.16 DLL libpng16)
  skiff_prebuilt(libtiff LINKED SO libtiff.so.6 DLL tiff)
  skiff_prebuilt(libwebp LINKED SO libwebp.so.7 libwebpdemux.so.2 libsharpyuv.so.0
    DLL libwebp libwebpdemux libsharpyuv)
  skiff_prebuilt(libdeflate SO libdeflate.so.0 DLL deflate)
  skiff_prebuilt(liblzma SO liblzma.so.5 DLL liblzma)
  skiff_prebuilt(zlib SO libz.so.1 DLL zlib)
  skiff_prebuilt(zstd SO libzstd.so.1 DLL zstd)
  if(WIN32)
    skiff_prebuilt(vcruntime DLL vcruntime140)
  else()
    target_link_options(skiff_codecs INTERFACE LINKER:-rpath-link,${codec_folder})
  endif()
  skiff_stand_in_for_lerc()
  skiff_unpack(freetype-headers folder)
  target_include_directories(skiff_codecs SYSTEM INTERFACE ${folder}/include/freetype2)
  skiff_unpack(libde265-licence folder)  # pi-heif only refers to the LGPL's text
endfunction()

# Tells the codecs which files to load, in order. Where there is no wheel, they are the system's.
function(skiff_gather_loaded_codecs)
  set(heif libheif.so.1)
  set(pdfium libpdfium.so)
  skiff_find_archive(pdfium has_builds)
  if(has_builds)
    skiff_unpack(libheif folder)
    set(folders ${folder}/pi_heif.libs ${folder}/pi_heif/.dylibs ${folder}/*.data/platlib)
    set(patterns "")
    foreach(library libwinpthread libgcc libstdc libde265 libheif)
      list(TRANSFORM folders APPEND /${library}* OUTPUT_VARIABLE in_each)
      list(APPEND patterns ${in_each})
    endforeach()
    skiff_gather(heif ${patterns})

    # Under its own name, a process that also uses pypdfium2 would share PDFium's global state.
    skiff_unpack(pdfium folder)
    set(own_name ${folder}/skiff_pdfium${CMAKE_SHARED_LIBRARY_SUFFIX})
    file(GLOB library ${folder}/pypdfium2_raw/*pdfium${CMAKE_SHARED_LIBRARY_SUFFIX})
    file(COPY_FILE ${library} ${own_name} ONLY_IF_DIFFERENT)
    skiff_gather(pdfium ${own_name})
  endif()
  list(JOIN heif "\", \"" heif)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/codec_files.inc CONTENT [[
inline constexpr const char* kHeifFiles[] = {"@heif@"};
inline constexpr const char* kPdfiumFiles[] = {"@pdfium@"};
]] @ONLY)
endfunction()

skiff_require_exif()
target_link_libraries(skiff_codecs INTERFACE exif::exif)
skiff_compile_wuffs()
if(NOT MSVC)  # conda-forge's FreeType comes without an import library
  skiff_find_archive(libtiff has_builds)
endif()
if(SKIFF_SYSTEM_LIBRARIES OR NOT (has_builds OR CMAKE_CROSSCOMPILING))
  skiff_link_system_codecs()
endif()
if(TARGET PkgConfig::codecs)
  # They are all there.
elseif(has_builds)
  skiff_link_prebuilt_codecs()
elseif(MSVC)
  message(FATAL_ERROR " Skiff needs: vcpkg install freetype libjpeg-turbo libpng libwebp pkgconf tiff")
elseif(APPLE)
  message(FATAL_ERROR " Skiff needs: brew install freetype jpeg-turbo libpng libtiff pkgconf webp")
else()
  message(FATAL_ERROR " Skiff needs the likes of: libfreetype-dev libjpeg-dev libpng-dev "
    "libtiff-dev libwebp-dev pkg-config; or set SKIFF_BUILD_CODECS=OFF")
endif()
skiff_gather_loaded_codecs()
get_property(skiff_codec_files GLOBAL PROPERTY skiff_codec_files)
