add_library(rig_board STATIC board_specs.cpp board_tree.cpp simulated_board.cpp)
target_include_directories(rig_board PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rig_board PUBLIC jetprof_os PRIVATE dep::fmt)

add_executable(rig-board rig_board_main.cpp)
target_link_libraries(rig-board PRIVATE rig_board dep::fmt)
set_target_properties(rig-board PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
