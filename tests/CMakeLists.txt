if(CMAKE_CROSSCOMPILING)
  include(${PROJECT_SOURCE_DIR}/cmake/CrossTests.cmake)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

jetprof_folders(
  support rig programs model text ring agent platform aggregate collect capture store link analysis
  profile input report top apps examples)
if(NOT CMAKE_CROSSCOMPILING)
  jetprof_folders(counters driver web export e2e ship bench fuzz)
endif()
