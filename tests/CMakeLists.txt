if(CMAKE_CROSSCOMPILING)
  include(${PROJECT_SOURCE_DIR}/cmake/CrossTests.cmake)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

jetprof_folders(
  support rig programs model os ring cupti agent platform aggregate collect capture link analysis formats
  terminal web apps examples)
if(NOT CMAKE_CROSSCOMPILING)
  jetprof_folders(e2e ship bench fuzz)
endif()
