jetprof_library(ring USES model os)
