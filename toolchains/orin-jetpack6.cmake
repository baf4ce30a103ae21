# The Orin family on Ubuntu 22.04. Tuned for the nearest core that every GCC knows.
set(JETPROF_BOARD "an Orin on JetPack 6")
set(JETPROF_BOARD_GLIBC 2.35)
set(JETPROF_BOARD_ARCH armv8.2-a)
set(JETPROF_BOARD_TUNE cortex-a76)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/Aarch64.cmake)
