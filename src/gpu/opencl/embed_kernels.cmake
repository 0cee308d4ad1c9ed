# Run as a script: writes OUTPUT, a table of the .cl files in FOLDER, for program_text.cpp.
file(GLOB_RECURSE kernels ${FOLDER}/*.cl)
set(table "")
foreach(kernel ${kernels})
  cmake_path(GET kernel STEM name)
  file(READ ${kernel} text)
  # Comments and indentation go. Line numbers stay, for the compiler's messages.
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "  +" " " text "${text}")
  string(APPEND table "{\"${name}\", R\"cl(${text})cl\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${table}")
