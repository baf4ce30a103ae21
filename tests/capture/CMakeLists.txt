jetprof_test(capture jetprof_capture)
