"""The package's units under a live systemd, in an emulated machine that has no network."""

import base64
import json
import shutil
import subprocess
import threading
from typing import Any

from minimal_root import MinimalRoot
from support import DEPS, calls

KERNEL = DEPS / "debian-kernel/vmlinuz"
PROGRAM = r"""
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
// steps NAME FILE COPIES: 1,000 ranges in each copy, half of them once the file exists.
int main(int argc, char** argv) {
  for (int copy = 1; copy < atoi(argv[3]) && fork() != 0; ++copy) {}
  for (int i = 0; i < 1000; ++i) {
    while (i == 500 && access(argv[2], F_OK) != 0) sleep(1);
    nvtxRangePushA(argv[1]), nvtxRangePop();
  }
  while (wait(0) > 0) {}
}
"""
# Runs each line that comes by the second serial port, and answers with its output and status.
CONSOLE = r"""#!/bin/bash
exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r line; do
  bash -euo pipefail -c "$(base64 -d <<<"$line")" >/run/answer 2>&1 </dev/null
  echo "$? $(base64 -w0 /run/answer)"
done
"""
# Only root may read this file of the kernel's, and it refuses pread as a Jetson's clocks do.
BOARD = """<boards>
  <sensor name="in.debugfs" file="/sys/kernel/debug/fault_around_bytes"/>
</boards>"""
SETTINGS = """<jetprof>
  <board-file>board.xml</board-file> <collect>ranges</collect>
  <send>127.0.0.1</send> <encrypt>true</encrypt> <listen>0.0.0.0</listen> <http>0.0.0.0</http>
</jetprof>"""
STORE = "/var/lib/jetprof-recv/captures"


