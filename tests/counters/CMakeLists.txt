jetprof_python_test(counters counters)
jetprof_python_test(nvml counters)
