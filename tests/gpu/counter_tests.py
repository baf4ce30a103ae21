"""`--metrics` against ncu, and NVML against nvidia-smi. The program is counters.cu.

A GPU's counters serve one process at a time, so each of these runs alone.
"""

import csv
import functools
import json
import re
import shutil
import sys
import time
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import kit
from cuda_tests import calls, expect_whole, row
from framework_tests import model
from harness import Skip, Trial, expect, test

FOUR = ["--metrics", "achieved_occupancy,memory_throughput,sm_efficiency,tensor_utilization"]
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
SECTORS = ["lts__d_sectors_fill_sysmem.sum", "lts__t_sectors_aperture_sysmem_op_write.sum"]
SCRIPT = """import torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.half)
print(float((a @ a).relu().float().mean()))
"""


def tool(name: str) -> str:
    found: Optional[str] = shutil.which(name) or shutil.which("/usr/local/cuda/bin/" + name)
    if found is None:
        raise Skip(f"there is no {name}")
    return found


@functools.lru_cache()
def program() -> str:
    path = kit.ROOT / "bin/gpu-counters"
    if not path.exists():
        flags = ["-O2", f"-arch={kit.gpu_architecture()}", "-o", str(path)]
        kit.call([tool("nvcc"), kit.HERE / "counters.cu", *flags]).check_returncode()
    return str(path)


def need_counters(trial: Trial) -> None:
    beside = [Path(path).with_name("libnvperf_host.so") for path in trial.cupti.flags[1:]]
    if trial.cupti.version < 20 or not all(path.exists() for path in beside):
        raise Skip(
            "it needs libcupti 12.2 or later with its libnvperf_host; see gpu-kit --counters"
        )


def steps(trial: Trial, words: str) -> List[str]:
    need_counters(trial)
    return [program(), *words.split()]


def measured(report: Any) -> Dict[str, int]:
    return {each["name"]: each["measured_calls"] for each in report["gpu"] if "metrics" in each}


@functools.lru_cache()
def by_ncu() -> Dict[str, Tuple[float, float]]:
    """Each kernel's occupancy in percent, and its bytes."""
    on_jetson = Path("/etc/nv_tegra_release").exists()
    traffic = SECTORS if on_jetson else ["dram__bytes.sum"]
    flags = ["--clock-control", "none", "--csv", "--page", "raw", "--print-units", "base"]
    metrics = ",".join([OCCUPANCY, *traffic])
    text = kit.call([tool("ncu"), *flags, "--metrics", metrics, program(), "known"]).stdout
    rows = list(csv.DictReader(line for line in text.splitlines() if line.startswith('"')))
    assert rows, text
    return {
        each["Kernel Name"]: (
            float(each[OCCUPANCY]),
            sum(float(each[name].replace(",", "")) for name in traffic) * (32 if on_jetson else 1),
        )
        for each in rows[1:]
    }


@test(alone=True)
def counters_agree_with_ncu(trial: Trial) -> None:
    report = trial.profile(steps(trial, "known"), *FOUR)
    each_twice = dict.fromkeys(["copy", "one_warp", "product", "arithmetic"], 2)
    expect(
        (calls(report["gpu"]), measured(report), report["warnings"]), (each_twice, each_twice, [])
    )
    expect_whole(report)
    offs = []
    for name in ("copy", "one_warp", "product"):
        ours = row(report["gpu"], name)["metrics"]
        percent, moved = 100 * ours["achieved_occupancy"], ours["memory_bytes"]
        their_percent, their_moved = by_ncu()[name]
        trial.notes.append(
            f"{name} {percent:.1f}% {moved / 1e6:.1f} MB "
            f"(ncu {their_percent:.1f}% {their_moved / 1e6:.1f} MB)"
        )
        offs.append((abs(percent - their_percent), abs(moved / their_moved - 1)))
    assert all(points <= 3 and share <= 0.05 for points, share in offs), offs
    bounds = [row(report["gpu"], name).get("bound") for name in ("copy", "arithmetic", "one_warp")]
    expect(bounds, ["memory", "compute", "too_small"])


@test(alone=True)
def counters_survive_graphs_resets_and_threads(trial: Trial) -> None:
    command = steps(trial, "graph empty graph reset empty thread")
    report = trial.profile(command, *FOUR, "--kernels", "empty")
    expect((measured(report), report["warnings"]), ({"empty": 4}, []))
    expect(set(calls(report["gpu"])), {"empty", "arithmetic", "[CUDA graph]"})
    expect(calls(report["gpu"])["empty"], 32)
    assert row(report["gpu"], "empty")["metrics"]["achieved_occupancy"] < 0.03
    expect_whole(report)


@test(alone=True)
def counters_keep_their_delay_out_of_ranges(trial: Trial) -> None:
    """The first measurement takes 0.4 s and each later one 25 ms."""
    need_counters(trial)
    report = trial.profile("memsets:1 sync mix:30", *FOUR, "--frame", "frame")
    bare = row(trial.profile("memsets:1 sync mix:30")["ranges"], "frame")
    frame = row(report["ranges"], "frame")
    trial.notes.append(
        f"longest {frame['max_ns'] / 1e6:.1f} ms (without: {bare['max_ns'] / 1e6:.1f})"
    )
    assert measured(report) and frame["calls"] == 30
    assert frame["total_ns"] < bare["total_ns"] + 20e6
    assert report["frame"]["period"]["max_ns"] < bare["max_ns"] + 20e6


