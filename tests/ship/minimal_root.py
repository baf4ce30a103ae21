"""A test that has a system of its own, as debootstrap made it, with one user who may use sudo."""

import os
import re
import shutil
from pathlib import Path

from support import DEPS, Case, Command

# In namespaces, so that its mounts and processes end with the command.
ENTER = """
mount --bind "$0" "$0"
mount -t proc proc "$0/proc"
mount -t tmpfs -o mode=755 none "$0/dev"
for node in null zero full random urandom tty; do
  touch "$0/dev/$node" && mount --bind "/dev/$node" "$0/dev/$node"
done
mkdir -m 1777 "$0/dev/shm" "$0/dev/pts"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"
ln -s pts/ptmx "$0/dev/ptmx"
ln -s /proc/self/fd "$0/dev/fd"
ln -s fd/0 "$0/dev/stdin" && ln -s fd/1 "$0/dev/stdout" && ln -s fd/2 "$0/dev/stderr"
mount -t sysfs -o ro sysfs "$0/sys"
cd "$0"
pivot_root . .
umount --lazy .
cd /
exec "$@"
"""
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class MinimalRoot(Case):
    def setUp(self) -> None:
        super().setUp()
        self.require(os.geteuid() == 0, "root")
        self.require((DEPS / "debian-root/root.tar").exists(), "the minimal root")
        self.root = self.folder / "root"
        self.root.mkdir()
        self.call(["tar", "-xf", DEPS / "debian-root/root.tar", "-C", self.root])
        for name in ("etc/hosts", "etc/resolv.conf"):
            shutil.copy(Path("/", name), self.root / name)
        self.write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n").chmod(0o755)
        self.shell("apt-get update && useradd --create-home --password '*' user")
        self.install("sudo")
        self.write("etc/sudoers.d/user", "user ALL=(ALL) NOPASSWD: ALL\n")

    def write(self, name: str, text: str) -> Path:
        (self.root / name).write_text(text)
        return self.root / name

    def inside(self, user: str = "root") -> Command:
        """What goes before a command to run it there."""
        home = "/root" if user == "root" else f"/home/{user}"
        return [
            *["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, str(self.root)],
            *["setpriv", "--pdeathsig=keep", f"--reuid={user}", f"--regid={user}", "--init-groups"],
            *["env", "-i", "-C", home, PATH, f"HOME={home}"],
        ]

    def shell(self, script: str, user: str = "root") -> str:
        return self.call([*self.inside(user), "bash", "-euo", "pipefail", "-c", script]).stdout

    def needs_of(self, deb: Path) -> str:
        depends = self.call(["dpkg-deb", "-f", deb, "Depends"]).stdout
        return re.sub(r"\(.*?\)|,", "", depends).strip()

    def add_program(self, source: str) -> None:
        (self.folder / "steps.c").write_text(source)
        program = self.root / "usr/local/bin/steps"
        self.call(["cc", f"-I{DEPS}/cuda/include", "steps.c", "-o", program, "-ldl"])

    def install(self, names: str) -> str:
        install = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
        return self.shell(f"{install} {names} 2>&1")
