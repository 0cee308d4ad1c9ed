# A trimmed build: reads the file from `skiff tailor` into skiff_parts, which src/base/parts.h gets.

if(SKIFF_TAILOR)
  if(SKIFF_BUILD_PYTHON OR SKIFF_BUILD_TESTS)
    message(FATAL_ERROR "The Python package and the tests need a whole library")
  endif()
  include(${SKIFF_TAILOR})
  if(NOT SKIFF_FORMATS OR NOT SKIFF_OPERATORS)
    message(FATAL_ERROR "${SKIFF_TAILOR} is not from `skiff tailor`")
  endif()
  set(skiff_parts ${SKIFF_FORMATS} ${SKIFF_DEVICES} ${SKIFF_OPERATORS} ${SKIFF_FEATURES})
  if(SKIFF_DEVICES AND NOT SKIFF_DEVICES STREQUAL "cpu")
    list(APPEND skiff_parts accelerator)
  endif()

  # Only the whole program shows which branches and functions the missing parts leave dead.
  if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
  set(CMAKE_UNITY_BUILD ON)
endif()

# skiff_has(RESULT part...): whether the build holds any of these parts.
function(skiff_has result)
  set(${result} OFF PARENT_SCOPE)
  foreach(part ${ARGN})
    if(NOT SKIFF_TAILOR OR part IN_LIST skiff_parts)
      set(${result} ON PARENT_SCOPE)
    endif()
  endforeach()
endfunction()
