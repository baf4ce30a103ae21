# examples/frames.cpp as it is, on the stand-in driver. tests/ship runs it, also as aarch64.
add_executable(example-frames ${PROJECT_SOURCE_DIR}/examples/frames.cpp runtime.cpp)
target_link_libraries(example-frames PRIVATE rig_cuda dep::cuda ${CMAKE_DL_LIBS})
set_target_properties(example-frames PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
target_link_options(example-frames PRIVATE -Wl,--enable-new-dtags)  # So LD_LIBRARY_PATH counts.
