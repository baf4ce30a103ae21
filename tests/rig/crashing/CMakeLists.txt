add_library(rig_crashing SHARED crashing.cpp)
set_target_properties(rig_crashing PROPERTIES OUTPUT_NAME crashing
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
