# Tests of the tree, the scripts and the packages. They mostly run other programs, so they are
# Python.

jetprof_python_test(layering tree)
jetprof_python_test(deps tree)
jetprof_python_test(toolchain arm64)
