"""`--collect light` on the stand-in driver. tests/programs/driver_calls.cpp explains the steps.

That driver ends the program where a real one would fail it, so each run also checks for harm.
"""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from support import BUILD, Case, Command, calls, named

JETPROF = BUILD / "bin/jetprof"
PROGRAM = BUILD / "rig/driver-calls"
LIBRARY = BUILD / "lib/jetprof/libjetprof-light.so"
LIGHT = ["--collect", "light", "--ring-size", "4MiB"]
# With the whole budget, a busy machine's pauses do not keep frames from being measured.
FRAMES = ["--frame", "frame", "--overhead", "100"]


class Light(Case):
    def setUp(self) -> None:
        super().setUp()
        self.capture = self.folder / "run.jprof"

    def run_program(
        self, words: list[Any], *flags: str, env: dict[str, str] | None = None, status: int = 0
    ) -> str:
        command: Command = [JETPROF, "run", "-q", "-o", self.capture, *LIGHT, *flags, "--", *words]
        return self.call(command, status, env or {}).stdout

    def last_report(self, *flags: str) -> Any:
        return self.report(*flags, self.capture)

    def profile(self, steps: str, *flags: str, way: str = "address2", **more: Any) -> Any:
        self.output = self.run_program([PROGRAM, way, *steps.split()], *flags, **more)
        return self.last_report()

    def test_every_way_to_the_driver_is_counted(self) -> None:
        old = {"LD_LIBRARY_PATH": str(BUILD / "rig/cuda-10.2")}
        ways = ["linked", "dlsym", "global", "address1", "address2", "per-thread"]
        for way, env in [(way, None) for way in ways] + [("dlsym", old), ("linked", old)]:
            with self.subTest(way=way, env=env):
                steps = "push:x a:700:1 pop threads:16 b:50:1 sync end reload a:3:1 b:5:1 sync"
                report = self.profile(steps, way=way, env=env)
                self.assertEqual(calls(report["gpu"]), {"a": 703, "b": 805})
                self.assertEqual(named(report["ranges"], "x")["gpu_calls"], 700)
                self.assertEqual(calls(report["api"])["cuLaunchKernel"], 1508)
                self.assertEqual(calls(report["api"])["cuStreamSynchronize"], 17)
                self.assertTrue(report["complete"])
                streams = {row["stream"] for row in self.last_report("--by", "stream")["streams"]}
                self.assertEqual(len(streams) > 1, way == "per-thread")

    def test_copies_shapes_and_regions_are_exact(self) -> None:
        steps = "copies a:9:1 start copies copies b:2:1 stop copies a:9:1 sync"
        report = self.profile(steps, "--profile-from-start", "off")
        keys = ("calls", "bytes", "pageable_bytes")
        self.assertEqual(
            {row["name"]: tuple(row.get(key) for key in keys) for row in report["gpu"]},
            {
                "[CUDA memcpy HtoD]": (4, 6000, 4000),
                "[CUDA memcpy DtoH]": (2, 6000, 6000),
                "[CUDA memcpy DtoD]": (2, 8000, 0),
                "[CUDA memset]": (2, 800, None),
                "b": (2, None, None),
            },
        )
        self.assertEqual(
            (calls(report["api"])["cuMemAlloc"], calls(report["api"])["cuMemFree"]), (2, 2)
        )
        shape = named(report["gpu"], "b")["occupancy"]
        keys = ("threads_per_block", "registers_per_thread", "shared_bytes")
        self.assertEqual([shape[key] for key in keys], [128, 16, 256])

    def test_times_are_estimates_inside_their_error_in_every_view(self) -> None:
        steps = "stream repeat:200 push:frame long:1:900 a:20:30 b:4:150 sync pop end"
        report = self.profile(steps, "--frame", "frame", "--overhead", "3")
        for name, duration_us in [("long", 900), ("a", 30), ("b", 150)]:
            row = named(report["gpu"], name)
            off = abs(row["total_ns"] / (row["calls"] * duration_us * 1000) - 1)
            self.assertLess(100 * off, min(row["error_percent"], 10), row)
            self.assertTrue(row["estimated"] and 0 < row["timed_calls"] <= row["calls"])
        self.assertLess(named(report["gpu"], "a")["timed_calls"], 4000)
        frame = report["frame"]
        self.assertLess(100 * abs(frame["gpu_ns"] / 2_100_000 - 1), frame["gpu_error_percent"])
        self.assertTrue(frame["gpu_estimated"] and report["gpu_estimated"])
        self.assertFalse({"overlap", "gpus", "gpu_busy_share"} & set(report))
        self.assertGreater(report["cost"]["light_ns"], 0)

        def view(*words: Any) -> str:
            return " ".join(self.call([JETPROF, *words, self.capture]).stdout.split())

        self.assertRegex(view("report"), r"GPU time about 2\.\d\d ms ±\d+% per frame")
        self.assertRegex(view("report"), r"≈\d+ ms ±\d+% 4,000 ")
        self.assertIn("overlap are unknown", view("report"))
        self.assertIn("estimates", view("report", "--format", "nvprof"))
        self.assertIn('"gpu_estimated":true', view("report", "--format", "html").replace("\\", ""))
        view("export", "-o", "run.csv")
        self.assertRegex((self.folder / "run.csv").read_text(), r',kernel,"?long"?,.*,estimated\n')
        self.call([JETPROF, "export", self.capture, "-o", "run.db"])
        with closing(sqlite3.connect(self.folder / "run.db")) as database:
            for query, wanted in [
                ("SELECT trust FROM figures WHERE key = 'frame.gpu_ns'", ("estimated",)),
                ("SELECT sum(calls), min(estimated) FROM windows WHERE name = 'a'", (4000, 1)),
                ("SELECT error_percent > 0 FROM totals WHERE name = 'a'", (1,)),
            ]:
                self.assertEqual(database.execute(query).fetchone(), wanted)

    def test_a_smaller_budget_times_less_and_counts_the_same(self) -> None:
        def timed(percent: str) -> int:
            report = self.profile(
                "repeat:300 push:frame a:100:5 sync pop end", "--frame=frame", "--overhead", percent
            )
            self.assertEqual(calls(report["gpu"]), {"a": 30000})
            self.assertEqual(calls(report["api"])["cuLaunchKernel"], 30000)
            self.assertEqual(report["ranges"][0]["gpu_calls"], 30000)
            return int(report["gpu"][0]["timed_calls"])

        self.assertLess(4 * timed("0.05"), timed("50%"))
        refusal = self.call([JETPROF, "run", "--overhead", "0", "true"], status=2).stderr
        self.assertIn("from 0.01 to 100", refusal)

    def test_repeated_launches_keep_their_names_and_ranges_over_windows(self) -> None:
        steps = (
            "repeat:60 push:x repeat:200 a:2:0 b:1:0 end pop push:y b:300:0 pop sync sleep:5 end"
        )
        report = self.profile(f"{steps} reload push:y a:3000:0 pop sync", "--window", "20ms")
        self.assertEqual(calls(report["gpu"]), {"a": 27000, "b": 30000})
        inside = {row["name"]: row["gpu_calls"] for row in report["ranges"]}
        self.assertEqual((inside, report["loss"]["shed"]), ({"x": 36000, "y": 21000}, 0))
        self.assertTrue(named(report["api"], "cuLaunchKernel")["estimated"])

    def test_a_full_ring_keeps_the_counts(self) -> None:
        report = self.profile("threads:16 a:5000:0 end", "--ring-size", "8KiB")
        self.assertGreater(report["loss"]["shed"], 0)
        self.assertEqual(calls(report["gpu"]), {"a": 80000})
        self.assertEqual(calls(report["api"])["cuLaunchKernel"], 80000)

    def test_captured_work_is_not_counted_and_no_capture_is_spoilt(self) -> None:
        other = "spawn stream repeat:200 push:frame b:2:20 pop sleep:1 end end"
        capture = "repeat:3 capture push:frame a:3:100 pop sleep:70 end-capture end"
        report = self.profile(f"stream {other} {capture} join graph:40 sync", *FRAMES)
        self.assertEqual(calls(report["gpu"]), {"[CUDA graph]": 40, "b": 400})
        graph = named(report["gpu"], "[CUDA graph]")
        self.assertAlmostEqual(graph["p50_ns"], 300_000, delta=9000)

    def test_dependent_launches_are_never_parted_and_have_no_time(self) -> None:
        report = self.profile("stream a:1:50 dependent:500 sync", "--overhead", "100")
        row = named(report["gpu"], "b")
        self.assertEqual((row["calls"], row["timed_calls"], row["estimated"]), (500, 0, True))
        self.assertFalse({"total_ns", "min_ns", "max_ns", "p50_ns"} & set(row))
        self.assertTrue(report["gpu_partial"])
        self.assertIn("500 GPU operations were counted but never timed", str(report["warnings"]))

    def test_contexts_and_streams_may_go_at_any_time(self) -> None:
        short_stream = "push:frame stream a:5:2000 end-stream legacy pop"
        steps = f"repeat:20 {short_stream} push:frame b:5:2000 reset pop end"
        self.assertEqual(calls(self.profile(steps, *FRAMES)["gpu"]), {"a": 100, "b": 100})

    def test_a_fault_a_fork_and_an_endless_kernel_change_nothing(self) -> None:
        report = self.profile("a:5:1 fault:1:1 sleep:120 sync", status=3)
        self.assertEqual(self.output, "cuStreamSynchronize gave 700\n")
        self.assertEqual(calls(report["gpu"]), {"a": 5, "fault": 1})
        self.assertEqual(calls(self.profile("a:5:1 fork a:5:1 sync")["gpu"]), {"a": 10})
        report = self.profile("stream long:1:900000000 stream push:frame a:50:10 pop sync", *FRAMES)
        self.assertEqual(named(report["gpu"], "long")["timed_calls"], 0)
        self.assertGreater(named(report["gpu"], "a")["total_ns"], 0)

    def test_a_later_driver_passes_through_and_is_named(self) -> None:
        report = self.profile("later a:1:1", env={"LD_LIBRARY_PATH": str(BUILD / "rig/cuda-later")})
        self.assertEqual(self.output, "42\n")
        self.assertIn("cannot count the driver's cuLaunchLater", str(report["warnings"]))

    def test_a_frame_ends_with_its_gpu_work(self) -> None:
        steps = "repeat:30 push:frame a:4:5000 at:20 long:1:80000 end pop sync end"
        cupti = ["--cupti", str(BUILD / "rig/libcupti.so")]
        for stream, level in [("stream", "light"), ("legacy", "light"), ("stream", "gpu")]:
            with self.subTest(stream=stream, level=level):
                flags = [*FRAMES, *cupti, "--collect", level, "--deadline", "frame=90ms"]
                report = self.profile(f"{stream} {steps}", *flags, env={"RIG_WATCH_POPS": "1"})
                frame, worst = report["frame"], report["worst_frames"][0]
                self.assertLess(frame["p50_ns"], 5_000_000)
                self.assertAlmostEqual(frame["latency"]["p50_ns"], 20_000_000, delta=1_500_000)
                self.assertEqual((frame["latency"]["calls"], frame["late_frames"]), (30, 1))
                self.assertEqual((worst["cause"], worst["kernel"]), ("gpu", "long"))
                self.assertIn("with its GPU work", report["snapshots"][0]["trigger"])

    def test_the_worst_frame_has_its_planted_cause(self) -> None:
        for plant, cause in [
            ("sleep:400", "blocked"),
            ("busy:300", "cpu"),
            ("busy:150", "preempted"),
        ]:
            if cause == "preempted" and not Path("/proc/self/schedstat").exists():
                continue
            with self.subTest(cause=cause):
                infer = "push:infer a:1:2000 sync pop"
                steps = f"repeat:20 push:frame {infer} push:nms at:12 {plant} end pop pop end"
                words: list[Any] = [PROGRAM, "dlsym", *steps.split()]
                if cause == "preempted":
                    rivals = ["spawn", "threads:4", "busy:400", "end", "end"]
                    core = str(min(os.sched_getaffinity(0)))
                    words = ["taskset", "-c", core, *words[:2], *rivals, *words[2:], "join"]
                self.run_program(words, *FRAMES)
                worst = self.last_report()["worst_frames"][0]
                self.assertEqual(worst["where"], "nms")
                parts = [
                    worst.get(f"{key}_ns", 0) for key in ("gpu", "running", "preempted", "blocked")
                ]
                self.assertEqual(sum(parts), worst["latency_ns"])
                # On a busy machine, a busy loop may wait for a CPU longer than it runs.
                if cause == "cpu" and worst["cause"] == "preempted":
                    self.assertGreater(worst["running_ns"], 290_000_000)
                else:
                    self.assertEqual(worst["cause"], cause, worst)

    def test_diff_counts_the_error_as_noise_and_names_the_levels(self) -> None:
        def keep(name: str, duration_us: int, *flags: str) -> None:
            self.profile(
                f"stream long:1:20000 repeat:50 push:frame a:10:{duration_us} pop end sync", *flags
            )
            self.capture.rename(self.folder / name)

        def gpu_verdict(a: str, b: str) -> tuple[str, str]:
            result = json.loads(self.call([JETPROF, "diff", "--format=json", a, b]).stdout)
            return named(result["gpu"], "a")["verdict"], str(result["warnings"])

        keep("light", 10)
        keep("slow", 20)
        keep("traced", 11, "--collect", "gpu", "--cupti", str(BUILD / "rig/libcupti.so"))
        self.assertEqual(gpu_verdict("light", "slow")[0], "increase")
        verdict, warnings = gpu_verdict("light", "traced")
        self.assertEqual(verdict, "same")
        self.assertIn("level differs: light in A, gpu in B", warnings)

    def test_the_daemon_env_ctl_and_top_work(self) -> None:
        socket = self.folder / "attach/jetprof.sock"
        words: Command = [
            JETPROF,
            "daemon",
            "--socket",
            socket,
            "-o",
            self.capture,
            *LIGHT,
            *FRAMES,
        ]
        daemon = subprocess.Popen(words, stderr=subprocess.DEVNULL)
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.kill)

        def ctl(verb: str) -> str:
            return self.call([JETPROF, "ctl", "--socket", socket, verb], status=None).stdout

        self.eventually(lambda: ctl("status"))
        env: Command = [JETPROF, "env", "--socket", socket]
        docker = self.call([*env, "--format", "docker", "--preload", "/image/libgomp.so.1"])
        self.assertIn(
            "LD_PRELOAD=/image/libgomp.so.1:/opt/jetprof-attach/libjetprof-light.so", docker.stdout
        )
        self.assertEqual((socket.parent / LIBRARY.name).read_bytes(), LIBRARY.read_bytes())
        systemd = self.call([*env, "--format", "systemd"])
        self.assertIn(f'Environment="LD_PRELOAD={LIBRARY}"', systemd.stdout)
        self.assertIn("replaces any LD_PRELOAD of the unit", systemd.stderr)

        steps = (
            "push:frame a:7:100 sync pop say:ready await:1 b:9:1 say:paused await:2 a:3:100 sync"
        )
        script = f'{self.call(env).stdout}exec "{PROGRAM}" address2 '
        program = subprocess.Popen(
            ["sh", "-c", script + steps], cwd=self.folder, stdout=subprocess.PIPE
        )
        self.addCleanup(program.kill)
        self.eventually(lambda: "at the light level" in ctl("status"))
        assert program.stdout is not None
        program.stdout.readline()
        # top shows only what happens after it has connected.
        steady = subprocess.Popen(["sh", "-c", script + "repeat:9999 long:1:100 sync sleep:20 end"])
        self.addCleanup(steady.wait)
        self.addCleanup(steady.kill)
        top: Command = [JETPROF, "top", "--socket", socket, "--once"]
        self.eventually(lambda: re.search(r"≈.* long$", self.call(top).stdout, re.MULTILINE))
        steady.kill()
        self.assertIn("napshot", ctl("snapshot"))
        ctl("stop")
        (self.folder / "1").touch()
        program.stdout.readline()
        ctl("start")
        (self.folder / "2").touch()
        program.communicate()
        daemon.send_signal(signal.SIGTERM)
        daemon.wait()
        counted = calls(self.last_report()["gpu"])
        self.assertEqual((set(counted), counted["a"]), ({"a", "long"}, 10))

    def test_the_users_preload_is_kept_and_a_lost_one_is_named(self) -> None:
        env = {"LD_PRELOAD": "libm.so.6 /old/libjetprof-light.so"}
        shown = self.run_program(["printenv", "LD_PRELOAD"], env=env)
        self.assertEqual(shown, f"libm.so.6:{LIBRARY}\n")
        self.run_program(["env", "-u", "LD_PRELOAD", PROGRAM, "dlsym", "a:1:1"])
        self.assertIn(
            "Keep libjetprof-light.so in LD_PRELOAD", self.last_report()["no_gpu_data"]["message"]
        )
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, self.folder / "a b" / part)
        refusal = self.call([self.folder / "a b/bin/jetprof", "run", *LIGHT, "true"], status=2)
        self.assertIn("has a space or colon", refusal.stderr)

    def test_a_process_without_cuda_gets_nothing_from_the_library(self) -> None:
        script = """if True:
            import ctypes, os
            program = ctypes.CDLL(None)
            assert not hasattr(program, "cuLaunchKernel") and hasattr(program, "malloc")
            maps = open("/proc/self/maps").read()
            print(len(os.listdir("/proc/self/task")), sorted(os.listdir("/proc/self/fd")))
            print("jetprof-agent" in maps, "memfd" in maps, "libjetprof-light" in maps)
        """
        bare = self.call([sys.executable, "-c", script]).stdout.splitlines()
        ours = self.run_program([sys.executable, "-c", script]).splitlines()
        self.assertEqual(ours, [bare[0], "False False True"])

    def test_other_look_ups_keep_their_caller_with_glibc_and_musl(self) -> None:
        # If dlsym took the preloaded library for its caller, `next` would find itself for ever.
        (self.folder / "next.c").write_text("""
            #define _GNU_SOURCE
            #include <dlfcn.h>
            int answer(void) {
              int (*next)(void) = dlsym(RTLD_NEXT, "answer");
              return next ? 10 + next() : 1;
            }""")
        (self.folder / "main.c").write_text("""
            #define _GNU_SOURCE
            #include <dlfcn.h>
            #include <stdio.h>
            int answer(void);
            static void* early;
            static void before(void) { early = dlsym(RTLD_DEFAULT, "puts"); }
            __attribute__((section(".preinit_array"), used)) static void (*first)(void) = before;
            int main(void) {
              if (!early) before();
              int missing = !dlsym(RTLD_DEFAULT, "cuLaunchKernel") && dlerror();
              printf("%d %d %d", answer(), missing, early != 0);
            }""")
        for compiler, *flags in [["cc"], ["cc", "-fsanitize=address"], ["musl-gcc"]]:
            with self.subTest(compiler=compiler, flags=flags):
                self.require(shutil.which(compiler), compiler)
                for library in ("one.so", "two.so"):
                    self.call([compiler, "-shared", "-fPIC", "next.c", "-o", library])
                linked = ["-Wl,--no-as-needed", "./one.so", "./two.so", "-ldl"]
                self.call([compiler, *flags, "main.c", *linked, "-o", "main"])
                self.assertEqual(self.run_program(["./main"]), "11 1 1")
