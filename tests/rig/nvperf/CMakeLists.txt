add_library(rig_nvperf MODULE nvperf.cpp)
target_include_directories(rig_nvperf PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rig_nvperf PRIVATE dep::cuda ${CMAKE_DL_LIBS})
set_target_properties(rig_nvperf PROPERTIES OUTPUT_NAME nvperf_host
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
