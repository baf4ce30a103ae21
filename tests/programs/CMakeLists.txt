# Programs that the tests profile. They know NVTX, and nothing of jetprof.
function(test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE dep::cuda Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
endfunction()

test_program(four-threads four_threads.cpp)
test_program(nvtx-calls nvtx_calls.cpp)
test_program(nvtx-payloads nvtx_payloads.cpp)

test_program(driver-calls driver_calls.cpp)
target_link_libraries(driver-calls PRIVATE rig_cuda)
# LD_LIBRARY_PATH must be able to choose another stand-in driver.
target_link_options(driver-calls PRIVATE -Wl,--enable-new-dtags)
