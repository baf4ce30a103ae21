jetprof_test(collect jetprof_collect)
