"""An ordinary program that uses the nvtx package. Each of four threads runs argv[1] frames."""

import sys
import threading

import nvtx


@nvtx.annotate("infer", domain="model")
def infer() -> None:
    pass


def work(frames: int) -> None:
    for _ in range(frames):
        with nvtx.annotate("frame"):
            infer()
    nvtx.end_range(nvtx.start_range("shutdown"))


threads = [threading.Thread(target=work, args=(int(sys.argv[1]),)) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
