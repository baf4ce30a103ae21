# TX2, and also Nano and TX1, on Ubuntu 18.04.
set(JETPROF_BOARD "a TX2 on JetPack 4")
set(JETPROF_BOARD_GLIBC 2.27)
set(JETPROF_BOARD_ARCH armv8-a+crc)
set(JETPROF_BOARD_TUNE cortex-a57)
include(${CMAKE_CURRENT_LIST_DIR}/../cmake/Aarch64.cmake)
