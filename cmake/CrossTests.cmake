# For the tests of a cross build: GoogleTest from its source, and QEMU as the oldest board.

add_compile_options(-O0)  # Halves their build. The code under test is optimised as ever.

set(JETPROF_GOOGLETEST_SOURCE_DIR /usr/src/googletest CACHE PATH "GoogleTest's source")
set(INSTALL_GTEST OFF)
add_subdirectory(${JETPROF_GOOGLETEST_SOURCE_DIR} googletest EXCLUDE_FROM_ALL)
foreach(library IN ITEMS gtest gtest_main gmock gmock_main)
  target_compile_options(${library} PRIVATE -w)
endforeach()

if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
  find_program(JETPROF_QEMU NAMES qemu-aarch64 qemu-aarch64-static REQUIRED)
  set(sysroot ${CMAKE_SYSROOT})
  if(NOT sysroot)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-sysroot
                    OUTPUT_VARIABLE sysroot OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  set(CMAKE_CROSSCOMPILING_EMULATOR ${JETPROF_QEMU} -cpu cortex-a57 -L ${sysroot})
endif()
