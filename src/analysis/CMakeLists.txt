jetprof_library(analysis USES model PRIVATE dep::fmt)
