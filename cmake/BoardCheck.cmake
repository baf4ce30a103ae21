# Stops a cross build whose result could not start on the board that its toolchain file names.
# It runs at every configure, since flags and sysroots change.

function(jetprof_check_board)
  set(probe ${PROJECT_BINARY_DIR}/board-probe)
  set(fetched "or leave the compiler unset to use the one from `scripts/deps cross`.")

  # With the build type's flags too: they may hold a -march.
  set(CMAKE_TRY_COMPILE_CONFIGURATION ${CMAKE_BUILD_TYPE})
  try_compile(built ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/board_probe.cpp
              LINK_LIBRARIES -pthread -Wl,--gc-sections
              COPY_FILE ${probe} OUTPUT_VARIABLE log)
  if(NOT built)
    message(FATAL_ERROR "${log}\n${CMAKE_CXX_COMPILER} cannot build and link C++20 with this "
                        "sysroot. Use GCC 11 or later that was built for it, ${fetched}")
  endif()

  file(STRINGS ${probe} facts REGEX "^(probe:|GLIBC_2\\.|libstdc\\+\\+\\.so)")
  if(NOT "probe:aarch64" IN_LIST facts)
    message(FATAL_ERROR "${CMAKE_CXX_COMPILER} does not make aarch64 code. Name one that does, "
                        "${fetched}")
  endif()

  # The headers' version counts too: a larger program uses newer symbols than the probe.
  string(REGEX MATCHALL "GLIBC_2\\.[0-9]+" versions "${facts}")
  list(TRANSFORM versions REPLACE GLIBC_ "")
  list(SORT versions COMPARE NATURAL ORDER DESCENDING)
  list(GET versions 0 glibc)
  if(glibc VERSION_GREATER JETPROF_BOARD_GLIBC)
    message(FATAL_ERROR "${CMAKE_CXX_COMPILER} builds for glibc ${glibc}, so the result would not "
                        "start on ${JETPROF_BOARD}, with glibc ${JETPROF_BOARD_GLIBC}. Set "
                        "CMAKE_SYSROOT to a copy of the board's root, with a compiler that was "
                        "built for that glibc or an older one, ${fetched}")
  endif()

  if("probe:past-armv8.2" IN_LIST facts OR
     ("probe:past-armv8.0" IN_LIST facts AND JETPROF_BOARD_ARCH MATCHES "^armv8-a"))
    message(FATAL_ERROR "The compiler flags ask for instructions that are illegal on "
                        "${JETPROF_BOARD}. Remove -march and -mcpu from them, or use "
                        "-march=${JETPROF_BOARD_ARCH}.")
  endif()

  if(facts MATCHES "libstdc")
    message(FATAL_ERROR "The result would need a newer libstdc++ than there is on ${JETPROF_BOARD}. "
                        "Add -static-libstdc++ -static-libgcc to CMAKE_EXE_LINKER_FLAGS, or put "
                        "your linker flags in LDFLAGS.")
  endif()
endfunction()

if(JETPROF_BOARD)
  jetprof_check_board()
endif()
