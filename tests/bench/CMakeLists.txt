add_executable(link_bench link_bench.cpp)
target_link_libraries(link_bench PRIVATE jetprof_link jetprof_aggregate test_support dep::fmt
                                         dep::json)
add_dependencies(link_bench jetprof jetprof-recv)

add_executable(sampler_bench sampler_bench.cpp)
target_link_libraries(sampler_bench PRIVATE jetprof_platform test_support dep::fmt)
add_dependencies(sampler_bench jetprof rig-board)
add_test(NAME bench.sampler_opens_and_allocates_nothing COMMAND sampler_bench --counts)
