# A death test starts its own program again, which an emulator cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  jetprof_test(rig rig_cuda rig_cupti dep::cuda)
endif()
