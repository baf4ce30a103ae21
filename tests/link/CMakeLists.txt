jetprof_test(link jetprof_link)
