jetprof_test(model jetprof_model)
