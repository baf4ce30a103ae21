# Every Jetson on JetPack 4 or later. The packages are built with this.
set(JETPROF_BOARD "the oldest Jetsons (JetPack 4)")
set(JETPROF_BOARD_GLIBC 2.27)
set(JETPROF_BOARD_ARCH armv8-a)
set(JETPROF_BOARD_TUNE generic)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/Aarch64.cmake)
