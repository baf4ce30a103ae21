file(GLOB helpers CONFIGURE_DEPENDS *.cpp)
list(FILTER helpers EXCLUDE REGEX "_(test|main)\\.cpp$")
add_library(e2e_support STATIC ${helpers})
target_link_libraries(e2e_support PUBLIC test_support PRIVATE dep::json GTest::gmock)

jetprof_test(e2e e2e_support)
add_dependencies(e2e_test jetprof jetprof-recv jetprof-agent rig-board rig-player rig-script rig_clock)
add_dependencies(e2e_test four-threads nvtx-calls)
target_link_libraries(e2e_test PRIVATE jetprof_capture)
