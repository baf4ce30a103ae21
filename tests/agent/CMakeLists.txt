# The agent's parts that stand alone. The whole of it is tested in ../e2e, inside real programs.
jetprof_test(agent jetprof_agent_parts)
