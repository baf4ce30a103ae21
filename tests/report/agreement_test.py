"""Every view of one troubled capture gives the same figures, with the same trust."""

import json
import re
import socket
import sqlite3
import threading
from contextlib import closing
from typing import Any

from browser import Browser
from web_case import JETPROF, Device, WebCase, blocks_of

from support import DATA

# As in made_up_device_main.cpp.
FRAME_GPU_NS = 8_500_000
RUN_S, PAUSED_S, LOST_S = 2203, 6, 1


class Agreement(WebCase):
    def setUp(self) -> None:
        super().setUp()
        self.whole = self.folder / "whole.jprof"
        device = Device(self, "robot", "shift", self.whole).play(700).say("pause 5")
        device.play(600).say("shed").play(890).say("shed").play(3).say("pause 1").play(4).end()
        blocks = blocks_of(self.whole)
        del blocks[min(range(1000, 1002), key=lambda i: len(blocks[i]))]
        self.stream = b"".join(blocks)  # A collector repeats nothing.
        # Past 20 MB, what follows the first half hour is read as roll-ups. A block sent again and
        # again gets there quickly.
        blocks[100] *= 20_000_000 // len(blocks[100])
        self.capture = self.folder / "captures/robot/shift.jprof"
        self.capture.parent.mkdir(parents=True)
        self.capture.write_bytes(b"".join(blocks))

    def check_what_the_device_did(self, report: Any) -> None:
        frame = report["frame"]
        self.assertEqual(frame["count"], 10 * (RUN_S - PAUSED_S - LOST_S))
        self.assertAlmostEqual(frame["rate_hz"], 10)
        self.assertEqual((frame["gpu_ns"], frame["gpu_partial"]), (FRAME_GPU_NS, True))
        self.assertAlmostEqual(frame["energy_mj"], 700, delta=1)
        self.assertEqual(report["recording_off"]["total_ns"], PAUSED_S * 10**9)
        self.assertEqual((report["loss"]["shed"], report["loss"]["missing_windows"]), (2, LOST_S))
        self.assertTrue(report["overlap"]["partial"] and report["energy_partial"])
        self.assertTrue(report["gpu_partial"] and report["processes"][0]["gpu_partial"])
        self.assertNotIn("gpu_busy_share", report)
        self.assertEqual(report["cost"]["core_share"], 0.005)

    def check_text(self, report: Any) -> None:
        text = " ".join(self.call([JETPROF, "report", self.capture]).stdout.split())
        frame = report["frame"]
        for words in [
            f"{frame['count']:,} of range frame, 10.0 per second",
            "at least 8.50 ms per frame",
            f"{frame['energy_mj']:.0f} mJ ±",
            f"at least {100 * frame['gpu_busy_share']:.1f}% of the time while frames ran",
            f"busy for at least {report['overlap']['busy_ns'] / 1e9:.0f} s",
            f"≥{report['ranges'][0]['gpu_ns'] / 1e9:.0f} s",
            f"used at least {report['energy_mj'] / 3.6e6:.2f} Wh",
            "~500 us ~500 us 500 us resize",
            "off from 11m40s to 11m45s, 36m38s to 36m39s",
            "0.50% of a core",
        ]:
            self.assertIn(words, text)

    def check_view(self, view: Any, report: Any) -> None:
        def shared(ours: Any, theirs: Any) -> tuple[Any, Any]:
            keys = [k for k in theirs if re.search("_(ns|mj|hz|share)$|partial|calls|count", k)]
            keys = [key for key in keys if key != "duration_ns" and key != "gpu_calls"]
            return {key: ours.get(key) for key in keys}, {key: theirs[key] for key in keys}

        self.assertEqual(*shared(view, report))
        self.assertEqual(*shared(view["frame"], report["frame"]))
        self.assertNotIn("busy_ns", view)
        self.assertEqual(view["loss"], report["loss"])
        for table in ["gpu", "api", "ranges"]:
            for ours, theirs in zip(view[table], report[table], strict=True):
                self.assertEqual(*shared(ours, theirs))

    def check_page(self, browser: Browser, url: str, report: Any) -> None:
        browser.open(url)
        browser.until_text("#tiles", "10.0 fps")
        frame = report["frame"]
        self.assertIn(f"≥{100 * frame['gpu_busy_share']:.1f}%", browser.text("#tiles"))
        self.assertIn(f"{frame['energy_mj']:.0f} mJ", browser.text("#tiles"))
        self.assertIn("Off from 11m40s to 11m45s", browser.text("#trust"))
        self.assertIn("0.5% of a core", browser.text("#trust"))
        # The rate leaves out the pause in this span. A saved page widens it to whole slices.
        browser.get("location.hash += '&from=600e9&to=840e9'")
        browser.until("document.querySelector('#from').value != '0s'")
        ends = [browser.get(f"document.querySelector('#{end}').value") for end in ("from", "to")]
        span = self.report(self.capture, f"--from={ends[0]}", f"--to={ends[1]}")
        self.assertEqual(span["recording_off"]["total_ns"], 5 * 10**9)
        browser.until_text("#tiles", f"{span['frame']['count']:,} frames")
        self.assertIn("10.0 fps", browser.text("#tiles"))

    def check_metrics(self, report: Any) -> None:
        self.eventually(lambda: b"frames" in self.get("/metrics")[1])
        text = self.get("/metrics")[1].decode()
        frame = report["frame"]
        for name, value, lower_bound in [
            ("frames_total", frame["count"], False),
            ("frame_rate_hertz", frame["rate_hz"], False),
            ("frame_energy_joules", frame["energy_mj"] / 1e3, False),
            ("energy_joules_total", report["energy_mj"] / 1e3, True),
            ("gpu_seconds_total", report["gpu_ns"] / 1e9, True),
            ("gpu_busy_seconds_total", report["overlap"]["busy_ns"] / 1e9, True),
            ("range_gpu_seconds_total", report["ranges"][0]["gpu_ns"] / 1e9, True),
            ("recording_off_seconds_total", PAUSED_S, True),
        ]:
            (found,) = re.findall(rf"^jetprof_{name}{{.*}} (\S+)$", text, re.MULTILINE)
            self.assertAlmostEqual(float(found), value, msg=name)
            self.assertEqual(f'metric="jetprof_{name}",trust="at_least"' in text, lower_bound, name)

    def check_sqlite(self, report: Any) -> None:
        self.call([JETPROF, "export", self.capture, "-o", "run.db"])
        with closing(sqlite3.connect(self.folder / "run.db")) as database:
            figures = {
                row[0]: row[1:] for row in database.execute("SELECT key, value, trust FROM figures")
            }
            columns = "calls, total_ns, p99_ns, partial, gpu_ns, gpu_partial"
            totals = {r[0]: r[1:] for r in database.execute(f"SELECT name, {columns} FROM totals")}
        frame = report["frame"]
        for key, value, trust in [
            ("gpu_ns", report["gpu_ns"], "at_least"),
            ("busy_ns", report["overlap"]["busy_ns"], "at_least"),
            ("energy_mj", report["energy_mj"], "at_least"),
            ("frame.rate_hz", frame["rate_hz"], "exact"),
            ("frame.gpu_ns", frame["gpu_ns"], "at_least"),
            ("frame.gpu_busy_share", frame["gpu_busy_share"], "at_least"),
            ("frame.energy_mj", frame["energy_mj"], "exact"),
        ]:
            self.assertEqual(figures[key][1], trust, key)
            self.assertAlmostEqual(figures[key][0], value, msg=key)
        self.assertEqual(figures["gpu_busy_share"], (None, "unknown"))
        for row in report["gpu"] + report["ranges"]:
            wanted = [row.get(key) or None for key in columns.split(", ")]
            self.assertEqual([value or None for value in totals[row["name"]]], wanted)

    def check_top(self) -> None:
        """It is served the capture as a collector's stream, and shows the last ten seconds."""
        self.require_programs("tmux")
        server = socket.socket(socket.AF_UNIX)
        self.addCleanup(server.close)
        server.bind(str(self.folder / "collector"))
        server.listen()

        def serve() -> None:
            connection = server.accept()[0]
            self.addCleanup(connection.close)
            connection.sendall(b"ok " + self.stream)

        threading.Thread(target=serve, daemon=True).start()
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.folder / "tmux")]
        self.call([*tmux, "new", "-d", "-x120", "-y30", f"{JETPROF} top --socket collector"])
        self.addCleanup(self.call, [*tmux, "kill-server"])
        screen = self.eventually(
            lambda: "(ended)" in (text := self.call([*tmux, "capture-pane", "-p"]).stdout) and text
        )
        last = self.report(self.capture, "--from=-10s")
        self.assertTrue(last["complete"] and last["ranges"][0]["gpu_partial"])
        for words in [
            f"{last['frame']['rate_hz']:.1f} fps p50 10.0 ms",
            f"≥{last['ranges'][0]['gpu_ns'] / 1e10:.1%} 9.0% 9.00",
            "~500 us ~500 us 500 us resize",
            "recording was off from 36m38s to 36m39s, 1 shed",
        ]:
            self.assertIn(words, " ".join(str(screen).split()))

    def test_all_views_agree(self) -> None:
        report = self.report(self.capture)
        self.check_what_the_device_did(report)
        self.check_text(report)
        self.receiver()
        self.assertEqual(self.api("report?run=robot/shift"), report)
        span = self.api("report?run=robot/shift&from_ns=600000000000&to_ns=1400000000000")
        self.assertEqual(span, self.report(self.capture, "--from=600s", "--to=1400s"))
        self.check_view(self.api("view?run=robot/shift"), report)
        browser = self.browser()
        self.check_page(browser, f"{self.url}#run=robot/shift", report)
        saved = self.saved_page("report", self.capture)
        data = re.search(
            r'id="data"[^>]*>(.*?)</script>', (self.folder / "page.html").read_text(), re.DOTALL
        )
        assert data
        self.check_view(json.loads(data[1]), report)
        self.check_page(browser, saved, report)
        self.check_metrics(report)
        self.check_sqlite(report)
        self.check_top()


