"""GPU memory that no range of its own holds, and that outlives a daemon.

tests/programs/driver_calls.cpp explains the steps. tests/driver/inside_test.py has the plain cases.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from support import BUILD, Case, Command

JETPROF = BUILD / "bin/jetprof"
PROGRAM: Command = [BUILD / "rig/driver-calls", "address2"]
MIB = 1 << 20
# More ranges than have an account of their own.
NAMES = ["".join(chr(ord("a") + int(digit)) for digit in str(i)) for i in range(600)]
FILL_THE_TABLE = " ".join(f"push:{name} allocate:10 free pop" for name in NAMES)


def leaks_in(report: Any) -> list[str]:
    return [each["evidence"] for each in report["findings"] if each["kind"] == "gpu_memory_growth"]


class GpuMemory(Case):
    def profile(self, steps: str, *flags: str) -> Any:
        run: Command = [JETPROF, "run", "-q", "-o", "run.jprof", "--collect", "light", *flags]
        self.call([*run, "--", *PROGRAM, *steps.split()])
        return self.report("run.jprof")

    @contextmanager
    def daemon(self, capture: str) -> Iterator[None]:
        command: Command = [JETPROF, "daemon", "--socket=attach/s", "--collect=light"]
        with subprocess.Popen([*command, "-o", capture], cwd=self.folder) as child:
            try:
                self.wait_for_status("programs")
                yield
            finally:
                child.terminate()
        self.assertEqual(child.returncode, 0)

    def wait_for_status(self, words: str) -> None:
        self.eventually(
            lambda: words in self.call([JETPROF, "ctl", "--socket=attach/s"], None).stdout
        )

    def test_a_leak_outside_every_range_is_put_down_to_the_process(self) -> None:
        # With no calls to go by, growth is from one window to the next.
        turn = f"allocate:{MIB} push:frame a:1:5 pop sleep:20"
        flags = ("--window=10ms", "--budget=1GB")
        report = self.profile(f"repeat:100 {turn} end sync", *flags)
        memory = report["processes"][0]["gpu_memory"]
        self.assertEqual(memory["live_bytes"], 100 * MIB)
        self.assertNotIn("ranges", memory)
        (evidence,) = leaks_in(report)
        self.assertRegex(evidence, "GPU memory of driver-calls .* no one range accounts")
        self.assertEqual(leaks_in(self.profile(f"repeat:100 {turn} free end sync", *flags)), [])

    def test_a_leak_past_the_table_of_ranges_grows_by_the_call(self) -> None:
        report = self.profile(f"{FILL_THE_TABLE} repeat:40 push:leak allocate:{MIB} pop end")
        other = report["processes"][0]["gpu_memory"]["ranges"][0]
        self.assertEqual((other["name"], other["live_bytes"]), ("[other]", 40 * MIB))
        # Each call but the last is seen to leave its MiB to a next one: 39 MiB is 40.9 MB.
        (evidence,) = leaks_in(report)
        self.assertRegex(evidence, r"The range \[other\] .* grew by 40\.9 MB in 39 calls")

        for steps in (
            f"repeat:40 push:tidy allocate:{MIB} free pop end",
            f"push:load repeat:40 allocate:{MIB} end pop",
        ):
            self.assertEqual(leaks_in(self.profile(f"{FILL_THE_TABLE} {steps}")), [], steps)

    def test_live_bytes_outlive_a_daemon_and_count_once(self) -> None:
        before = "push:load allocate:1000 allocate:200 pop say:allocated await:between"
        after = "free say:freed await:after push:load allocate:30 pop say:done"
        hooked = ["sh", "-c", 'eval "$("$0" env --socket=attach/s)" && exec "$@"']
        with self.daemon("first.jprof"):
            log = self.start([*hooked, JETPROF, *PROGRAM, *f"{before} {after}".split()])
            self.eventually(lambda: "allocated" in log.read_text())
            self.wait_for_status("driver-calls")
        (self.folder / "between").touch()
        self.eventually(lambda: "freed" in log.read_text())
        with self.daemon("second.jprof"):
            self.wait_for_status("driver-calls")
            (self.folder / "after").touch()
            self.eventually(lambda: "done" in log.read_text())

        def allocated_and_live(*captures: str) -> tuple[int, int]:
            (load,) = self.report(*captures)["ranges"]
            return load["allocated_bytes"], load["live_bytes"]

        self.assertEqual(allocated_and_live("first.jprof"), (1200, 1200))
        self.assertEqual(allocated_and_live("second.jprof"), (30, 1030))
        self.assertEqual(allocated_and_live("first.jprof", "second.jprof"), (1230, 1030))
        processes = self.report("first.jprof", "second.jprof")["processes"]
        self.assertEqual([each["gpu_memory"]["live_bytes"] for each in processes], [0, 1030])
