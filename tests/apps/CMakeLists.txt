jetprof_test(apps jetprof_apps)
add_dependencies(apps_test jetprof jetprof-agent jetprof-light)
if(CMAKE_CROSSCOMPILING)
  # It starts the built program, which only an emulator could.
  set_source_files_properties(commands/env_command_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
