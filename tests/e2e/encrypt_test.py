"""Each way to ask for encryption and to give a secret reaches each command that takes it."""

import os
import re

from support import BUILD, Case, Command

JETPROF = BUILD / "bin/jetprof"
SECRET = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
WAYS: dict[str, tuple[list[str], list[str]]] = {
    "flags": ([], ["--encrypt", "--token-file=token"]),
    "variables": (["JETPROF_ENCRYPT=1", f"JETPROF_TOKEN={SECRET}"], []),
    "file": (["JETPROF_CONFIG=jetprof.xml"], []),
}


class Encrypt(Case):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "token").write_text(SECRET)
        (self.folder / "jetprof.xml").write_text(
            "<jetprof><encrypt>true</encrypt><token-file>token</token-file></jetprof>"
        )

    def test_every_sender_passes_a_receiver_that_refuses_plain_text(self) -> None:
        for way, (variables, flags) in WAYS.items():
            env: Command = [
                "env",
                f"XDG_STATE_HOME={self.folder}",
                "JETPROF_SOCKET=all/s",
                *variables,
            ]
            address = self.start_receiver(*env, BUILD / "bin/jetprof-recv", *flags, out=way)
            plain: Command = [JETPROF, "doctor", "--send", address, "--token-file=token"]
            self.assertIn("takes only encrypted streams", self.call(plain, None).stdout, way)

            flags = [*flags, "--send", address]
            doctor = self.call([*env, JETPROF, "doctor", *flags], None)
            self.assertIn("accepts this device, encrypted", doctor.stdout, way)
            printed = doctor.stdout
            senders = [["run", *flags, "env"], [*flags, "env"]]  # The second is nvprof's form.
            if way == "flags":
                senders.append([*flags, "--profile-all-processes", "--timeout", "1"])
            for sender in senders:
                result = self.call([*env, JETPROF, *sender])
                self.assertIn("Everything was stored", result.stderr, sender)
                printed += result.stdout + result.stderr
            self.start([*env, JETPROF, "daemon", *flags, f"--socket={way}/s", "--device=daemon"])
            self.eventually(lambda: list(self.folder.glob(f"{way}/daemon/*.jprof")))  # noqa: B023
            self.assertNotIn(SECRET, printed)

        # Logs, captures and spools.
        holders = self.call(["grep", "-rl", SECRET, "."]).stdout
        self.assertEqual(holders, "./token\n")

    def test_the_command_that_the_receiver_prints_works_as_it_stands(self) -> None:
        receiver = BUILD / "bin/jetprof-recv"
        log = self.start([receiver, "--listen=127.0.0.1:0", "--http=off", "--encrypt"])
        line = self.eventually(lambda: re.search(r"  (JETPROF_.*) \./your", log.read_text()))[1]
        env = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}", "XDG_STATE_HOME": str(self.folder)}
        self.assertIn(
            "Everything was stored", self.call(["sh", "-c", f"{line} true"], 0, env).stderr
        )
