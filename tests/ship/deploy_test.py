"""scripts/deploy with no root on the board. install_test.py has it install the .deb."""

import getpass
import os
import platform

from sshd import start_sshd
from support import DEPS, ROOT, Case, Command

# As root, sshd insists on a folder and a user of its own. Only its mount namespace has them.
AS_ROOT = """
mount -t tmpfs none /run
mkdir /run/sshd
{ cat /etc/passwd; echo sshd:x:65534:65534::/run/sshd:/usr/sbin/nologin; } >/run/passwd
mount --bind /run/passwd /etc/passwd
exec "$@"
"""


class Deploy(Case):
    def setUp(self) -> None:
        super().setUp()
        sshd: Command = [DEPS / "bin/sshd"]
        self.require_programs(*sshd)
        if os.geteuid() == 0:
            sshd = ["unshare", "--mount", "sh", "-ec", AS_ROOT, "-", *sshd]
        flags = start_sshd(self, sshd, self.folder, self.folder)
        self.deploy: Command = [ROOT / "scripts/deploy", *flags]
        self.target = f"{getpass.getuser()}@127.0.0.1"

    def test_it_copies_installs_and_runs_doctor(self) -> None:
        package, prefix = self.package(f"*-{platform.machine()}.tar.gz"), self.folder / "it's here"
        result = self.call(
            [*self.deploy, "--package", package, "--prefix", prefix, self.target], status=None
        )
        self.assertTrue((prefix / "lib/jetprof/libjetprof-agent.so").exists(), result.stderr)
        doctor = self.call([prefix / "bin/jetprof", "doctor"], status=result.returncode)
        self.assertIn(doctor.stdout.splitlines()[0], result.stdout)

    def test_each_mistake_is_named(self) -> None:
        (self.folder / "broken.tar.gz").write_text("not an archive")
        broken = ["--package", "broken.tar.gz", "--prefix", str(self.folder / "prefix")]
        for arguments, sentence in [
            ([], "Name the board"),
            (["--package", "absent.deb", self.target], "There is no file absent.deb"),
            (["--package", "broken.tar.gz", self.target], "together with --prefix"),
            ([*broken, self.target], "could not be installed in"),
            ([*broken, "-o", "PubkeyAuthentication=no", self.target], "Cannot log in to"),
        ]:
            self.assertIn(sentence, self.call([*self.deploy, *arguments], status=2).stderr)
