jetprof_library(analysis USES model PRIVATE dep::fmt)
# Sums over a forged capture must wrap, not be undefined.
target_compile_options(jetprof_analysis PRIVATE -fwrapv)

# Only the demangler's streaming form can be stopped at a limit, and libstdc++.so hides that. Its
# one object is taken from libsupc++.a, since the whole archive would be a second C++ run time.
set(demangler ${CMAKE_CURRENT_BINARY_DIR}/cp-demangle.o)
if(NOT EXISTS ${demangler})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libsupc++.a
                  OUTPUT_VARIABLE supcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${CMAKE_AR} x "${supcxx}" cp-demangle.o
                  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_QUIET ERROR_QUIET)
endif()
if(EXISTS ${demangler})
  target_sources(jetprof_analysis PRIVATE ${demangler})
  target_compile_definitions(jetprof_analysis PRIVATE JETPROF_STREAMING_DEMANGLER)
else()
  message(WARNING "This toolchain has no libsupc++.a, so a forged kernel name can exhaust memory.")
endif()
