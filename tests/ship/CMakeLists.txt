# Tests of the tree, the scripts and the packages. They mostly run other programs, so they are
# Python. Each test method is one CTest test.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(jetprof_python_test name label)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} methods REGEX "^    def test_")
  list(TRANSFORM methods REPLACE "^    def test_([a-z0-9_]+).*" "\\1")
  foreach(method IN LISTS methods)
    add_test(NAME ${name}.${method}
             COMMAND Python3::Interpreter -B -m unittest -v -k "*.test_${method}" ${name}_test
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name}.${method} PROPERTIES
      LABELS ${label} TIMEOUT 1800 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
      ENVIRONMENT JETPROF_BUILD_DIR=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()

jetprof_python_test(layering tree)
jetprof_python_test(deps tree)
jetprof_python_test(toolchain arm64)
