"""Graphs and GPU memory on the stand-in driver, at both levels.

tests/programs/driver_calls.cpp and tests/rig/script/script_main.cpp explain the steps.
"""

from typing import Any

from support import BUILD, DEPS, Case, calls, named

JETPROF = BUILD / "bin/jetprof"
LEVELS = ("gpu", "light")
MIB = 1 << 20


def shares(rows: list[Any]) -> dict[str, float]:
    return {row["name"]: round(row["share"], 3) for row in rows}


class Inside(Case):
    def profile(self, program: list[Any], *flags: str, release: str = "13.0") -> Any:
        real = DEPS / "cupti" / release / "libcupti.so"
        self.require(real.exists(), str(real))
        run: list[Any] = [
            JETPROF,
            "run",
            "-q",
            "-o",
            "run.jprof",
            "--cupti",
            BUILD / "rig/libcupti.so",
        ]
        self.call([*run, *flags, "--", *program], env={"RIG_REAL_CUPTI": real})
        return self.report("run.jprof")

    def steps(self, level: str, steps: str, *flags: str) -> Any:
        program = [BUILD / "rig/driver-calls", "address2", *steps.split()]
        return self.profile(program, "--collect", level, "--ring-size", "8MiB", *flags)

    def script(self, script: str, *flags: str, release: str = "13.0") -> Any:
        return self.profile([BUILD / "rig/rig-script", script], *flags, release=release)

    def text(self) -> str:
        return self.call([JETPROF, "report", "run.jprof"]).stdout

    def test_each_graph_is_named_after_the_range_that_launches_it(self) -> None:
        first = "stream capture a:2:100 end-capture graph:1 push:outer push:infer graph:20 pop pop"
        second = "capture b:1:50 end-capture push:infer graph:10 pop sync"
        for level in LEVELS:
            with self.subTest(level):
                report = self.steps(level, f"{first} {second}", "--overhead", "100")
                graphs = report["graphs"]
                self.assertEqual(calls(graphs), {"infer": 20, "infer #2": 10, "[no range]": 1})
                self.assertEqual(calls(report["gpu"]), {"[CUDA graph]": 31})
                total_ns = sum(graph["total_ns"] for graph in graphs)
                self.assertEqual(total_ns, report["gpu"][0]["total_ns"])
                self.assertEqual(named(graphs, "infer").get("estimated"), level == "light" or None)
                self.assertNotIn("nodes", graphs[0])
                self.assertRegex(self.text(), r"10 +\S+ \S+ +infer #2\n")

    def test_nodes_belong_to_the_ranges_of_their_capture(self) -> None:
        captured = "push net push head node a 1000 pop push tail node b 2000 node a 1000 pop pop"
        script = f"{captured} end-capture repeat 200 {{ push frame launch-graphs sync pop }}"
        for release in ("11.8", "12.6", "13.0.48", "13.0"):
            with self.subTest(release):
                report = self.script(script, "--graph-detail", release=release)
                (graph,) = report["graphs"]
                self.assertEqual((graph["name"], graph["calls"]), ("frame", 200))
                self.assertEqual(shares(graph["nodes"]), {"a": 0.5, "b": 0.5})
                self.assertEqual(shares(graph["ranges"]), {"net": 1, "tail": 0.75, "head": 0.25})
                # No time is counted twice.
                self.assertEqual((graph["total_ns"], report["gpu_ns"]), (800_000, 800_000))
                self.assertEqual(named(report["ranges"], "net")["gpu_ns"], 0)
                self.assertRegex(self.text(), r"75\.0% +tail\n")

    def test_an_update_brings_its_own_ranges(self) -> None:
        script = "push old node a 1000 pop end-capture push new node b 1000 pop update"
        report = self.script(f"{script} launch-graphs sync", "--graph-detail")
        self.assertEqual(shares(report["graphs"][0]["ranges"]), {"new": 1})

    def test_a_graph_may_be_instantiated_while_another_is_traced(self) -> None:
        script = "launch-graphs spawn { short-graph } repeat 3000 { launch-graphs } join"
        report = self.script(
            f"instantiate a 50 100 0 push main {script} pop sync",
            "--graph-detail",
            "--ring-size=8MiB",
        )
        self.assertEqual(report["loss"]["dropped"], 0)
        self.assertEqual(
            calls(report["gpu"]), {"[CUDA graph]": sum(calls(report["graphs"]).values())}
        )
        self.assertEqual(calls(report["graphs"])["main"], 3001)
        self.assertLessEqual(len(report["graphs"]), 128)

    def test_graph_detail_needs_cupti(self) -> None:
        command: list[Any] = [JETPROF, "run", "--collect", "light", "--graph-detail", "true"]
        self.assertIn("--collect gpu", self.call(command, status=2).stderr)

    def test_a_leak_is_named_and_a_range_that_frees_is_not(self) -> None:
        frame = f"push:leak allocate:{MIB} pop push:tidy allocate:{8 * MIB} free pop"
        for level in LEVELS:
            with self.subTest(level):
                report = self.steps(
                    level, f"repeat:300 push:frame {frame} pop end free-at-exit reset"
                )
                found = {
                    r["name"]: (r["allocated_bytes"], r["live_bytes"]) for r in report["ranges"]
                }
                wanted = {"leak": (300, 300), "tidy": (2400, 0), "frame": (2700, 300)}
                self.assertEqual(found, {k: (a * MIB, b * MIB) for k, (a, b) in wanted.items()})
                self.assertEqual(report["processes"][0]["gpu_memory"]["peak_bytes"], 308 * MIB)
                finding = next(f for f in report["findings"] if f["kind"] == "gpu_memory_growth")
                self.assertIn("The range leak of driver-calls", finding["evidence"])
                self.assertRegex(self.text(), r"315 MB +315 MB +315 MB +leak\n")

    def test_memory_that_is_taken_once_is_no_leak(self) -> None:
        steps = f"push:load repeat:100 allocate:{MIB} end pop repeat:50 push:frame a:1:5 pop end"
        report = self.steps("light", steps)
        self.assertEqual(named(report["ranges"], "load")["live_bytes"], 100 * MIB)
        self.assertNotIn("live_bytes", named(report["ranges"], "frame"))
        self.assertNotIn("gpu_memory_growth", [each["kind"] for each in report["findings"]])

    def test_growth_is_what_one_call_leaves_to_the_next(self) -> None:
        def grows(steps: str) -> bool:
            found = self.steps("light", steps, "--window", "50ms")["findings"]
            return "gpu_memory_growth" in [each["kind"] for each in found]

        large = f"push:infer allocate:{500 * MIB}"
        leaks = f"repeat:30 push:infer allocate:{MIB} pop end"
        self.assertTrue(grows(f"{large} free pop {leaks}"))
        churn = f"allocate:100 allocate:{80 * MIB} free"
        self.assertFalse(grows(f"{large} pop repeat:100 push:infer {churn} pop end"))
        self.assertFalse(grows(f"{leaks} repeat:50 push:frame a:1:5 sleep:10 pop end"))

    def test_an_allocation_outside_the_region_hides_no_change_of_range(self) -> None:
        turn = "push:x start a:1000:0 stop pop push:y allocate:10 start a:1000:0 stop pop"
        report = self.steps("light", f"repeat:20 {turn} end sync", "--profile-from-start", "off")
        self.assertEqual(report["no_range"]["gpu_calls"], 0)
        self.assertEqual([row["gpu_calls"] for row in report["ranges"]], [20000, 20000])

    def test_every_kind_counts_until_its_context_ends(self) -> None:
        for level in LEVELS:
            with self.subTest(level):
                memory = self.steps(level, "allocate:70000 reset every-kind")["processes"][0][
                    "gpu_memory"
                ]
                live = {kind: each["live_bytes"] for kind, each in memory["kinds"].items()}
                wanted = {"device": 5120 + 4096, "pinned": 1000, "managed": 2000, "pooled": 3000}
                self.assertEqual(live, wanted)
                self.assertEqual((memory["live_bytes"], memory["peak_bytes"]), (15216, 70000))

    def test_what_is_freed_outside_the_region_is_not_live(self) -> None:
        steps = "allocate:1 start push:r allocate:20 allocate:300 pop stop free allocate:4000"
        for level in LEVELS:
            with self.subTest(level):
                row = self.steps(level, steps, "--profile-from-start", "off")["ranges"][0]
                self.assertEqual((row["allocated_bytes"], row["live_bytes"]), (320, 20))

    def test_the_tables_are_bounded_and_say_when_they_are_full(self) -> None:
        report = self.steps("light", "shuffle:50000")
        memory = report["processes"][0]["gpu_memory"]
        self.assertEqual((memory["live_bytes"], memory["peak_bytes"]), (0, 5_000_000))
        self.assertNotIn("lower bounds", str(report["warnings"]))
        self.assertIn("lower bounds", str(self.steps("light", "shuffle:50001")["warnings"]))

        names = ["".join(chr(ord("a") + int(digit)) for digit in str(i)) for i in range(600)]
        report = self.steps("light", " ".join(f"push:{name} allocate:10 pop" for name in names))
        ranges = report["processes"][0]["gpu_memory"]["ranges"]
        self.assertEqual(sum(each["live_bytes"] for each in ranges), 6000)
        self.assertEqual(ranges[0]["name"], "[other]")
