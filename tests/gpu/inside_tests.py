"""Graphs' nodes and GPU memory on a real GPU. inside_steps.cuh explains the steps."""

import sys
from typing import Any, Dict, List

import kit
from cuda_tests import calls, expect_whole, row
from framework_tests import model
from harness import Skip, Trial, expect, test

MIB = 1 << 20


def shares(rows: List[Any]) -> Dict[str, float]:
    return {each["name"]: each["share"] for each in rows}


def need_cuda_12(trial: Trial, version: int = 20) -> None:
    if trial.cupti.version < version:
        raise Skip("this libcupti is too old for that")


def expect_halves(trial: Trial, step: str, names: List[str]) -> List[float]:
    report = trial.profile(f"{step}:500", "--graph-detail")
    expect_whole(report)
    expect(calls(report["graphs"]), {"frame": 500})
    expect(calls(report["gpu"]), {"[CUDA graph]": 500})
    expect(report["graphs"][0]["total_ns"], report["gpu_ns"])
    found = shares(report["graphs"][0]["ranges"])
    trial.notes.append(", ".join(f"{share:.1%}" for share in found.values()))
    expect(sorted(found), sorted(names))
    return list(found.values())


@test(alone=True)
def inside_a_graph_two_equal_halves_get_half_each(trial: Trial) -> None:
    need_cuda_12(trial)
    assert all(0.45 <= each <= 0.55 for each in expect_halves(trial, "halves", ["first", "second"]))


@test()
def inside_a_graph_an_update_brings_its_ranges(trial: Trial) -> None:
    need_cuda_12(trial, 22)
    expect_halves(trial, "updated", ["third", "fourth"])


@test()
def inside_a_graph_is_safe_while_others_are_instantiated(trial: Trial) -> None:
    need_cuda_12(trial)
    report = trial.profile("graph-race:2000", "--graph-detail")
    expect_whole(report)
    expect(calls(report["gpu"]), {"[CUDA graph]": 6000})
    expect(sorted(shares(row(report["graphs"], "frame")["ranges"])), ["first", "second"])


@test()
def inside_a_graph_is_safe_after_a_delay(trial: Trial) -> None:
    steps = "instantiate graphs:5 sync sleep:2500 instantiate graphs:100 sync"
    report = trial.profile(steps, "--graph-detail", "--delay", "2s")
    assert 200 <= calls(report["gpu"])["[CUDA graph]"] <= 205
    expect([shares(graph["nodes"]) for graph in report["graphs"]], [{"node": 1}] * 2)


@test(each_cupti=False)
def inside_a_graph_that_the_driver_launches(trial: Trial) -> None:
    if not kit.has_module("jax"):
        raise Skip("JAX is not installed")
    report = trial.profile(model("layers", 200), "--graph-detail")
    expect_whole(report)
    expect(sum(calls(report["graphs"]).values()), calls(report["gpu"])["[CUDA graph]"])
    expect(row(report["ranges"], "frame")["gpu_calls"], 200)
    assert any("nodes" in graph for graph in report["graphs"])


@test(alone=True)
def inside_a_graph_resnets_stages_agree_with_eager(trial: Trial) -> None:
    need_cuda_12(trial, 22)
    report = trial.profile(model("stages", 50), "--graph-detail")
    eager = {r["name"][6:]: r["gpu_ns"] for r in report["ranges"] if r["name"].startswith("eager")}
    graphed = shares(row(report["graphs"], "frame")["ranges"])
    offs = {n: graphed[f"graph {n}"] / (ns / sum(eager.values())) - 1 for n, ns in eager.items()}
    trial.notes.append(", ".join(f"{name} {off:+.1%}" for name, off in sorted(offs.items())))
    assert len(offs) == 5 and all(abs(off) <= 0.1 for off in offs.values())


@test(each_cupti=False)
def light_names_each_graph(trial: Trial) -> None:
    graphs = trial.profile("halves:300 updated:200", "--collect", "light")["graphs"]
    expect(calls(graphs), {"frame": 300, "frame #2": 200})
    assert all(graph["estimated"] for graph in graphs)


def expect_memory(trial: Trial, *flags: str) -> None:
    report = trial.profile("leak:300 reset", *flags)
    for name, wanted in {"leak": (300, 300), "tidy": (2400, 0)}.items():
        found = row(report["ranges"], name)
        expect((found["allocated_bytes"] / MIB, found["live_bytes"] / MIB), wanted)
    evidence = [f["evidence"] for f in report["findings"] if f["kind"] == "gpu_memory_growth"]
    assert "The range leak " in str(evidence), evidence
    memory = trial.profile("leak:5 reset every-kind", *flags)["processes"][0]["gpu_memory"]
    live = {kind: each["live_bytes"] / MIB for kind, each in memory["kinds"].items()}
    expect(live, {"device": 1, "pinned": 2, "managed": 4, "pooled": 8})


@test()
def inside_memory_a_leak_is_named(trial: Trial) -> None:
    need_cuda_12(trial)
    expect_memory(trial)


@test(each_cupti=False)
def inside_memory_a_leak_is_named_at_the_light_level(trial: Trial) -> None:
    expect_memory(trial, "--collect", "light")


@test(each_cupti=False)
def inside_memory_equals_what_pytorch_has_reserved(trial: Trial) -> None:
    if not kit.has_module("torch"):
        raise Skip("PyTorch is not installed")
    script = (
        "import os, torch;"
        "os.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'expandable_segments:%s';"
        "kept = [torch.empty(n << 20, device='cuda') for n in range(1, 40)];"
        "del kept[5:30]; torch.cuda.empty_cache();"
        "print('reserved', torch.cuda.memory_reserved(), flush=True); os._exit(0)"
    )
    runs = {
        f"{level}{mapped}": trial.start_run(
            [sys.executable, "-c", script % mapped], "--collect", level, out=f"{level}{mapped}"
        )
        for level in ("gpu", "light")
        for mapped in (False, True)
    }
    for out, run in runs.items():
        reserved = int(run.finish().split("reserved ")[1].split()[0])
        memory = kit.json_report(trial.folder / out)["processes"][0]["gpu_memory"]
        expect((out, memory["kinds"]["device"]["live_bytes"]), (out, reserved))
