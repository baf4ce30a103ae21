add_executable(link_bench link_bench.cpp)
target_link_libraries(link_bench PRIVATE jetprof_link jetprof_input test_support dep::fmt
                                         dep::json)
add_dependencies(link_bench jetprof jetprof-recv)

add_executable(sampler_bench sampler_bench.cpp)
target_link_libraries(sampler_bench PRIVATE jetprof_platform test_support dep::fmt)
add_dependencies(sampler_bench jetprof rig-board)
add_test(NAME bench.sampler_opens_and_allocates_nothing COMMAND sampler_bench --counts)

find_package(benchmark REQUIRED)
add_executable(agent_bench agent_bench.cpp)
target_link_libraries(agent_bench PRIVATE jetprof_agent_parts test_support benchmark::benchmark)

add_executable(collector_bench collector_bench.cpp)
target_link_libraries(collector_bench PRIVATE jetprof_agent_parts jetprof_collect jetprof_capture
                                              e2e_support dep::fmt)
add_dependencies(collector_bench jetprof jetprof-recv jetprof-agent rig-board rig-script)

add_executable(report_bench report_bench.cpp)
target_link_libraries(report_bench PRIVATE jetprof_input test_support dep::fmt dep::json)
add_dependencies(report_bench jetprof)

# For beside_nsys.py.
test_program(bench-ranges ranges_program.cpp)
target_link_libraries(bench-ranges PRIVATE jetprof_os)
add_library(floor_hook MODULE floor_hook.cpp)
target_link_libraries(floor_hook PRIVATE jetprof_os dep::cuda)
set_target_properties(floor_hook PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)

# What scripts/bench builds: every target above, so this stays last.
get_directory_property(targets BUILDSYSTEM_TARGETS)
add_custom_target(benchmarks)
add_dependencies(benchmarks ${targets})
