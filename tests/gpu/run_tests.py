"""usage: run_tests.py [WORD...]   Runs the GPU tests, or those with such a word in their name."""

import sys

import counter_tests  # noqa: F401
import cuda_tests  # noqa: F401  These register their tests.
import framework_tests  # noqa: F401
import harness
import inside_tests  # noqa: F401
import light_tests  # noqa: F401

sys.exit(harness.main(sys.argv[1:]))
