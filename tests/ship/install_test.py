"""The .deb files, in a system of their own."""

import json
import re
import shutil
from pathlib import Path

from minimal_root import MinimalRoot
from sshd import start_sshd
from support import ROOT, calls, cross_tool

UNITS = "jetprof.service jetprof-recv.service"
PROGRAM = """
#include <nvtx3/nvToolsExt.h>
int main() { for (int i = 0; i < 1000; ++i) nvtxRangePushA("step"), nvtxRangePop(); }
"""


class Install(MinimalRoot):
    def host_deb(self) -> Path:
        return self.package(f"*_{self.shell('dpkg --print-architecture').strip()}.deb")

    def install_upgrade_and_purge(self, deb: Path) -> None:
        shutil.copy(deb, self.root / "tmp/old.deb")
        self.call(["dpkg-deb", "--raw-extract", deb, "new"])
        control = self.folder / "new/DEBIAN/control"
        control.write_text(re.sub(r"(Version: .*)", r"\1.1", control.read_text()))
        self.call(["dpkg-deb", "-Zgzip", "--build", "new", self.root / "tmp/new.deb"])

        self.install("/tmp/old.deb")
        self.assertEqual(self.shell("dpkg --verify jetprof"), "")
        self.shell("getent group jetprof && id jetprof-recv")
        self.assertEqual(list(self.root.glob("etc/systemd/system/*/jetprof*")), [])
        self.shell("systemctl enable jetprof jetprof-recv")
        self.assertEqual(self.shell(f"systemd-analyze verify --man=no {UNITS} 2>&1"), "")

        settings = self.write("etc/jetprof/jetprof.xml", "<jetprof><device>mine</device></jetprof>")
        (self.root / "var/lib/jetprof").mkdir()
        capture = self.write("var/lib/jetprof/kept.jprof", "")
        self.install("/tmp/new.deb")
        self.assertRegex(self.shell("dpkg-query -W jetprof"), r"\.1\n")
        self.shell("systemctl is-enabled jetprof && dpkg --remove jetprof")
        self.assertIn("mine", settings.read_text())
        self.assertTrue(capture.exists())

        self.assertNotIn("warning", self.shell("dpkg --purge jetprof 2>&1"))
        self.assertEqual(self.shell("find / -xdev -name '*jetprof*'"), "")

    def test_both_debs_install_upgrade_and_purge(self) -> None:
        self.require_programs(cross_tool("g++"))
        self.shell("dpkg --add-architecture arm64 && apt-get update")
        self.install("systemd")
        for deb in (self.host_deb(), self.package("*_arm64.deb")):
            self.install_upgrade_and_purge(deb)
            shutil.rmtree(self.folder / "new")

    def test_deployed_by_ssh_it_serves_a_user_who_is_not_root(self) -> None:
        deb = self.host_deb()
        self.install(f"openssh-server {self.needs_of(deb)}")
        (self.root / "run/sshd").mkdir(exist_ok=True)
        flags = start_sshd(
            self, [*self.inside(), "/usr/sbin/sshd"], self.root / "opt", Path("/opt")
        )
        result = self.call(
            [ROOT / "scripts/deploy", *flags, "--package", deb, "user@127.0.0.1"], None
        )
        self.assertIn("Setting up jetprof", result.stdout, result.stderr)
        self.assertIn(self.shell("jetprof doctor || true").splitlines()[0], result.stdout)
        self.assertEqual(list(self.root.glob("tmp/*.deb")), [])

        self.add_program(PROGRAM)
        address = self.start_receiver(*self.inside("user"), "jetprof-recv")
        self.shell(f"jetprof run --send {address} -- steps", "user")
        report = json.loads(self.shell("jetprof report --format json captures/*/*.jprof", "user"))
        self.assertEqual((report["complete"], calls(report["ranges"])), (True, {"step": 1000}))