@test(each_cupti=False, alone=True)
def counters_give_up_beside_an_endless_kernel(trial: Trial) -> None:
    report = trial.profile(steps(trial, "endless"), *FOUR, "--kernels", "empty")
    assert "earlier work did not end" in str(report["warnings"]), report["warnings"]
    expect(calls(report["gpu"]), {"endless": 1, "empty": 9})


@test(each_cupti=False, alone=True)
def counters_that_are_taken_are_reported(trial: Trial) -> None:
    first = trial.start_run(steps(trial, "hold"), *FOUR, out="first")
    first.wait_for("holding")
    report = trial.profile(steps(trial, "empty empty"), *FOUR)
    trial.release("go")
    first.finish()
    trial.notes.append(str(report["warnings"] or measured(report)))
    expect(calls(report["gpu"]), {"empty": 2})
    assert measured(report) or "one process at a time" in str(report["warnings"])


@test(alone=True)
def counters_cost(trial: Trial) -> None:
    """A benchmark: it only prints."""
    for label, flags in (("without", []), ("with", FOUR)):
        output = trial.start_run(steps(trial, "cost"), *flags).finish()
        trial.notes.append(label + ": " + ", ".join(re.findall(r"^\w+_\w+ .*", output, re.M)))
    expect(measured(trial.report()), {"empty": 4})


@test(alone=True)
def counters_of_a_python_script_as_typed(trial: Trial) -> None:
    need_counters(trial)
    model("eager", 1)
    (trial.folder / "script.py").write_text(SCRIPT)
    line = [kit.JETPROF, "--metrics", "achieved_occupancy", sys.executable, "script.py"]
    chosen = [f"JETPROF_CUPTI={path}" for path in trial.cupti.flags[1:]]
    output = trial.start("env", *chosen, *line).finish()
    found = re.findall(r"achieved_occupancy +Achieved Occupancy +(\S+)", output)
    assert len(found) >= 4 and all(0 < float(value) <= 1 for value in found), output
    assert "bound by compute" in output and "bound by memory" in output, output


@test(each_cupti=False, alone=True)
def counters_of_resnet50(trial: Trial) -> None:
    report = trial.profile(model("eager", 30), *FOUR)
    kernels = [each for each in report["gpu"] if each["kind"] == "kernel"]
    expect([each["name"][:60] for each in kernels if "metrics" not in each], [])
    expect_whole(report)
    verdicts = sum("bound" in each for each in kernels)
    launches = sum(measured(report).values())
    trial.notes.append(f"{len(kernels)} kernels, {verdicts} verdicts, {launches} measured")


@test(each_cupti=False, alone=True)
def nvml_agrees_with_nvidia_smi(trial: Trial) -> None:
    if Path("/etc/nv_tegra_release").exists():
        raise Skip("a Jetson's nvidia-smi has few of these")
    # Ours, theirs, our units in one of theirs, and how far apart two readings may be.
    pairs = [
        ("gpu.load", "utilization.gpu", 1, 5),
        ("gpu.clock", "clocks.gr", 1, 60),
        ("gpu.memory_clock", "clocks.mem", 1, 0),
        ("temp.gpu", "temperature.gpu", 1, 2),
        ("power.card", "power.draw", 1000, 15),
        ("gpu.memory", "memory.used", 1, 2),
    ]
    smi = [tool("nvidia-smi"), "--format=csv,noheader,nounits"]
    busy = trial.start(program(), "hold")
    busy.wait_for("holding")
    time.sleep(2.5)  # Power is a mean over a second.
    line = kit.call([kit.JETPROF, "stats", "--count", "3", "--interval", "200", "--format", "json"])
    ours: Dict[str, float] = {}
    for sample in line.stdout.splitlines():
        ours.update(json.loads(sample)["sensors"])
    fields = [theirs for _, theirs, _, _ in pairs] + ["clocks_throttle_reasons.active"]
    *values, reasons = kit.call([*smi, "--query-gpu=" + ",".join(fields)]).stdout.split(",")
    held_mb = sum(map(float, kit.call([*smi, "--query-compute-apps=used_memory"]).stdout.split()))
    trial.release("go")
    busy.finish()
    programs = {name: mb for name, mb in ours.items() if name.startswith("gpu.memory.")}
    trial.notes += [f"{pair[0]} {ours[pair[0]]:g} ({v.strip()})" for pair, v in zip(pairs, values)]
    trial.notes.append(f"{programs} ({held_mb:g}), reasons {reasons.strip()}")
    for (name, _, factor, slack), value in zip(pairs, values):
        assert abs(ours[name] / factor - float(value)) <= slack, name
    assert held_mb > 1024 and abs(sum(programs.values()) - held_mb) <= 2
    bits = int(reasons, 16)
    expect((ours["throttle.gpu"], ours["gpu.power_capped"]), (bits & 0x60 > 0, bits & 0x84 > 0))
