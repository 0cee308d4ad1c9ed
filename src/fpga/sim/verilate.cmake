# Turns one configuration of the RTL into C++. Verilator names its files as it likes, so fast.cpp
# includes those that run in every cycle, and slow.cpp those that run once.
file(REMOVE_RECURSE ${FOLDER})
execute_process(
  COMMAND ${VERILATOR} --cc -O3 --x-assign fast --x-initial unique -Wno-fatal
          --output-split-cfuncs 500 --prefix Vaccelerator --top-module skiff_accelerator
          --Mdir ${FOLDER} -F sources.f -f configs/${NAME}.f
  WORKING_DIRECTORY ${HARDWARE}
  COMMAND_ERROR_IS_FATAL ANY)

file(GLOB files RELATIVE ${FOLDER} ${FOLDER}/*.cpp)
foreach(file ${files})
  if(file MATCHES "__Slow|__Syms")
    file(APPEND ${FOLDER}/slow.cpp "#include \"${file}\"\n")
  else()
    file(APPEND ${FOLDER}/fast.cpp "#include \"${file}\"\n")
  endif()
endforeach()
