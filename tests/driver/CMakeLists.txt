jetprof_python_test(light driver)
jetprof_python_test(inside driver)
