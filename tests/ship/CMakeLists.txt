# Tests of the tree, the scripts and the packages. They mostly run other programs, so they are
# Python.

jetprof_python_test(layering tree)
jetprof_python_test(deps tree)
jetprof_python_test(toolchain packages)
jetprof_python_test(package packages)
jetprof_python_test(deploy packages)
jetprof_python_test(example examples)
# These take minutes to an hour, so a plain `ctest` leaves them out.
jetprof_python_test(install install CONFIGURATIONS minimal-root)
jetprof_python_test(systemd systemd CONFIGURATIONS minimal-root)
jetprof_python_test(new_user new-user CONFIGURATIONS minimal-root)
jetprof_python_test(released released CONFIGURATIONS released)
