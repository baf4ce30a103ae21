# Tests of the tree, the scripts and the packages. They mostly run other programs, so they are
# Python.

jetprof_python_test(layering tree)
jetprof_python_test(deps tree)
jetprof_python_test(toolchain packages)
jetprof_python_test(package packages)
jetprof_python_test(deploy packages)
jetprof_python_test(example examples)
jetprof_python_test(install install)
jetprof_python_test(new_user new-user)
