# In a folder of its own, so that only a test that asks for it finds it.
add_library(rig_nvml SHARED nvml.cpp)
set_target_properties(rig_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig/nvml)
