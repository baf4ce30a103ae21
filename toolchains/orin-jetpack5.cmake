# The Orin family on Ubuntu 20.04. Tuned for the nearest core that every GCC knows.
set(JETPROF_BOARD "an Orin on JetPack 5")
set(JETPROF_BOARD_GLIBC 2.31)
set(JETPROF_BOARD_ARCH armv8.2-a)
set(JETPROF_BOARD_TUNE cortex-a76)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/Aarch64.cmake)
