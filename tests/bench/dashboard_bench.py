"""How long a 24-hour run's page takes to open, and whether reading it holds up receiving.

usage: dashboard_bench.py CAPTURE

CAPTURE is the mxnet-86400s.jprof that `report_bench FOLDER` leaves in FOLDER.
"""

import itertools
import json
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "ship"), str(TESTS / "web")]
from browser import Browser  # noqa: E402
from web_case import Device, WebCase  # noqa: E402

ROUNDS = 5
HOUR_NS = 3600 * 10**9
DRAWN = "document.querySelector('.chart canvas') && document.querySelector('#tables td') !== null"


def timed(job: Callable[[], object]) -> float:
    start = time.monotonic()
    job()
    return time.monotonic() - start


class Bench(WebCase):
    def __init__(self, capture: Path) -> None:
        super().__init__()
        self.capture = capture
        self.times: dict[str, list[float]] = {}
        self.runs = itertools.count()

    def note(self, what: str, job: Callable[[], object]) -> None:
        self.times.setdefault(what, []).append(timed(job))

    def open_page(self, browser: Browser, span: str = "") -> None:
        browser.open(f"{self.url}#run=day/run{span}")
        browser.until(DRAWN)
        browser.get("new Promise(requestAnimationFrame)")

    def send(self, what: str) -> None:
        """A device connects, sends a minute of summaries, and ends once all is acknowledged."""
        for _ in range(10):
            run = f"run-{next(self.runs)}"
            self.note(what, Device(self, "robot", run, self.address).play(60).end)

    def send_while_reading(self, what: str) -> None:
        stop = threading.Event()
        answers: list[int] = []

        def read() -> None:
            while not stop.is_set():  # A span is never kept, so each reads the whole capture.
                answers.append(self.get(f"/api/v1/view?run=day/run&from_ns={HOUR_NS}")[0])

        readers = [threading.Thread(target=read) for _ in range(3)]
        for reader in readers:
            reader.start()
        time.sleep(0.2)
        self.send(what)
        stop.set()
        for reader in readers:
            reader.join()
        self.assertEqual(set(answers), {200})

    def measure(self) -> None:
        (self.folder / "captures/day").mkdir(parents=True)
        (self.folder / "captures/day/run.jprof").symlink_to(self.capture)
        browser = self.browser()
        span = f"&from={12 * HOUR_NS}&to={12 * HOUR_NS + HOUR_NS // 6}"
        for _ in range(ROUNDS):
            self.note("jetprof report, for comparison", lambda: self.report(self.capture))
            self.receiver()  # A new one, which has read nothing.
            self.note("the page, first visit", lambda: self.open_page(browser))
            self.note("the page, again", lambda: self.open_page(browser))
            self.note("a span of ten minutes", lambda: self.open_page(browser, span))
            browser.call("Page.navigate", url="about:blank")
            self.send("sending a minute, nobody reading")
            self.send_while_reading("sending a minute, three reading")

        def calls(report: dict[str, list[dict[str, int]]]) -> int:
            return sum(row["calls"] for row in report["gpu"] + report["api"])

        view = self.api("view?run=day/run")
        self.assertEqual(calls(view), calls(self.report(self.capture)))
        for run in self.api("runs?device=robot")["runs"]:
            self.assertEqual(self.api(f"report?run={run['run']}")["frame"]["count"], 600)
        print(
            f"{view['to_ns'] / HOUR_NS:g} hours, {self.capture.stat().st_size / 1e6:.0f} MB, "
            f"{calls(view):,} events, {len(json.dumps(view)) / 1e6:.1f} MB of JSON; counts exact"
        )
        for what, seconds in self.times.items():
            middle, worst = statistics.median(seconds), max(seconds)
            print(f"  {what:<34} median {middle:6.3f} s, at most {worst:6.3f} s")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    bench = Bench(Path(sys.argv[1]).resolve())
    bench.setUp()
    try:
        bench.measure()
    finally:
        bench.doCleanups()
