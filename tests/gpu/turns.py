"""What a CUDA program pays under jetprof and under nsys.

usage: turns.py [ROUNDS [WORKLOAD...]] [--copies N] [--only VARIANT,...] [--cupti LIB]

Separate runs of one program differ by up to twice on a shared host. So all variants are started at
once, with their main threads on one core, and take short turns in rotating order. A figure is the
median ratio to the bare program within a round, and a second bare copy shows the noise. A process
can also be lucky for its whole life, so with --copies a variant's time is the mean of several.

A variant reads "WORKLOAD COUNT" from the pipe $TURNS_IN, and answers in nanoseconds on $TURNS_OUT.
"""

import argparse
import glob
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import Dict, List, NamedTuple, Optional

import kit

ROUNDS = 60
BATCH = 128


class Workload(NamedTuple):
    name: str
    title: str
    per_turn: int  # Launches or frames.


LAUNCH = [Workload("launch", "An empty launch", 5000)]
RESNET = [
    Workload("eager", "ResNet-50, batch 1, eager", 10),
    Workload("graph", "The same as a graph", 30),
    Workload("batch", f"ResNet-50, batch {BATCH}", 3),
]


class Variant:
    def __init__(self, name: str, command: List[str], folder: Path) -> None:
        self.name, self.folder, self.units = name, folder, 0
        folder.mkdir()
        pipes = {"TURNS_IN": str(folder / "in"), "TURNS_OUT": str(folder / "out")}
        for pipe in pipes.values():
            os.mkfifo(pipe)
        with (folder / "log").open("wb") as log:
            self.child = subprocess.Popen(
                command, cwd=str(folder), env={**kit.environment(), **pipes}, stdout=log, stderr=log
            )

    def connect(self) -> None:
        while not self.is_reading():
            if self.child.poll() is not None:
                self.fail()
            time.sleep(0.05)
        self.answers = (self.folder / "out").open()
        self.pid = self.answer()

    def is_reading(self) -> bool:
        try:
            self.orders = os.fdopen(os.open(self.folder / "in", os.O_WRONLY | os.O_NONBLOCK), "w")
        except OSError:
            return False
        return True

    def fail(self) -> None:
        sys.exit(f"{self.name} ended early:\n{(self.folder / 'log').read_text()}")

    def answer(self) -> int:
        line = self.answers.readline()
        if not line:
            self.fail()
        return int(line)

    def order(self, workload: Workload) -> None:
        print(workload.name, workload.per_turn, file=self.orders, flush=True)
        self.units += workload.per_turn

    def resident_mb(self) -> float:
        with open(f"/proc/{self.pid}/smaps") as lines:
            return sum(int(line.split()[1]) for line in lines if line.startswith("Rss:")) * 1024e-6

    def end(self) -> None:
        self.orders.close()
        self.child.wait()


def find_nsys() -> Optional[str]:
    inside_compute = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys")
    return shutil.which("nsys") or max(inside_compute, default=None)


def prefixes(cupti: Optional[str]) -> Dict[str, List[str]]:
    run = [kit.JETPROF, "run", "-q", "-o", "run.jprof", "--collect"]
    gpu = [*run, "gpu", *(["--cupti", os.path.abspath(cupti)] if cupti else [])]
    found = {
        "bare": [],
        "bare again": [],
        "ranges": [*run, "ranges", "--"],
        "light": [*run, "light", "--frame", "frame", "--"],
        "gpu": [*gpu, "--"],
        "detail": [*gpu, "--graph-detail", "--"],
    }
    nsys = find_nsys()
    if nsys:
        found["nsys"] = [nsys, "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none"]
    return found


def measure(workload: Workload, variants: List[Variant], rounds: int) -> None:
    # The first turn sets the workload up, and its threads should not inherit the one core.
    cores = os.sched_getaffinity(0)
    for variant in variants:
        os.sched_setaffinity(variant.pid, cores)
        variant.order(workload)
    for variant in variants:
        variant.answer()
        os.sched_setaffinity(variant.pid, {max(cores)})
    names = list(dict.fromkeys(variant.name for variant in variants))
    times_ns: Dict[str, List[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(variants)
        turns_ns: Dict[str, List[int]] = {name: [] for name in names}
        for variant in variants[first:] + variants[:first]:
            variant.order(workload)
            turns_ns[variant.name].append(variant.answer())
        for name in names:
            times_ns[name].append(mean(turns_ns[name]))
    added = {
        name: 100 * (median(a / b for a, b in zip(times, times_ns["bare"])) - 1)
        for name, times in times_ns.items()
    }
    mb = {name: min(v.resident_mb() for v in variants if v.name == name) for name in names}
    bare_mb = min(mb["bare"], mb["bare again"])
    print(f"{workload.title}: {median(times_ns['bare']) / workload.per_turn / 1e3:.1f} us")
    for name in names[1:]:
        print(f"  {name:<11}{added[name]:+6.1f}% {mb[name] - bare_mb:+7.1f} MB", flush=True)


def check_counts(variant: Variant, launches_only: bool) -> None:
    """Time that was saved by losing events does not count."""
    report = kit.json_report(variant.folder / "run.jprof")
    if launches_only:
        found, wanted = sum(row["calls"] for row in report["gpu"]), variant.units + 1000
    else:
        found, wanted = (
            sum(row["calls"] for row in report["ranges"] if row["name"] == "frame"),
            variant.units,
        )
    if found != wanted or report["loss"]["dropped"] or not report["complete"]:
        sys.exit(f"{variant.name} counted {found} of {wanted}, with {report['loss']}.")
    if "light_share" in report["cost"]:
        print(f"  {variant.name} measured its own share as {report['cost']['light_share']:.2%}.")
    if report["loss"]["shed"]:
        print(f"  {variant.name} shed {report['loss']['shed']} events.")


def compare(program: List[str], workloads: List[Workload], asked: argparse.Namespace) -> None:
    if not workloads:
        return
    with tempfile.TemporaryDirectory(prefix="jetprof-turns-") as scratch:
        variants = [
            Variant(name, [*prefix, *program], Path(scratch, f"{name} {copy}"))
            for copy in range(asked.copies)
            for name, prefix in prefixes(asked.cupti).items()
            if name.startswith("bare") or not asked.only or name in asked.only.split(",")
        ]
        for variant in variants:
            variant.connect()
        for workload in workloads:
            measure(workload, variants, asked.rounds)
        for variant in variants:
            if variant.name == "nsys":
                variant.child.kill()  # Writing its report would take longer than all the rest.
            variant.end()
            if variant.name in ("gpu", "detail", "light"):
                check_counts(variant, workloads == LAUNCH)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=ROUNDS)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--only")
    parser.add_argument("--cupti")
    asked = parser.parse_args()
    if not kit.prepare():
        return
    if not find_nsys():
        print("SKIPPED: there is no nsys to compare with.")

    def chosen(workloads: List[Workload]) -> List[Workload]:
        return [each for each in workloads if not asked.workloads or each.name in asked.workloads]

    print(f"Time and memory added to the bare program, over {asked.rounds} rounds")
    compare([kit.STEPS, "turns"], chosen(LAUNCH), asked)
    if kit.has_module("torch", "torchvision"):
        compare([*kit.MODELS, "turns", str(BATCH)], chosen(RESNET), asked)
    else:
        print("SKIPPED: PyTorch or torchvision is not installed.")


if __name__ == "__main__":
    main()
