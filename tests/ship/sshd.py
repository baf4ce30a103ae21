"""An ssh server on loopback, with keys of its own, for as long as a test runs."""

import socketserver
import subprocess
import threading
from pathlib import Path

from support import Case, Command


def start_sshd(test: Case, sshd: Command, folder: Path, seen_as: Path) -> list[str]:
    """Returns ssh's flags for it. `seen_as` is `folder` as the server sees it."""
    test.require_programs("ssh", "ssh-keygen")
    for key in ("host_key", "user_key"):
        test.call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key])
    (folder / "sshd_config").write_text(
        f"HostKey {seen_as}/host_key\nAuthorizedKeysFile {seen_as}/user_key.pub\n"
        "StrictModes no\nPasswordAuthentication no\nUsePAM no\nPermitUserRC no\nLogLevel ERROR\n"
    )

    # One sshd per connection, as from inetd, since it cannot itself take any free port.
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            command: Command = [*sshd, "-i", "-e", "-f", seen_as / "sshd_config"]
            subprocess.run(command, stdin=self.request, stdout=self.request)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)

    (folder / "known_hosts").write_text("board " + (folder / "host_key.pub").read_text())
    (folder / "ssh_config").write_text(
        f"HostKeyAlias board\nUserKnownHostsFile {folder}/known_hosts\nBatchMode yes\n"
        f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
    )
    return ["-F", str(folder / "ssh_config"), "-p", str(server.server_address[1])]
