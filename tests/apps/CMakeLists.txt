jetprof_test(apps jetprof_apps)
