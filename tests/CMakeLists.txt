find_package(GTest REQUIRED)
include(GoogleTest)

jetprof_folders(
  support rig model os ring cupti agent platform aggregate collect capture link analysis formats
  terminal web apps e2e ship bench fuzz)
