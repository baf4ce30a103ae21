"""A frame loop that names its steps. It needs only `pip install nvtx`: no GPU and no root.

jetprof run --frame frame -- python3 frames.py
"""

import time

import nvtx


@nvtx.annotate("infer")
def infer() -> None:
    time.sleep(0.004)  # Your model. GPU work that it launches is counted under "infer".


for _ in range(100):
    with nvtx.annotate("frame"):
        with nvtx.annotate("capture"):
            time.sleep(0.001)
        infer()
