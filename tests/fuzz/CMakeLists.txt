# jetprof_fuzzer(NAME library...) makes NAME_fuzz from NAME_fuzz.cpp (see fuzz.h). Under
# scripts/fuzz it is a libFuzzer target. In any other build it is a test that replays its seeds.
if(JETPROF_SANITIZE MATCHES fuzzer)
  add_library(fuzz_driver OBJECT libfuzzer_main.cpp)
  target_link_options(fuzz_driver INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_driver OBJECT replay_main.cpp)
endif()
target_link_libraries(fuzz_driver PUBLIC jetprof_model)

function(jetprof_fuzzer name)
  add_executable(${name}_fuzz ${name}_fuzz.cpp)
  target_link_libraries(${name}_fuzz PRIVATE fuzz_driver ${ARGN})
  add_test(NAME fuzz.${name} COMMAND ${name}_fuzz)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 300)
endfunction()

jetprof_fuzzer(capture jetprof_capture)
jetprof_fuzzer(receiver jetprof_link)
jetprof_fuzzer(ring jetprof_collect jetprof_capture)
jetprof_fuzzer(sensors jetprof_platform rig_board)
jetprof_fuzzer(tegrastats jetprof_formats)
jetprof_fuzzer(xml jetprof_apps)
