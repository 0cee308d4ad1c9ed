# The parts that a build may leave out. Each is an option, and a row in one of the tables that
# src/base/components.h serves. A file from `skiff tailor` sets them all, and lists the operators.

set(SKIFF_TAILOR "" CACHE FILEPATH "A file from `skiff tailor`: build only what it lists")
set(is_whole ON)
set(kept_operators "")
if(SKIFF_TAILOR)
  include(${SKIFF_TAILOR})
  if(NOT SKIFF_FORMATS OR NOT SKIFF_OPERATORS)
    message(FATAL_ERROR "${SKIFF_TAILOR} is not from `skiff tailor`")
  endif()
  set(is_whole OFF)
  list(JOIN SKIFF_OPERATORS "," kept_operators)
  string(APPEND kept_operators ",")

  # Only the whole program shows which functions the missing rows leave dead.
  if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
  set(CMAKE_UNITY_BUILD ON)
endif()

# The FPGA's driver speaks to Linux's device files.
set(not_ported "")
if(WIN32 OR APPLE)
  set(not_ported fpga,)
endif()

# skiff_component(NAME DESCRIPTION word...): a tailored build has it if its file has such a word.
set(left_out "")
macro(skiff_component name description)
  string(TOUPPER SKIFF_BUILD_${name} variable)
  option(${variable} "Build ${description}" ON)
  if(SKIFF_TAILOR)
    set(${variable} OFF)
    foreach(word ${SKIFF_FORMATS} ${SKIFF_DEVICES} ${SKIFF_FEATURES})
      if(";${ARGN};" MATCHES ";${word};")
        set(${variable} ON)
      endif()
    endforeach()
  endif()
  if(not_ported MATCHES "${name},")
    set(${variable} OFF)
  endif()
  if(NOT ${variable})
    string(APPEND left_out ${name},)
  endif()
endmacro()

skiff_component(onnx "the ONNX importer" onnx)
skiff_component(paddle "the Paddle importers" paddle paddle-json)
skiff_component(nb "the importer of Paddle-Lite's .nb files" paddle-lite)
skiff_component(tflite "the TFLite importer" tflite)
skiff_component(opencl "the OpenCL back end" opencl)
skiff_component(fpga "the FPGA back end" fpga)
skiff_component(int8 "the passes and CPU kernels for quantised models" int8)
skiff_component(decoder "Decoder, and the passes for models with a key-value cache" decoder)
skiff_component(half "the CPU's fp16 and bf16 kernels" fp16 bf16)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/components.inc CONTENT [[
namespace skiff {
inline constexpr std::string_view kLeftOut = "@left_out@";
inline constexpr std::string_view kKeptOperators = "@kept_operators@";
}
]] @ONLY)
