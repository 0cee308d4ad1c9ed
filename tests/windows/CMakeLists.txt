if(WIN32)
  skiff_test(windows USES backend)
  target_compile_definitions(windows_test PRIVATE NOMINMAX=1)
endif()
