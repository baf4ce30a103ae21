add_library(rig_clock SHARED stepped_clock.cpp)
target_include_directories(rig_clock PRIVATE ${PROJECT_SOURCE_DIR}/src)
# It is preloaded, so it runs before a sanitizer has started.
target_compile_options(rig_clock PRIVATE -fno-sanitize=all)
target_link_options(rig_clock PRIVATE -fno-sanitize=all)
set_target_properties(rig_clock PROPERTIES OUTPUT_NAME rig-clock
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
