file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(rig-player ${sources})
target_link_libraries(rig-player PRIVATE rig_cuda jetprof_apps dep::cuda Threads::Threads
                      ${CMAKE_DL_LIBS})
add_dependencies(rig-player rig_cupti)
set_target_properties(rig-player PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
