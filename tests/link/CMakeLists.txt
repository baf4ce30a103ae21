# Linked into the tests, and preloaded into the programs that they start.
add_library(faulty_system SHARED faulty_system.cpp)
target_link_libraries(faulty_system PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(faulty_system PRIVATE -fno-sanitize=all)
target_link_options(faulty_system PRIVATE -fno-sanitize=all)

jetprof_test(link jetprof_link)
target_sources(link_test PRIVATE faulty_system.cpp faulty_host.cpp)
target_link_libraries(link_test PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(link_test jetprof-recv faulty_system rig_clock)
