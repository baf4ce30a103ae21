"""Headless Chromium, driven over its debugging pipe. It can reach nothing but loopback."""

import base64
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--no-sandbox",  # The sandbox needs privileges that a container lacks.
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-default-browser-check",
    "--hide-scrollbars",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowRight": 39}
PATIENCE_S = 120  # It only ends a broken test.


class Browser:
    def __init__(self, folder: Path, width: int = 1400, height: int = 1500) -> None:
        self.problems: list[str] = []  # What the console showed as an error or a warning.
        self.requests: list[str] = []
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        # Chromium reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *FLAGS]
        folder.mkdir(exist_ok=True)
        with open(folder / "chromium.log", "wb") as log:
            self._child = subprocess.Popen(
                [*command, f"--user-data-dir={folder}/profile"],
                env={**os.environ, "HOME": str(folder), "TZ": "UTC"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def close(self) -> None:
        os.killpg(self._child.pid, signal.SIGKILL)
        self._child.communicate()

    def call(self, method: str, **params: Any) -> Any:
        assert self._child.stdin
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._child.stdin.write(json.dumps(message).encode() + b"\0")
        self._child.stdin.flush()
        while (reply := self._read()).get("id") != self._last_id:
            self._note(reply.get("method"), reply.get("params"))
        assert "error" not in reply, f"{method}: {reply['error']}"
        return reply["result"]

    def _read(self) -> Any:
        assert self._child.stdout
        while b"\0" not in self._unread:
            assert select.select([self._child.stdout], [], [], PATIENCE_S)[0], "Chromium hangs"
            more = os.read(self._child.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, event: str, params: Any) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.problems.append(json.dumps(params))
        elif event == "Log.entryAdded" and params["entry"]["level"] in ("error", "warning"):
            self.problems.append(params["entry"]["text"])

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, theme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def open(self, url: str) -> None:
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)
        self.until("document.querySelector('.page, #problem:not(:empty)') !== null")

    def get(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, f"{expression}: {reply}"
        return reply["result"].get("value")

    def until(self, expression: str) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while not (value := self.get(expression)):
            assert time.monotonic() < deadline, f"{expression}\n{self.problems}\n{self.text()}"
            time.sleep(0.02)
        return value

    def text(self, selector: str = "body") -> str:
        return self.get(f"document.querySelector({json.dumps(selector)})?.innerText ?? ''")

    def until_text(self, selector: str, text: str) -> None:
        node = f"document.querySelector({json.dumps(selector)})"
        self.until(f"{node}?.innerText.includes({json.dumps(text)})")

    def rows(self, selector: str) -> dict[str, dict[str, str]]:
        """A table's cells by the row's first cell, and then by heading."""
        table = f"document.querySelector({json.dumps(selector + ' table')})"
        head, *body = self.get(
            f"[...{table}.rows].map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return {cells[0]: dict(zip(head, cells, strict=True)) for cells in body}

    def point(self, kind: str, selector: str, across: float = 0.5) -> None:
        """A mouse event at a share of an element's width."""
        box = self.until(f"""(node => {{
            node?.scrollIntoView({{block: 'nearest'}});
            return node?.getBoundingClientRect().toJSON();
        }})(document.querySelector({json.dumps(selector)}))""")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def drag(self, selector: str, start: float, end: float) -> None:
        for kind, across in [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)]:
            self.point(kind, selector, across)

    def click(self, selector: str) -> None:
        """In one step, since a live update may replace the element between two."""
        node = f"document.querySelector({json.dumps(selector)})"
        self.until(f"(node => node && !node.disabled && !void node.click())({node})")

    def press(self, key: str, shift: bool = False) -> None:
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": 8 * shift}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def tab_to(self, selector: str) -> None:
        for _ in range(100):
            if self.get(f"document.activeElement.matches({json.dumps(selector)})"):
                return
            self.press("Tab")
        raise AssertionError(f"Tab does not reach {selector}")

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
