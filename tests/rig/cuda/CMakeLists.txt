add_library(rig_cuda SHARED driver.cpp driver_api.cpp rig_cuda.cpp)
target_include_directories(rig_cuda PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(rig_cuda PRIVATE dep::cuda Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rig_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
