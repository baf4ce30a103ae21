# JETPROF_DEPS: where scripts/deps unpacks what apt does not install.

if("$ENV{JETPROF_DEPS}" STREQUAL "")
  set(JETPROF_DEPS $ENV{HOME}/.cache/jetprof)
else()
  set(JETPROF_DEPS $ENV{JETPROF_DEPS})
endif()
