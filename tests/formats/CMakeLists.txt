jetprof_test(formats jetprof_formats dep::sqlite)
