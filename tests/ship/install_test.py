"""The .deb files, in a system of their own."""

import json
import re
import shutil
from pathlib import Path

from minimal_root import MinimalRoot
from sshd import start_sshd
from support import DEPS, ROOT, calls, cross_tool

UNITS = "jetprof.service jetprof-recv.service"
PROGRAM = """
#include <nvtx3/nvToolsExt.h>
int main() { for (int i = 0; i < 1000; ++i) nvtxRangePushA("step"), nvtxRangePop(); }
"""


class Install(MinimalRoot):
    def host_deb(self) -> Path:
        return self.package(f"*_{self.shell('dpkg --print-architecture').strip()}.deb")

    def add_program(self) -> None:
        (self.folder / "steps.c").write_text(PROGRAM)
        program = self.root / "usr/local/bin/steps"
        self.call(["cc", f"-I{DEPS}/cuda/include", "steps.c", "-o", program, "-ldl"])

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
        libraries = re.sub(r"\(.*?\)|,", "", self.call(["dpkg-deb", "-f", deb, "Depends"]).stdout)
        self.install(f"openssh-server {libraries.strip()}")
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

        self.add_program()
        address = self.start_receiver(*self.inside("user"), "jetprof-recv")
        self.shell(f"jetprof run --send {address} -- steps", "user")
        report = json.loads(self.shell("jetprof report --format json captures/*/*.jprof", "user"))
        self.assertEqual((report["complete"], calls(report["ranges"])), (True, {"step": 1000}))

        self.check_the_daemon_with_its_units_rights()

    def check_the_daemon_with_its_units_rights(self) -> None:
        """There is no running systemd here, so the unit's limits on rights are set by hand."""
        text = (self.root / "lib/systemd/system/jetprof.service").read_text()
        unit = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
        writable = " ".join(f"/var/lib/{name}" for name in unit["StateDirectory"].split())
        rights = unit["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
        self.shell(f"usermod -aG jetprof user && useradd -m stranger && mkdir -p {writable}")
        script = f"""
            for folder in {writable}; do mount --bind $folder $folder; done
            mount -o remount,bind,ro /
            cd {unit["WorkingDirectory"]} && umask {unit["UMask"]} && unset HOME
            exec setpriv --regid={unit["Group"]} --clear-groups --no-new-privs --pdeathsig=keep \
                --bounding-set=-all{rights} {unit["ExecStart"]}"""
        log = self.start([*self.inside(), "sh", "-ec", script])
        self.eventually(lambda: log.read_text().endswith("\n"))
        self.assertIn("Collecting on /var/lib/jetprof-attach/", log.read_text())

        self.shell('eval "$(jetprof env)" && steps', "user")
        self.call([*self.inside("stranger"), "jetprof", "ctl", "stop"], status=2)
        report = "jetprof report --format json /var/lib/jetprof/captures 2>/dev/null || echo {}"
        ranges = self.eventually(lambda: json.loads(self.shell(report, "user")).get("ranges"))
        self.assertEqual([row["name"] for row in ranges], ["step"])
