"""What an NVTX range costs a program under jetprof, beside nsys and the floor, in one run.

usage: beside_nsys.py BUILD_DIR NSYS [ROUNDS]

Each figure is the median of alternating runs. Every run's counts are checked, so time saved by
losing events does not count.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

MILLION = 1_000_000


@dataclass(frozen=True)
class Load:
    ranges: int = MILLION
    threads: int = 1
    names: int = 1
    per_second: int = 0


@dataclass
class Result:
    range_ns: float
    resident_mb: float
    ended_ns: int
    report_s: float = 0
    shed: float = 0


class Bench:
    def __init__(self, build: Path, nsys: str, scratch: Path) -> None:
        self.build, self.nsys_path, self.scratch = build, nsys, scratch

    def run(self, prefix: list[str], load: Load, env: dict[str, str] | None = None) -> Result:
        numbers = [load.ranges, load.threads, load.names, load.per_second]
        command = [*prefix, str(self.build / "rig/bench-ranges"), *map(str, numbers)]
        words = self.output(command, env).split()
        range_ns, kib, ended_ns = words[words.index("measured") + 1 :][:3]
        return Result(float(range_ns), int(kib) * 1024 / 1e6, int(ended_ns))

    def output(self, command: list[str], env: dict[str, str] | None = None) -> str:
        return subprocess.run(
            command,
            cwd=self.scratch,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def bare(self, load: Load) -> Result:
        return self.run([], load)

    def floor(self, load: Load) -> Result:
        return self.run(
            [], load, {"NVTX_INJECTION64_PATH": str(self.build / "rig/libfloor_hook.so")}
        )

    def jetprof(self, load: Load, *flags: str) -> Result:
        program = str(self.build / "bin/jetprof")
        result = self.run([program, "run", "-o", "run.jprof", *flags, "--"], load)
        result.report_s = (time.monotonic_ns() - result.ended_ns) / 1e9
        report = json.loads(self.output([program, "report", "--format", "json", "run.jprof"]))
        check_counts("jetprof", [row["calls"] for row in report["ranges"]], load)
        result.shed = report["loss"]["shed"] / load.ranges
        return result

    def large_ring(self, load: Load) -> Result:
        result = self.jetprof(load, "--ring-size", "32MiB")
        if result.shed:
            sys.exit("The large ring shed events.")
        return result

    def nsys(self, load: Load, with_report: bool = False) -> Result:
        flags = ["-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-f", "true", "-o", "peer"]
        result = self.run([self.nsys_path, "profile", *flags], load)
        if with_report:
            flags = ["-r", "nvtx_sum", "-f", "csv", "-q", "--force-export=true", "peer.nsys-rep"]
            table = self.output([self.nsys_path, "stats", *flags]).strip().splitlines()
            result.report_s = (time.monotonic_ns() - result.ended_ns) / 1e9
            check_counts("nsys", [int(row["Instances"]) for row in csv.DictReader(table)], load)
        return result


def check_counts(tool: str, calls: list[int], load: Load) -> None:
    if calls != [load.ranges // load.names] * load.names:
        sys.exit(f"{tool} counted {sum(calls)} ranges under {len(calls)} names for {load}.")


def alternate(rounds: int, runs: dict[str, Callable[[], Result]]) -> dict[str, Result]:
    results = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {
        name: Result(
            median(each[name].range_ns for each in results),
            median(each[name].resident_mb for each in results),
            0,
            median(each[name].report_s for each in results),
            median(each[name].shed for each in results),
        )
        for name in runs
    }


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(bench: Bench, load: Load, rounds: int) -> dict[str, Result]:
    found = alternate(
        rounds,
        {
            "bare": lambda: bench.bare(load),
            "floor": lambda: bench.floor(load),
            "jetprof": lambda: bench.jetprof(load),
            "large": lambda: bench.large_ring(load),
            "nsys": lambda: bench.nsys(load, with_report=load == Load()),
        },
    )
    cost = {name: result.range_ns - found["bare"].range_ns for name, result in found.items()}
    wanted = 15 if load.names == 1 else 12
    print(
        f"A range, {load.threads} thread(s), {load.names} name(s): floor {cost['floor']:.1f} ns, "
        f"nsys {cost['nsys']:.0f} ns"
    )
    for name, ring in (("jetprof", "default ring"), ("large", "32 MiB ring")):
        ratio = cost["nsys"] / cost[name]
        print(
            f"  jetprof, {ring}: {cost[name]:.1f} ns, 1/{ratio:.1f} of nsys, "
            f"{found[name].shed:.0%} shed (1/{wanted}: {verdict(ratio >= wanted)})"
        )
    return found


def measure(bench: Bench, rounds: int) -> None:
    first = compare(bench, Load(), rounds)
    for load in (Load(threads=2), Load(names=2000), Load(threads=2, names=2000)):
        compare(bench, load, rounds)

    paced = [bench.jetprof(Load(3 * MILLION, per_second=MILLION)).shed for _ in range(rounds)]
    print(
        f"Paced at a million a second for 3 s: {median(paced):.2%} shed, {max(paced):.2%} in the "
        f"worst run (none: {verdict(median(paced) == 0)})"
    )

    ten = Load(10 * MILLION)
    long = alternate(
        rounds, {"bare": lambda: bench.bare(ten), "jetprof": lambda: bench.jetprof(ten)}
    )
    added = [found["jetprof"].resident_mb - found["bare"].resident_mb for found in (first, long)]
    print(
        f"Memory added: {added[0]:.1f} MB at 1 million ranges, {added[1]:.1f} MB at 10 million; "
        f"nsys {first['nsys'].resident_mb - first['bare'].resident_mb:.0f} MB at 1 million "
        f"(8 MB: {verdict(max(added) <= 8)})"
    )

    ours, theirs = first["jetprof"].report_s, first["nsys"].report_s
    print(
        f"From exit to report: {ours * 1000:.0f} ms; nsys profile and stats {theirs:.1f} s, "
        f"1/{theirs / ours:.0f} (1/100: {verdict(theirs / ours >= 100)})"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), sys.argv[2], Path(scratch))
        measure(bench, int(sys.argv[3]) if len(sys.argv) > 3 else 7)


if __name__ == "__main__":
    main()