class DutyCycle(WebCase):
    def test_pauses_between_frames_count_in_no_view(self) -> None:
        capture = self.folder / "captures/robot/duty.jprof"
        capture.parent.mkdir(parents=True)
        device = Device(self, "robot", "duty", capture)
        for _ in range(45):
            device.play(20, mw=9000).play(40, detect_us=0, mw=4000)
        device.end()
        blocks = blocks_of(capture)
        blocks[100] *= 20_000_000 // len(blocks[100])
        (self.folder / "large.jprof").write_bytes(b"".join(blocks))
        for path, rolled_up in [(capture, False), (self.folder / "large.jprof", True)]:
            report = self.report(path)
            self.assertAlmostEqual(report["frame"]["rate_hz"], 10)
            self.assertAlmostEqual(report["frame"]["energy_mj"], 900)
            self.assertEqual("read by the minute" in str(report["warnings"]), rolled_up)
        self.receiver()
        self.eventually(lambda: b"frames_total" in self.get("/metrics")[1])
        text = self.get("/metrics")[1].decode()
        for name, value in [("frame_rate_hertz", 10), ("frame_energy_joules", 0.9)]:
            (found,) = re.findall(rf"^jetprof_{name}{{.*}} (\S+)$", text, re.MULTILINE)
            self.assertAlmostEqual(float(found), value, msg=name)


