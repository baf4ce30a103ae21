jetprof_library(model)
