# The page, the HTTP server, the exports and top, judged by the programs that read them.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

jetprof_test(web jetprof_web)

add_executable(made-up-device made_up_device_main.cpp)
target_link_libraries(made-up-device PRIVATE jetprof_aggregate jetprof_link)
set_target_properties(made-up-device PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)

foreach(name IN ITEMS page server export top)
  jetprof_python_test(${name} web)
endforeach()
