jetprof_library(collect USES ring aggregate platform PRIVATE dep::fmt Threads::Threads)
