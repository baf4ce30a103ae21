jetprof_library(terminal USES analysis PRIVATE dep::fmt)
