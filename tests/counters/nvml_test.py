"""NVML's sensors, on the stand-in library of tests/rig/nvml."""

import json
from typing import Any

from support import BUILD, Case

JETPROF = BUILD / "bin/jetprof"
RIG = BUILD / "rig"


class Nvml(Case):
    def jetprof(self, gpu: str, *words: Any) -> str:
        env = {"LD_LIBRARY_PATH": str(RIG / "nvml"), "RIG_NVML": gpu}
        return self.call([JETPROF, *words], env=env).stdout

    def root(self, board: str = "") -> str:
        """A board's tree, or a bare machine's, in which NVIDIA's driver is loaded."""
        name = board or "desktop"
        if board:
            self.call([RIG / "rig-board", "make", board, name])
        (self.folder / name / "proc/driver/nvidia").mkdir(parents=True)
        (self.folder / name / "proc/1").mkdir()
        (self.folder / name / "proc/1/comm").write_text("camera\n")
        return name

    def sensors(self, gpu: str, root: str) -> Any:
        line = self.jetprof(gpu, "stats", "--count", "1", "--format", "json", "--sysroot", root)
        return json.loads(line)["sensors"]

    def expect_no_sensor(self, gpu: str, root: str) -> None:
        with self.assertRaisesRegex(AssertionError, "No sensor can be read"):
            self.sensors(gpu, root)

    def test_a_card_has_all_its_sensors(self) -> None:
        wanted = {
            "gpu.load": 73,
            "gpu.clock": 1980,
            "gpu.memory_clock": 2619,
            "temp.gpu": 61,
            "power.card": 200_000,
            "throttle.gpu": 0,
            "gpu.power_capped": 1,
            "gpu.memory": 900,
            "gpu.memory.camera": 512,
            "gpu.memory.unknown": 64,
        }
        self.assertEqual(self.sensors("card", self.root()), wanted)

    def test_several_cards_are_numbered_and_their_power_adds_up(self) -> None:
        found = self.sensors("cards", self.root())
        names = [
            "gpu0.load",
            "gpu1.load",
            "power.gpu1",
            "power.card",
            "throttle.gpu1",
            "gpu.memory",
        ]
        self.assertEqual([found[name] for name in names], [73, 74, 50_000, 250_000, 1, 1800])
        self.assertNotIn("gpu.load", found)

    def test_thor_gains_its_load_and_memory(self) -> None:
        root = self.root("thor-r38")
        found = self.sensors("thor", root)
        names = ["gpu.load", "gpu.memory", "gpu.memory.camera"]
        self.assertEqual([found[name] for name in names], [73, 576, 512])
        self.assertLess({"gpu.clock", "temp.gpu", "power.total"}, set(found))
        self.assertNotIn("power.card", found)
        self.assertIn(
            "GR3D_FREQ @[", self.jetprof("thor", "stats", "--count", "1", "--sysroot", root)
        )

    def test_orin_is_never_asked(self) -> None:
        self.assertNotIn("gpu.memory.unknown", self.sensors("card", self.root("agx-orin-r36")))
        self.expect_no_sensor("orin", self.root())

    def test_a_tree_without_the_driver_gets_nothing_of_this_machines_gpu(self) -> None:
        self.expect_no_sensor("card", str(self.folder))

    def test_energy_per_frame_is_the_cards_and_says_so(self) -> None:
        flags = ["--collect", "ranges", "--frame", "f", "--sysroot", self.root(), "-o", "run.jprof"]
        script = "repeat 130 { push f sleep 100 pop }"
        self.jetprof("card", "run", "-q", *flags, "--", RIG / "rig-script", script)
        report = self.report("run.jprof")
        frame = report["frame"]
        self.assertEqual(frame["energy"]["rail"], "power.card")
        self.assertAlmostEqual(frame["energy_mj"] * frame["rate_hz"] / 200_000, 1, delta=0.1)
        text = self.jetprof("card", "report", "run.jprof")
        self.assertIn("the graphics card alone", " ".join(text.split()))
        self.assertNotIn("module", text)
