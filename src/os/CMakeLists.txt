jetprof_library(os USES model)