class Fleet(WebCase):
    def test_a_stall_and_a_death_reach_the_fleet(self) -> None:
        self.receiver()
        robot = Device(self, "robot", "one", self.address).play(10).play(10, detect_us=0)

        def shown(kind: str) -> bool:
            found = [
                f["kind"] for d in self.api("devices")["devices"] for f in d.get("findings", [])
            ]
            series = f'jetprof_finding_open{{device="robot",kind="{kind}"}} 1'
            return found == [kind] and series in self.get("/metrics")[1].decode()

        self.eventually(lambda: shown("frames_stalled"))
        robot.say("exit 139").end()
        self.eventually(lambda: not self.api("devices")["devices"][0]["online"])
        self.eventually(lambda: shown("program_died"))


class Answer(WebCase):
    def test_a_report_opens_with_its_answer(self) -> None:
        Device(self, "robot", "a", self.folder / "a.jprof").play(20).end()
        answer = [
            "200 frames ran, at 10.0 a second; one usually took 10.0 ms, and the longest 10.0 ms.",
            "On average a frame has 8.50 ms of GPU work, and spends 10.0 us in cudaLaunchKernel, "
            "its longest CUDA call.",
            "Look first at detect, which is 94.1% of that GPU work.",
        ]
        self.assertEqual(self.report("a.jprof")["answer"], answer)
        text = " ".join(self.call([JETPROF, "report", "a.jprof"]).stdout.split())
        self.assertTrue(text.startswith(" ".join(["jetprof robot", *answer])), text)
        late = self.report("a.jprof", "--deadline=9ms")["answer"]
        self.assertIn("with 200 late", late[0])
        self.assertIn("Deadline missed", late[2])

    def test_the_suggested_frame_recurs_through_steady_running(self) -> None:
        self.require(DATA.exists(), str(DATA))
        for path in ["nvprof/nano_yolo.nvvp", "others/torch_alexnet.json.gz"]:
            self.assertNotIn("suggested_frame", self.report(DATA / path))
        name = self.report(DATA / "gpu/jax.jprof")["suggested_frame"]
        frame = self.report(DATA / "gpu/jax.jprof", "--frame", name)["frame"]
        self.assertEqual((frame["kind"], frame["count"]), ("range", 500))


class SeveralFrames(WebCase):
    def test_each_named_frame_is_reported_and_judged(self) -> None:
        Device(self, "robot", "a", self.folder / "a.jprof").play(20).end()
        report = self.report("a.jprof", "--frame=detect", "--deadline=frame=9ms")
        (other,) = report["other_frames"]
        self.assertEqual((report["frame"]["kind"], other["deadline_misses"]), ("kernel", 200))
        self.assertEqual([each["kind"] for each in report["findings"]], ["deadline_missed"])
        self.assertNotIn("energy_shared", other)
        # As in release 0.1.0, `frame` is the last one named.
        report = self.report("a.jprof", "--frame=detect", "--frame=frame")
        names = [each["name"] for each in [report["frame"], *report["other_frames"]]]
        self.assertEqual(names, ["frame", "detect"])

    def test_two_processes_with_one_name_are_two_frames(self) -> None:
        Device(self, "robot", "a", self.folder / "a.jprof").say("twin").play(20).end()
        report = self.report("a.jprof")
        frames = [report["frame"], *report["other_frames"]]
        self.assertEqual(
            [(each["process"], round(each["rate_hz"], 6), each["max_ns"]) for each in frames],
            [("robot (pid 4242)", 10, 10_000_000), ("twin (pid 4343)", 2, 30_000_000)],
        )
        self.assertIn("100.0% of the GPU time was not these frames'", frames[1]["energy_shared"])
        text = self.call([JETPROF, "report", "a.jprof", "--limit=p99=20ms"], 1).stdout
        self.assertIn("Frame frame in twin (pid 4343): The frame's p99 is 30.0 ms", text)
