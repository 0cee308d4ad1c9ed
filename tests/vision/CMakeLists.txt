if(NOT SKIFF_BUILD_VISION)
  return()
endif()

skiff_test(vision USES vision)
