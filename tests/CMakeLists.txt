# One GoogleTest program for each folder that holds *_test.cpp files.
set(INSTALL_GTEST OFF)
skiff_require(GTest)
add_custom_target(suites)

# skiff_test(NAME [IN_HALVES] USES layer...)
#
# The halves of a long suite can run side by side.
function(skiff_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "IN_HALVES" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  list(TRANSFORM arg_USES PREPEND skiff_)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Test code is not worth the optimiser's time.
  target_compile_options(${name}_test PRIVATE -O0)
  add_dependencies(suites ${name}_test)
  if(NOT arg_IN_HALVES)
    add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
    return()
  endif()
  foreach(half 0 1)
    add_test(NAME ${name}_${half} COMMAND ${name}_test --gtest_brief=1)
    set_tests_properties(${name}_${half} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${half}")
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
