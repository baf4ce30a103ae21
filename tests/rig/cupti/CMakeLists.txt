file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rig_cupti SHARED ${sources})
target_include_directories(rig_cupti PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rig_cupti PRIVATE jetprof_model dep::cuda Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rig_cupti PROPERTIES OUTPUT_NAME cupti
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
