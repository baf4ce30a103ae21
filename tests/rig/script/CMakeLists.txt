add_executable(rig-script script_main.cpp)
target_link_libraries(rig-script PRIVATE rig_cuda dep::cuda Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(rig-script rig_cupti)
set_target_properties(rig-script PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
