# JETPROF_UNITY: compiles each target's sources in a few groups, in a third of the time.

find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(jetprof_group_sources directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
    list(FILTER sources EXCLUDE REGEX "^${PROJECT_BINARY_DIR}/")
    list(LENGTH sources count)
    if(count LESS 2)
      continue()
    endif()
    execute_process(COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/lib/unity.py ${sources}
                    OUTPUT_VARIABLE groups COMMAND_ERROR_IS_FATAL ANY)
    foreach(source group IN ZIP_LISTS sources groups)
      set_source_files_properties(${source} DIRECTORY ${directory} PROPERTIES UNITY_GROUP g${group})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # Both would blame one file for what another declares.
    target_compile_options(${target} PRIVATE -Wno-shadow -Wno-subobject-linkage)
  endforeach()

  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    jetprof_group_sources(${child})
  endforeach()
endfunction()

jetprof_group_sources(${PROJECT_SOURCE_DIR})
