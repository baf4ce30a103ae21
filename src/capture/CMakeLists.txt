jetprof_library(capture USES model os PRIVATE dep::protozero dep::fmt)
install(FILES jetprof.proto DESTINATION share/jetprof)
