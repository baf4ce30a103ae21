"""`--metrics` on the rig. NVIDIA's planner is real, and tests/rig/nvperf makes up the values."""

import csv
import json
import os
import re
import subprocess
from typing import Any

from support import BUILD, DEPS, Case, calls

JETPROF = BUILD / "bin/jetprof"
RIG = BUILD / "rig"
FOUR = "achieved_occupancy,memory_throughput,sm_efficiency,tensor_utilization"
KERNELS = "kernel copy 100000 kernel gemm 50000 kernel warp 20000 kernel stall 10000"


def by_name(rows: list[Any]) -> dict[str, Any]:
    return {row["name"]: row for row in rows}


def measured(report: Any) -> dict[str, int]:
    return {row["name"]: row["measured_calls"] for row in report["gpu"] if "metrics" in row}


class Counters(Case):
    def jetprof(
        self, *words: Any, release: str = "12.6", status: int = 0, **env: str
    ) -> subprocess.CompletedProcess[str]:
        planner = DEPS / "nvperf" / ("13.0" if release >= "13" else "12.6") / "libnvperf_host.so"
        self.require(planner.exists(), str(planner))
        rig = {
            "RIG_REAL_CUPTI": DEPS / "cupti" / release / "libcupti.so",
            "RIG_REAL_NVPERF": planner,
            "JETPROF_CUPTI": RIG / "libcupti.so",
            "LD_LIBRARY_PATH": RIG,
        }
        return self.call([JETPROF, *words], status, {**rig, **env})

    def profile(self, script: str, *flags: str, metrics: str = FOUR, **more: Any) -> Any:
        run = ["run", "-o", "run.jprof", "--ring-size", "2MiB", "--metrics", metrics, *flags]
        self.text = self.jetprof(*run, "--", RIG / "rig-script", script, **more).stderr
        return self.report("run.jprof")

    def refusal(self, *flags: Any, **more: Any) -> str:
        result = self.jetprof(*flags, "touch", "started", status=2, **more)
        self.assertFalse((self.folder / "started").exists())
        self.assertEqual(result.stderr.count("\n"), 1, result.stderr)
        return result.stderr

    def board(self, name: str) -> list[str]:
        self.call([RIG / "rig-board", "make", name, name])
        return ["--sysroot", name]

    def test_the_four_metrics_fit_one_pass_on_every_chip(self) -> None:
        chips = [("12.6", "GA10B"), ("12.6", "GH100"), ("13.0", "GA10B"), ("13.0.48", "GB10B")]
        for release, chip in chips:
            with self.subTest(release=release, chip=chip):
                report = self.profile(
                    f"repeat 30 {{ {KERNELS} }} sync", release=release, RIG_CHIP=chip
                )
                names = ["copy", "gemm", "warp", "stall"]
                self.assertEqual(calls(report["gpu"]), dict.fromkeys(names, 30))
                self.assertEqual(measured(report), dict.fromkeys(names, 4))
                rows = by_name(report["gpu"])
                self.assertEqual(rows["copy"]["total_ns"], 3_000_000)
                copy = rows["copy"]["metrics"]
                self.assertAlmostEqual(copy["achieved_occupancy"], 0.8)
                self.assertAlmostEqual(copy["sm_efficiency"], 0.98)
                # 5,000 sectors of 32 bytes in each of 100 microseconds.
                self.assertEqual(copy["memory_bytes"], 16_000_000)
                self.assertEqual(copy["memory_throughput"], 160e9)
                self.assertAlmostEqual(rows["gemm"]["metrics"]["tensor_utilization"], 0.85)
                self.assertEqual("dram_utilization" in copy, chip == "GH100")
                self.assertIn("issue_slot_utilization", copy)
                self.assertEqual((report["loss"]["dropped"], report["warnings"]), (0, []))

    def test_each_kernel_gets_a_verdict(self) -> None:
        def bounds(*flags: str, **env: str) -> list[str | None]:
            return [row.get("bound") for row in self.profile(KERNELS, *flags, **env)["gpu"]]

        wanted = ["memory", "compute", "too_small", "latency"]
        self.assertEqual(bounds(RIG_CHIP="GH100"), wanted)
        self.assertRegex(self.text, r"80\.0% +100\.0% +\S+ \S+/s +bound by memory +copy\n")
        # With no clock of the memory, its peak is not known.
        self.assertEqual(bounds(), [None, "compute", "too_small", None])
        self.require(os.geteuid() == 0, "root, as on a Jetson")
        self.assertEqual(bounds(*self.board("agx-orin-r36")), wanted)

    def test_the_profilers_delay_is_in_no_table(self) -> None:
        for opens, closes in (("push", "pop"), ("start", "end")):
            with self.subTest(opens=opens):
                script = f"repeat 10 {{ {opens} step kernel copy 1000000 sync {closes} }}"
                flags = ["--collect", "api", "--frame", "step"]
                report = self.profile(script, *flags, RIG_PASS_MS="400")
                step = by_name(report["ranges"])["step"]
                self.assertEqual((step["calls"], step["gpu_ns"]), (10, 10_000_000))
                self.assertGreater(step["min_ns"], 990_000)
                frame = report["frame"]
                for row in (step, frame["latency"], frame["period"]):
                    self.assertLess(row["max_ns"], 400_000_000)
                self.assertEqual(calls(report["api"])["cudaLaunchKernel"], 7)

    def test_a_trace_shows_a_held_range_around_its_kernels(self) -> None:
        script = "push step kernel a 1000 kernel b 1000 sync pop"
        self.profile(script, "--trace", RIG_PASS_MS="100")
        self.call([JETPROF, "export", "-o", "trace.json", "run.jprof"])
        trace = json.loads((self.folder / "trace.json").read_text())
        events = by_name([each for each in trace["traceEvents"] if each["ph"] == "X"])
        self.assertLess(events["step"]["ts"], events["a"]["ts"])
        self.assertGreater(events["step"]["dur"], 200_000)

    def test_other_threads_do_not_take_a_kernels_counters(self) -> None:
        script = "spawn { kernel gemm 1000 } sleep 20 repeat 20 { kernel copy 1000 } join sync"
        report = self.profile(script, "--kernels", "copy")
        self.assertEqual(measured(report), {"copy": 4})
        copy = by_name(report["gpu"])["copy"]
        self.assertAlmostEqual(copy["metrics"]["achieved_occupancy"], 0.8)

    def test_a_reset_a_fork_and_graphs_do_no_harm(self) -> None:
        graph = "instantiate node 3 100 0 launch-graphs"
        script = f"kernel a 1000 reset kernel a 1000 fork {{ range x }} {graph} kernel b 1000 sync"
        report = self.profile(script)
        self.assertEqual(measured(report), {"a": 2, "b": 1})
        self.assertEqual(calls(report["gpu"]), {"a": 2, "b": 1, "[CUDA graph]": 1})

    def test_kernels_and_the_region_choose_the_launches(self) -> None:
        script = (
            "repeat 3 { kernel _ZN2cv6resizeEv 1000 kernel blur 1000 push r kernel c 1000 pop }"
        )
        for flags, wanted in [
            (["--kernels", "cv::resize"], {"cv::resize()": 2}),
            (["--kernels", "::blur:3"], {"blur": 1}),
            (["--kernels", "blur", "--kernels", "^c$"], {"blur": 2, "c": 2}),
            (["--kernels", ":::4"], {}),
            (["--region", "r"], {"c": 2}),
        ]:
            with self.subTest(flags=flags):
                report = self.profile(script + " sync", *flags)
                self.assertEqual(measured(report), wanted)
                self.assertEqual("measured no launch" in str(report["warnings"]), not wanted)

    def test_a_kernel_that_never_ends_does_not_hang_the_next(self) -> None:
        script = "held endless 1000 repeat 9 { kernel a 1000 } release sync"
        report = self.profile(script, "--kernels", "^a$")
        self.assertEqual((measured(report), calls(report["gpu"])), ({}, {"endless": 1, "a": 9}))
        self.assertIn("earlier work did not end", str(report["warnings"]))

    def test_a_kernel_that_hangs_while_it_is_measured_is_named(self) -> None:
        script = "spawn { sleep 2000 quit } held endless 1000"
        self.assertIn("still measuring endless", str(self.profile(script)["warnings"]))

    def test_a_measurements_delay_is_no_finding(self) -> None:
        script = "repeat 25 { start step kernel a 1000 sync end }"
        report = self.profile(script, "--deadline", "step=20ms", RIG_PASS_MS="50")
        self.assertNotIn("deadline_missed", [each["kind"] for each in report["findings"]])
        self.assertIn("deadline_missed", [each["kind"] for each in report["not_checked"]])

    def test_no_later_launch_stands_in_for_the_one_that_was_asked_for(self) -> None:
        script = "held endless 1000 kernel a 1000 release sync kernel a 1000 sync"
        self.assertEqual(measured(self.profile(script, "--kernels", "::^a$:1")), {})

    def test_a_thread_waits_only_once_for_a_measured_kernel(self) -> None:
        feeder = "sleep 1000 repeat 200 { call cudaMemcpyAsync } release sleep 100000"
        report = self.profile(f"spawn {{ {feeder} }} held waiting 1000 sync quit")
        self.assertEqual(measured(report), {})

    def test_busy_counters_leave_the_program_and_its_times_alone(self) -> None:
        report = self.profile("repeat 5 { kernel a 1000 } sync", RIG_BUSY_ERROR="26")
        self.assertEqual((measured(report), calls(report["gpu"])), ({}, {"a": 5}))
        self.assertIn("one process at a time", str(report["warnings"]))

    def test_nvprofs_line_prints_its_table(self) -> None:
        line = ["--metrics", "achieved_occupancy", "-m", "dram_read_throughput"]
        program = [RIG / "rig-script", "repeat 2 { kernel _Z4copyPf 1000 }"]
        text = re.sub(r"==\d+== ", "", self.jetprof(*line, *program).stderr)
        table = [
            "Metric result:",
            "Invocations                               Metric Name                        Metric "
            "Description         Min         Max         Avg",
            'Device "Simulated Orin (0)"',
            "    Kernel: copy(float*)",
            "          2                        achieved_occupancy                        Achieved "
            "Occupancy    0.800000    0.800000    0.800000",
            "          2                      dram_read_throughput             Device Memory Read "
            "Throughput  89.407GB/s  89.407GB/s  89.407GB/s",
        ]
        self.assertIn("\n".join(table), text)
        self.assertNotIn("GPU activities", text)
        self.jetprof("-o", "kept.jprof", *line, *program)
        lines = self.jetprof("--csv", "-i", "kept.jprof", *line[:2]).stderr.splitlines()
        [row] = csv.DictReader(each for each in lines if not each.startswith("=="))
        self.assertEqual((row["Kernel"], row["Avg"]), ("copy(float*)", "0.800000"))

    def test_every_listed_metric_can_be_read(self) -> None:
        def listed(**more: Any) -> list[str]:
            return re.findall(r"(\w+):  ", self.jetprof("--query-metrics", **more).stdout)

        names = listed(RIG_CHIP="GH100")
        self.assertEqual(len(names), 20)
        on_jetson = [name for name in names if name != "dram_utilization"]
        self.assertEqual(listed(), on_jetson)
        self.assertEqual(listed(release="13.0", RIG_CHIP="GB10B"), on_jetson)
        for name in on_jetson:
            self.assertIn(name, self.profile("kernel a 1000", metrics=name)["gpu"][0]["metrics"])
        most = self.profile("kernel a 1000", metrics="all")["gpu"][0]["metrics"]
        self.assertLess({*FOUR.split(","), "l2_read_throughput"}, set(most))

    def test_what_cannot_work_is_refused_before_the_program_starts(self) -> None:
        four = ["--metrics", FOUR]
        cases: list[tuple[list[str], dict[str, str], str]] = [
            (["--metrics", "achieved_ocupancy"], {}, "did you mean achieved_occupancy"),
            (["--metrics", "ipc,"], {}, "--query-metrics"),
            (["--metrics", "dram_utilization"], {}, "(GA10B) cannot read dram_utilization"),
            (["--metrics", "all", "--collect", "light"], {}, "--collect gpu"),
            ([*four, "-m", "ipc,stall_memory_dependency"], {}, "a second run"),
            (["--kernels", "a"], {}, "add --metrics"),
            ([*four, "--kernels", "a("], {}, "regular expression"),
            ([*four, "--kernels", "1:2:a:3"], {}, "context or stream"),
            ([*four, "--kernels", "::a:x"], {}, "one number"),
            (four, {"RIG_PROFILER_ERROR": "35"}, "add --sudo"),
            (four, {"RIG_CHIP": "GB10B"}, "give --cupti a newer one"),
            (four, {"release": "11.4"}, "JetPack 6"),
            ([*four, *self.board("tx2-r32")], {}, "sudo nvprof"),
            ([*four, *self.board("agx-xavier-r35")], {}, "sudo ncu"),
        ]
        for flags, more, words in cases:
            with self.subTest(flags=flags, more=more):
                self.assertIn(words, self.refusal(*flags, **more))
