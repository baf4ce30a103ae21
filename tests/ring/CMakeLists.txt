jetprof_test(ring jetprof_ring)
