jetprof_library(link USES capture PRIVATE dep::boost dep::protozero dep::fmt Threads::Threads)
