# AGX Xavier and Xavier NX on Ubuntu 20.04. GCC has no tuning for their Carmel cores.
set(JETPROF_BOARD "a Xavier on JetPack 5")
set(JETPROF_BOARD_GLIBC 2.31)
set(JETPROF_BOARD_ARCH armv8.2-a)
set(JETPROF_BOARD_TUNE generic)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/Aarch64.cmake)
