"""This build beside the first release, which `scripts/test released` builds."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from web_case import JETPROF, Device, WebCase

from support import BUILD, DATA, Command

OLD = BUILD / "released/bin"
RIG = BUILD / "rig"
FRAMES = "repeat 300 { push frame kernel a 5000 copy 100 pop sleep 10 } sync"
LATER_FINDINGS = {
    "deadline_missed",
    "frames_stalled",
    "program_died",
    "launch_bound",
    "gpu_memory_growth",
}
# Results of the release that were wrong. Names were left mangled, warnings were lacking, and
# kernels were suggested as frames that were none.
CORRECTED = re.compile(r"/name: _ZN|^/warnings: \[\] |^/suggested_frame")


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Where `new` lacks or changes something of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [d for key in old for d in differences(old[key], new.get(key), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [d for i, each in enumerate(old) for d in differences(each, new[i], f"{path}/{i}")]
    change = f"{path}: {old} is now {new}"
    return [] if old == new or CORRECTED.search(change) else [change]


class Released(WebCase):
    def old_report(self, *arguments: str | Path) -> Any:
        return json.loads(
            self.call([OLD / "jetprof", "report", "--format=json", *arguments]).stdout
        )

    def check_frames(self, report: Any) -> None:
        self.assertTrue(report["complete"], report["missing"])
        self.assertEqual(
            [(row["calls"], row["total_ns"]) for row in report["gpu"]],
            [(300, 1_500_000), (300, 30_000)],
        )
        self.assertEqual(report["ranges"][0]["gpu_ns"], 1_530_000)

    def test_each_device_streams_to_the_other_receiver(self) -> None:
        for name, device, receiver in [("old", OLD, BUILD / "bin"), ("new", BUILD / "bin", OLD)]:
            self.receiver(programs=receiver)
            flags = ["--send", self.address, "--spool=spool", f"--device={name}", f"-o{name}.jprof"]
            self.call(
                [
                    device / "jetprof",
                    "run",
                    *flags,
                    "--cupti",
                    RIG / "libcupti.so",
                    RIG / "rig-script",
                    FRAMES,
                ]
            )
            stored = self.report(f"captures/{name}")
            self.assertEqual(stored, self.report(f"{name}.jprof"))
            self.check_frames(stored)
            self.check_frames(self.old_report(f"captures/{name}"))

    def test_an_encrypting_device_says_that_the_old_receiver_is_too_old(self) -> None:
        self.receiver(programs=OLD)
        (self.folder / "token").write_text("secret")
        flags = ["--send", self.address, "--spool=spool", "--encrypt", "--token-file=token"]
        self.assertIn("too old to encrypt", self.call([JETPROF, "run", *flags, "true"]).stderr)
        self.assertEqual(list(self.folder.glob("captures/*/*")), [])

    def test_the_old_receivers_roll_ups_hide_nothing(self) -> None:
        self.receiver(programs=OLD)
        for target in [self.address, self.folder / "own.jprof"]:
            Device(self, "robot", "long", target).say("pad 4400").play(2000).say("pause 5").play(
                200
            ).end()
        stored, own = self.report("captures"), self.report("own.jprof")
        self.assertEqual(stored["processes"][0]["metrics"]["cpu_ns"], 2205 * 250_000_000)
        for key in ["gpu", "processes", "recording_off", "loss", "complete"]:
            self.assertEqual(stored[key], own[key], key)

    def test_a_program_with_the_old_agent_attaches_to_the_new_daemon(self) -> None:
        socket = self.folder / "daemon/socket"
        self.start([JETPROF, "daemon", "-o", "run.jprof", "--socket", socket])
        status: Command = [JETPROF, "ctl", "status", "--socket", socket]
        self.eventually(lambda: self.call(status, None).returncode == 0)
        variables = f"{OLD}/jetprof env --socket {socket} --cupti {RIG}/libcupti.so"
        self.call(["sh", "-c", f'eval "$({variables})" && exec {RIG}/rig-script "{FRAMES}"'])
        self.eventually(lambda: sum(r["calls"] for r in self.report("run.jprof")["gpu"]) == 600)
        self.assertEqual(self.report("run.jprof")["device"]["gpu"], "Simulated Orin")

    def test_recordings_give_the_same_figures(self) -> None:
        self.require(DATA.exists(), str(DATA))
        patterns = [
            "gpu/*",
            "nsys/*.sqlite",
            "nvprof/*.nvvp",
            "nvprof/*.summary.*",
            "tegrastats/*.log",
        ]
        for path in [path for pattern in patterns for path in sorted(DATA.glob(pattern))]:
            flags = ["--by=range,process,stream", *["--frame=frame"] * ("torch" in path.name)]
            old, new = self.old_report(path, *flags), self.report(path, *flags)
            for key in "findings", "not_checked":
                new[key] = [each for each in new[key] if each["kind"] not in LATER_FINDINGS]
            self.assertEqual(differences(old, new)[:5], [], path)
            totals = []
            for program in OLD / "jetprof", JETPROF:
                self.call([program, "export", path, "--summaries", "-o", "out.db"])
                with closing(sqlite3.connect(self.folder / "out.db")) as database:
                    columns = "kind, calls, total_ns, p50_ns, p99_ns, gpu_ns, partial, gpu_partial"
                    totals.append(database.execute(f"SELECT {columns} FROM totals").fetchall())
            self.assertEqual(totals[0], totals[1], path)