class Systemd(MinimalRoot):
    def boot(self) -> None:
        self.write("usr/local/bin/console", CONSOLE).chmod(0o755)
        self.write(
            "etc/systemd/system/console.service",
            "[Service]\nExecStart=/usr/local/bin/console\n[Install]\nWantedBy=multi-user.target\n",
        )
        self.shell("systemctl enable console && rm /usr/sbin/policy-rc.d")
        self.call(["mkfs.ext4", "-q", "-d", self.root, "disk", "2G"])
        self.machine = subprocess.Popen(
            [
                *["qemu-system-x86_64", "-accel", "tcg", "-m", "1G", "-kernel", str(KERNEL)],
                *["-nodefaults", "-nographic", "-no-reboot", "-nic", "none"],
                *["-append", "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1"],
                *["-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe"],
                *["-device", "nvme,drive=disk,serial=1", "-serial", "file:log", "-serial", "stdio"],
            ],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.machine.communicate)
        self.addCleanup(self.machine.kill)
        limit = threading.Timer(1800, self.machine.kill)  # It only ends a broken test.
        limit.start()
        self.addCleanup(limit.cancel)
        self.assertEqual(self.answer(), "ready\n", (self.folder / "log").read_text())

    def answer(self) -> str:
        assert self.machine.stdout
        return self.machine.stdout.readline()

    def guest(self, script: str) -> str:
        print(base64.b64encode(script.encode()).decode(), file=self.machine.stdin, flush=True)
        status, _, encoded = self.answer().partition(" ")
        output = base64.b64decode(encoded).decode()
        self.assertEqual(status, "0", f"{script}\n{output}")
        return output

    def wait_for(self, condition: str) -> None:
        self.guest(f"for _ in $(seq 120); do {condition} && exit; sleep 0.5; done; exit 1")

    def wait_for_programs(self, count: int) -> None:
        self.wait_for(f"[[ $(jetprof ctl status) =~ programs\\ +{count}($'\\n'|$) ]]")

    def start_as(self, user: str, unit: str, arguments: str) -> None:
        """As docs/recipes.md has it."""
        self.guest(f"""
            cd /etc/systemd/system && mkdir {unit}.service.d
            printf '[Service]\\nUser={user}\\nExecStart=/usr/local/bin/steps {arguments}\\n' \
                >{unit}.service
            jetprof env --format systemd >{unit}.service.d/jetprof.conf
            systemctl daemon-reload && systemctl start {unit}""")

    def stored(self) -> Any:
        return json.loads(self.guest(f"jetprof report --format json {STORE}"))

    def test_the_units_start_restart_and_serve_other_users(self) -> None:
        self.require_programs("qemu-system-x86_64", "mkfs.ext4")
        self.require(KERNEL.exists(), "Debian's kernel for virtual machines")
        deb = self.package("*_amd64.deb")
        self.install(f"systemd systemd-sysv curl {self.needs_of(deb)}")
        self.add_program(PROGRAM)
        shutil.copy(deb, self.root / "opt/jetprof.deb")
        self.boot()

        self.guest(f"""
            dpkg -i /opt/jetprof.deb
            echo '{BOARD}' >/etc/jetprof/board.xml
            echo '{SETTINGS}' >/etc/jetprof/jetprof.xml
            mkdir /etc/systemd/system/jetprof.service.d
            printf '[Service]\\nEnvironment=JETPROF_TOKEN_FILE={STORE}/.token\\n' \
                >/etc/systemd/system/jetprof.service.d/secret.conf
            systemctl daemon-reload && systemctl enable --now jetprof-recv""")
        self.wait_for(f"test -s {STORE}/.read-token")
        self.guest("systemctl enable --now jetprof")
        self.wait_for_programs(0)

        # A program of another user outlasts a restart of each unit, and an upgrade.
        self.start_as("user", "robot", "outlasts /run/go 1")
        for command in ("systemctl restart jetprof jetprof-recv", "dpkg -i /opt/jetprof.deb"):
            self.wait_for_programs(1)
            self.guest(command)
        self.wait_for_programs(1)
        self.guest("touch /run/go")
        self.wait_for_programs(0)

        # The limits on tasks, files and memory allow as many programs as the manual promises.
        self.start_as("user", "many", "many /run/go-all 256")
        self.wait_for_programs(256)
        self.guest("touch /run/go-all")
        self.wait_for_programs(0)

        refused = self.guest("""setpriv --reuid=nobody --regid=nogroup --clear-groups \
            bash -c 'eval "$(jetprof env --collect ranges)" && steps refused / 1'""")
        self.assertIn("is not profiled", refused)
        metrics = f"curl -sf -u any:$(cat {STORE}/.read-token) http://127.0.0.1:7471/metrics"
        self.assertIn("jetprof_", self.guest(metrics))
        # With that controller on, L4T's kernel denies other services real-time scheduling.
        controllers = self.guest("cat /sys/fs/cgroup/system.slice/cgroup.subtree_control")
        self.assertNotIn("cpu", controllers)
        self.assertEqual(self.guest("systemctl show -P NRestarts jetprof"), "0\n")

        self.guest("systemctl stop jetprof")
        report = self.stored()
        self.assertEqual(calls(report["ranges"]), {"outlasts": 1000, "many": 256_000})
        self.assertRegex(json.dumps(report["missing"]), r"steps \(pid \d+\) is not profiled: its")
        self.assertEqual(len(report["missing"]), 1, report["missing"])
        self.assertEqual(report["sensors"]["in.debugfs"]["mean"], 65536)
        self.assertLessEqual({"cpu0.load", "ram.used"}, set(report["sensors"]))

        self.guest("systemctl start jetprof && systemctl kill -s KILL jetprof jetprof-recv")
        self.wait_for("[[ $(jetprof ctl status) == *', connected,'* ]]")
        journal = self.guest("journalctl --sync && journalctl -u jetprof -u jetprof-recv")
        self.assertIn("--encrypt", journal)
        for secret in self.guest(f"cat {STORE}/.token {STORE}/.read-token").split():
            self.assertNotIn(secret, journal)
