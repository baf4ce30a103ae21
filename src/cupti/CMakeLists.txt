jetprof_library(cupti USES model PRIVATE dep::cuda ${CMAKE_DL_LIBS})
