jetprof_library(aggregate USES model)
