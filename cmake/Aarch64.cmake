# What the files in toolchains/ share. The compiler is the one that `scripts/deps cross` fetches,
# unless CMAKE_CXX_COMPILER or $CXX names another; CMAKE_SYSROOT names its sysroot.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/DepsFolder.cmake)

if(NOT CMAKE_CXX_COMPILER AND "$ENV{CXX}" STREQUAL "")
  set(CMAKE_CXX_COMPILER ${JETPROF_DEPS}/aarch64/bin/aarch64-conda-linux-gnu-g++)
  if(NOT EXISTS ${CMAKE_CXX_COMPILER})
    message(FATAL_ERROR "There is no aarch64 compiler. Run `scripts/deps cross`, or name your own "
                        "with -DCMAKE_CXX_COMPILER=... and -DCMAKE_SYSROOT=...")
  endif()
endif()
if(NOT CMAKE_C_COMPILER AND "$ENV{CC}" STREQUAL "")
  set(CMAKE_C_COMPILER ${CMAKE_CXX_COMPILER} $ENV{CXX})
  list(GET CMAKE_C_COMPILER 0 CMAKE_C_COMPILER)
  string(REGEX REPLACE "clang\\+\\+([^/]*)$" "clang\\1" CMAKE_C_COMPILER ${CMAKE_C_COMPILER})
  string(REGEX REPLACE "[gc]\\+\\+([^/]*)$" "gcc\\1" CMAKE_C_COMPILER ${CMAKE_C_COMPILER})
endif()

foreach(language IN ITEMS C CXX)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)  # For Clang; GCC has only one.
  set(CMAKE_${language}_FLAGS_INIT "-march=${JETPROF_BOARD_ARCH} -mtune=${JETPROF_BOARD_TUNE}")
endforeach()
foreach(kind IN ITEMS EXE SHARED MODULE)
  # The boards' own C++ library is older than C++20. Thor's kernel may use 64 KiB pages.
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-static-libstdc++ -static-libgcc -Wl,--as-needed -Wl,-z,max-page-size=65536")
endforeach()

# Nothing of the build machine's may be linked.
set(CMAKE_FIND_ROOT_PATH ${CMAKE_BINARY_DIR}/no-root)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
