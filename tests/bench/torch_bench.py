"""`jetprof report` on a large PyTorch trace, and on one that is past the limit.

usage: torch_bench.py JETPROF [MB]

The trace is made up in the profiler's layout, under $TMPDIR. Its size is 1,000 MB unless given.
The same events in less text must take the same memory, and each run's totals are checked.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEAD = '{"schemaVersion": 1, "traceEvents": [\n'
EVENT = """  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": 7, "tid": 7,
    "ts": {}, "dur": {},
    "args": {{
      "External id": {number}, "correlation": {number}, "stream": 7{more}
    }}
  }},
"""
DETAIL = ', "Input Dims": [[1, 64, 56, 56], [64, 64, 3, 3]], "Input type": ["float", "float"]'
KERNEL_NS = 7250


def operator(number: int, wordy: bool) -> str:
    """With its launch and kernel. A wordy one adds what is not kept: shapes and a Python call."""
    at = 1_700_000_000_000_000 + 30 * number
    events: list[tuple[str, str, int, float]] = [
        ("cpu_op", f"aten::op_{number % 50}x", at, 20),
        ("cuda_runtime", "cudaLaunchKernel", at + 2, 5),
        ("kernel", f"void at::native::kernel<{number % 200}, float>(int)", at + 9, KERNEL_NS / 1e3),
    ]
    if wordy:
        events.append(("python_function", "torch/nn/modules/module.py(1501): _call_impl", at, 25))
    return "".join(EVENT.format(*e, number=number + 1, more=DETAIL * wordy) for e in events)


def report(jetprof: str, trace: Path, what: str) -> str:
    """Prints what it cost, and returns what it said."""
    start = time.monotonic()
    command = [jetprof, "report", "--format", "json", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        assert child.stdout
        said = child.stdout.read().decode()
        peak_kib = os.wait4(child.pid, 0)[2].ru_maxrss
    print(f"  {what:<44} {time.monotonic() - start:6.2f} s {peak_kib * 1.024e-3:6.0f} MB")
    return said


def measure(jetprof: str, trace: Path, size_mb: int) -> None:
    count = size_mb * 10**6 // len(operator(10**5, True))
    print(f"{3 * count:,} events that are kept; totals exact")
    for wordy in (True, False):
        with trace.open("w") as file:
            file.write(HEAD)
            file.writelines(operator(number, wordy) for number in range(count))
            file.write("{}]}")
        said = report(jetprof, trace, f"in {trace.stat().st_size / 1e6:,.0f} MB of text")
        found = json.loads(said)
        totals = [sum(row["calls"] for row in found[table]) for table in ("gpu", "api", "ranges")]
        totals += [found["gpu_ns"], sum(row["gpu_ns"] for row in found["ranges"])]
        if totals != [count] * 3 + [count * KERNEL_NS] * 2:
            sys.exit(f"Wrong totals for {count} operators: {totals}.")

    os.truncate(trace, 5 << 30)
    refusals = [report(jetprof, trace, "refusing 5 GiB")]
    member = operator(0, True).encode() * 1000
    packed = gzip.compress(member)
    with trace.open("wb") as out:
        out.write(gzip.compress(HEAD.encode()))
        out.writelines(packed for _ in range((10 << 30) // len(member)))
    refusals.append(report(jetprof, trace, "refusing a gzip file that unpacks to 10 GiB"))
    if not all("over 4096 MiB" in said for said in refusals):
        sys.exit(f"Not refused for its size: {refusals}.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.argv[1], Path(folder) / "trace", int(sys.argv[2]) if sys.argv[2:] else 1000)
