skiff_require(CLI11)
skiff_require(nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(skiff_cli ${sources})
set_target_properties(skiff_cli PROPERTIES
  OUTPUT_NAME skiff RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(skiff_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_cli PRIVATE
  skiff_program skiff_runtime skiff_tools skiff_vision CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(skiff_cli PRIVATE ${skiff_drop_unused})
target_compile_options(skiff_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
# Parsing arguments takes no time, and optimising the parser takes half a minute.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(SKBUILD)
  install(TARGETS skiff_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  install(TARGETS skiff_cli)
endif()
