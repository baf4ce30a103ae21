cmake_minimum_required(VERSION 3.22)
project(jetprof VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(JETPROF_TESTS "Build the tests, the rig and the benchmarks" OFF)
option(JETPROF_WERROR "Treat warnings as errors" OFF)
option(JETPROF_UNITY "Compile sources in groups: quicker from scratch, slower after an edit" OFF)
set(JETPROF_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Targets.cmake)
include(cmake/BoardCheck.cmake)
include(cmake/Dependencies.cmake)

# In the order of the data's path. A folder may use only those that docs/architecture.md allows.
jetprof_folders(
  src/model src/os src/text src/ring src/cupti src/agent src/driver platform src/aggregate
  src/collect src/capture src/store src/link src/profile src/analysis src/input src/report
  src/export src/top src/web src/apps)

# These run once for each report or request. Small code keeps the package and the daemon small.
foreach(folder IN ITEMS analysis report export top web apps)
  target_compile_options(jetprof_${folder} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

add_custom_target(product)
add_dependencies(product jetprof jetprof-recv jetprof-agent)

if(JETPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
