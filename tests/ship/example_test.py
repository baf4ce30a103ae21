"""The programs in examples/, profiled as their comments say."""

from support import BUILD, DEPS, ROOT, Case, calls

RUN = [str(BUILD / "bin/jetprof"), "run", "-o", "run.jprof", "--frame", "frame"]


class Examples(Case):
    def test_the_cpp_example_leaves_its_warm_up_out(self) -> None:
        self.require((DEPS / "cupti/13.0").exists(), "a real libcupti")
        flags = ["--cupti", str(BUILD / "rig/libcupti.so"), "--profile-from-start", "off"]
        self.call([*RUN, *flags, "--", BUILD / "rig/example-frames"])
        report = self.report("--frame", "frame", "run.jprof")
        self.assertEqual(report["frame"]["count"], 100)
        self.assertEqual(calls(report["gpu"]), {"[CUDA memset]": 100})
        inside = {row["name"]: row["gpu_ns"] for row in report["ranges"]}
        self.assertEqual(inside, {"frame": 100 * 250_000, "clear": 100 * 250_000})

    def test_the_python_example_counts_each_step(self) -> None:
        self.require_programs(DEPS / "venv/bin/python")
        self.call([*RUN, "--", DEPS / "venv/bin/python", ROOT / "examples/frames.py"])
        report = self.report("--frame", "frame", "run.jprof")
        self.assertEqual(report["frame"]["count"], 100)
        self.assertEqual(calls(report["ranges"]), {"frame": 100, "capture": 100, "infer": 100})
