add_executable(link_bench link_bench.cpp)
target_link_libraries(link_bench PRIVATE jetprof_link jetprof_aggregate test_support dep::fmt
                                         dep::json)
add_dependencies(link_bench jetprof jetprof-recv)
