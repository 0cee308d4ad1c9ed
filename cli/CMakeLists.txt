skiff_require(CLI11)
skiff_require(nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(skiff_cli ${sources})
set_target_properties(skiff_cli PROPERTIES
  OUTPUT_NAME skiff RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(skiff_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(skiff_cli PRIVATE
  skiff_program skiff_child skiff_hub skiff_runtime skiff_tools skiff_vision
  CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(skiff_cli PRIVATE ${skiff_drop_unused})
target_compile_options(skiff_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
# Parsing arguments takes no time, and optimising the parser takes half a minute.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# What hub_client.cpp carries, and the Python that it tries first while it is in the build tree.
set(client ${PROJECT_SOURCE_DIR}/python/skiff/_hub_client.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${client})
file(READ ${client} digits HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," letters ${digits})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/hub_client_source.inc CONTENT "${letters}\n")
set(pythons ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/.venv/bin/python)
file(GENERATE OUTPUT $<TARGET_FILE_DIR:skiff_cli>/skiff-python.txt CONTENT "$<JOIN:${pythons},\n>\n")

skiff_reach_codecs(skiff_cli ${CMAKE_INSTALL_BINDIR})
install(TARGETS skiff_cli)
