# The agent's parts that stand alone. The whole of it is tested in ../e2e, inside real programs.
jetprof_test(agent jetprof_ring jetprof_cupti)
set(agent ${PROJECT_SOURCE_DIR}/src/agent)
target_sources(agent_test PRIVATE ${agent}/buffer_pool.cpp ${agent}/started_ranges.cpp)
