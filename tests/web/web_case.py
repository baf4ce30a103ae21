"""What the tests of the dashboard, the exports and top share."""

import http.client
import json
import re
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from browser import Browser

from support import BUILD, DATA, Case, Command

JETPROF = BUILD / "bin/jetprof"
VLM = DATA / "nsys/orin_tensorrt_vlm.sqlite"

# Each name's bytes, and how people are shown it.
HOSTILE = {
    b"</script><b>": "</script><b>",
    b"<img src=x onerror=alert(1)><!--": "<img src=x onerror=alert(1)><!--",
    b"=1+1": "=1+1",
    b'a"b\\': 'a"b\\',
    b"x');DROP TABLE names;--": "x');DROP TABLE names;--",
    b"\x1b[31mred\x1b]0;title\x07": "\\x1b[31mred\\x1b]0;title\\x07",
    b"two\nlines": "two\\x0alines",
    b"bad\xff\xfe": "bad\\xff\\xfe",
    b"__proto__": "__proto__",
}
HOSTILE_DEVICE = b'=</script><b>a"b\\\x1b[2J\xff'
HOSTILE_DEVICE_SHOWN = '=</script><b>a"b\\\\x1b[2J\\xff'


class Device:
    """See made_up_device_main.cpp."""

    def __init__(self, case: Case, name: str | bytes, run: str, target: str | Path) -> None:
        ranges = list(HOSTILE) if name == HOSTILE_DEVICE else []
        self.child = subprocess.Popen(
            [BUILD / "rig/made-up-device", name, run, target, *ranges],
            stdin=subprocess.PIPE,
            bufsize=0,
        )
        case.addCleanup(self.kill)

    def say(self, line: str) -> "Device":
        assert self.child.stdin
        self.child.stdin.write(f"{line}\n".encode())
        return self

    def play(
        self, seconds: int, detect_us: int = 8000, mw: int = 7000, throttled: bool = False
    ) -> "Device":
        return self.say(f"play {seconds} {detect_us} {mw} {int(throttled)}")

    def end(self) -> None:
        self.child.communicate()
        assert self.child.returncode == 0

    def kill(self) -> None:
        if self.child.returncode is None:
            self.child.kill()
            self.child.communicate()


def blocks_of(capture: Path) -> list[bytes]:
    data, blocks, at = capture.read_bytes(), [], 0
    while at < len(data):
        end = at + 12 + int.from_bytes(data[at + 8 : at + 12], "little")
        blocks.append(data[at:end])
        at = end
    return blocks


class WebCase(Case):
    def receiver(self, *flags: str | Path, programs: Path = BUILD / "bin") -> None:
        """Sets `address` for devices and `url` for readers."""
        command: Command = [programs / "jetprof-recv", "--listen=127.0.0.1:0", "--out=captures"]
        log = self.start([*command, *(flags or ["--http=127.0.0.1:0"])])
        pattern = re.compile(r"listening on (\S+).*dashboard is at (\S+)\n", re.DOTALL)
        self.address, self.url = self.eventually(lambda: pattern.search(log.read_text())).groups()

    def get(
        self, url: str, headers: dict[str, str] | None = None, method: str = "GET"
    ) -> tuple[int, bytes]:
        """A path is the receiver's."""
        connection = http.client.HTTPConnection(urlsplit(url).netloc or urlsplit(self.url).netloc)
        try:
            connection.request(method, re.sub("^http://[^/]*", "", url), headers=headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def api(self, path: str) -> Any:
        status, body = self.get(f"/api/v1/{path}")
        self.assertEqual(status, 200, body)
        return json.loads(body)

    def browser(self) -> Browser:
        """The test fails if the console shows a problem."""
        self.require_programs("chromium")
        browser = Browser(self.folder / "browser")
        self.addCleanup(browser.close)
        self.addCleanup(lambda: self.assertEqual(browser.problems, []))
        return browser

    def saved_page(self, *arguments: str | Path) -> str:
        page = self.folder / "page.html"
        page.write_text(self.call([JETPROF, *arguments, "--format=html"]).stdout)
        return page.as_uri()

    def shed_capture(self) -> Path:
        """20 s, with one kernel shed in the eleventh."""
        path = self.folder / "shed.jprof"
        Device(self, "robot", "shed", path).play(10).say("shed").play(10).end()
        return path

    def hostile_capture(self) -> Path:
        path = self.folder / "hostile.jprof"
        Device(self, HOSTILE_DEVICE, "one", path).play(3).say("snapshot").end()
        return path
