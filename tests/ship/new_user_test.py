"""A new user's first commands, on a system that has only git and sudo, from a clone of HEAD."""

import json
import shutil
from pathlib import Path

from minimal_root import MinimalRoot
from support import DATA, ROOT, calls


class NewUser(MinimalRoot):
    def setUp(self) -> None:
        super().setUp()
        # This network's own authorities and pip settings, which any machine on it would have.
        certificates = "usr/local/share/ca-certificates"
        shutil.copytree(Path("/", certificates), self.root / certificates, dirs_exist_ok=True)
        self.write("etc/pip.conf", "[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")
        self.install("git")
        self.call(["git", "clone", "--bare", f"file://{ROOT}", self.root / "srv/jetprof.git"])
        self.shell("chown -R user /srv/jetprof.git")
        self.shell("git clone file:///srv/jetprof.git", "user")

    def test_the_tests_pass_with_nothing_else_typed(self) -> None:
        # With the recordings it does CI's work, so its last lines give the time of a cold run.
        self.require(DATA.exists(), "the recordings")
        shutil.copytree(DATA, self.root / "home/user/shared/data")
        output = self.shell("cd jetprof && scripts/test 2>&1", "user")
        self.assertIn("host: passed", output)
        print(*output.splitlines()[-4:], sep="\n")

    def test_the_demo_runs_and_its_build_works_without_the_clone(self) -> None:
        self.assertIn("Orin Nano", self.shell("cd jetprof && scripts/demo", "user"))

        self.shell(
            "cmake --install jetprof/build-demo --prefix installed && mv installed moved", "user"
        )
        self.shell("cp jetprof/examples/frames.py . && rm -rf jetprof", "user")
        self.shell(".cache/jetprof/venv/bin/pip install nvtx", "user")
        address = self.start_receiver(*self.inside("user"), "moved/bin/jetprof-recv")
        program = ".cache/jetprof/venv/bin/python frames.py"
        self.shell(f"moved/bin/jetprof run --send {address} -- {program}", "user")
        report = self.shell("moved/bin/jetprof report --format json captures/*/*.jprof", "user")
        self.assertEqual(calls(json.loads(report)["ranges"])["frame"], 100)
