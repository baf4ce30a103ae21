"""The dashboard and the saved pages, in Chromium."""

import json
from typing import Any

from browser import Browser
from web_case import (
    DATA,
    HOSTILE,
    HOSTILE_DEVICE,
    HOSTILE_DEVICE_SHOWN,
    JETPROF,
    VLM,
    Device,
    WebCase,
    blocks_of,
)

from support import BUILD

DETECT = "#tables tbody tr:first-child"


def legend(browser: Browser, chart: str) -> list[str]:
    return browser.text(f"[data-chart={chart}] .legend").split("\n")[1:]


def detect(browser: Browser) -> list[str]:
    row = browser.rows("#tables")["detect"]
    return [row[column] for column in ("Calls", "Total", "p50", "Max")]


def pointed_at(browser: Browser, across: float, y: int) -> str:
    browser.get(f"""(canvas => canvas.dispatchEvent(new PointerEvent('pointermove', {{
        clientX: canvas.getBoundingClientRect().x + 190 + {across} * (canvas.width - 198),
        clientY: canvas.getBoundingClientRect().y + {y},
    }})))(document.querySelector('canvas.events'))""")
    return browser.text("#event")


class Page(WebCase):
    def check_spans(self, browser: Browser) -> None:
        """The page shows 20 s with a kernel of 8 ms, and then 20 s throttled with one of 20 ms."""
        browser.until_text("#findings", "Thermal throttling")
        self.assertEqual(detect(browser), ["400", "5.60 s", "8.06 ms", "20.0 ms"])
        self.assertEqual(browser.text(".lane .flag"), "Thermal throttling")
        # One cursor for all the charts.
        browser.point("mouseMoved", "#surface", 0.76)
        self.assertEqual(browser.text(".cursor"), "30s")
        self.assertEqual(legend(browser, "frame"), ["p50", "22.0 ms", "p99", "22.0 ms"])
        self.assertEqual(legend(browser, "gpu"), ["detect", "20%", "resize", "0.5%"])
        self.assertEqual(legend(browser, "power"), ["Module", "5.00 W"])
        self.assertEqual(legend(browser, "clocks"), ["GPU", "408 MHz"])
        self.assertEqual(
            legend(browser, "temperature"), ["gpu", "99.5 °C", "throttles at", "99.0 °C"]
        )
        # The chart is drawn, and the finding's half of it is shaded.
        opacity = browser.get("""(canvas => {
            const row = canvas.getContext('2d').getImageData(0, 2, canvas.width, 1).data;
            return [0.3, 0.8].map(share => row[4 * Math.round(canvas.width * share + 3) + 3]);
        })(document.querySelector('[data-chart=power] canvas'))""")
        self.assertTrue(opacity[0] == 0 and opacity[1] > 0, opacity)

        browser.drag("#surface", 0.26, 0.61)  # Seconds 10 to 24, both whole.
        browser.until_text(DETECT, "150")
        self.assertEqual(detect(browser), ["150", "1.80 s", "8.06 ms", "20.0 ms"])
        self.assertIn("6.33 W", browser.text("#tiles"))
        self.assertEqual(browser.get("[from.value, to.value]"), ["10s", "25s"])

        # The same with the keyboard alone.
        browser.tab_to("#surface")
        browser.press("Escape")
        browser.until_text(DETECT, "400")
        browser.press("Home")
        for _ in range(2):
            browser.press("ArrowRight", shift=True)
        browser.press("Enter")
        browser.until_text(DETECT, "240 ms")
        self.assertEqual(detect(browser), ["30", "240 ms", "8.00 ms", "8.00 ms"])
        browser.tab_to(f"{DETECT} button")
        browser.press("Enter")
        browser.until_text("dialog", "detect(float*)")
        bars = browser.get(
            "[...document.querySelectorAll('.bars .bar:has(span)')].map(b => b.title)"
        )
        self.assertEqual(bars, ["8.00 ms to 8.13 ms: 30 calls"])
        browser.press("Escape")
        browser.until("!document.querySelector('dialog')")

        browser.click("#findings button")
        browser.until_text(DETECT, "4.00 s")
        self.assertEqual(detect(browser), ["200", "4.00 s", "20.0 ms", "20.0 ms"])

    def check_comparison(self, browser: Browser) -> None:
        browser.until_text("h1", "What changed")
        row = browser.rows("#tables")["detect"]
        self.assertEqual([row["A"], row["B"], row["Change"]], ["8.00 ms", "10.0 ms", "+25.0%"])
        self.assertIn("10.0 ms → 12.0 ms", browser.text("#tiles"))
        self.assertEqual(legend(browser, "power"), ["A: Module", "7.00 W", "B: Module", "9.00 W"])

    def test_the_dashboard_follows_a_live_run(self) -> None:
        self.receiver()
        browser = self.browser()
        browser.open(self.url)
        browser.until_text("#devices", "No device has sent anything yet")
        robot = Device(self, "robot-1", "shift", self.address).play(20)
        browser.until_text("#devices", "7.00 W")
        row = browser.rows("#devices")["robot-1"]
        columns = ["Status", "Temperature", "Frame rate", "Frame p99", "Open findings"]
        self.assertEqual(
            [row[c] for c in columns], ["Online", "61.5 °C", "10.0 fps", "10.0 ms", "None"]
        )
        browser.click("#devices a")
        browser.until_text(DETECT, "200")
        self.assertEqual(browser.text("#state"), "Live")
        self.assertIn("GPU busy\n8.5%", browser.text("#tiles"))

        browser.tab_to(f"{DETECT} button")
        robot.play(20, detect_us=20000, mw=5000, throttled=True).say("snapshot")
        browser.until_text(DETECT, "400")
        browser.until_text("#snapshots", "robot-1")
        self.assertEqual(browser.get("document.activeElement.textContent"), "detect")
        self.check_spans(browser)

        status, body = self.get(browser.get("document.querySelector('#snapshots a').href"))
        slices = [e["name"] for e in json.loads(body)["traceEvents"] if e["ph"] == "X"]
        self.assertEqual(
            (status, sorted(slices)),
            (200, ["cudaLaunchKernel", "cudaLaunchKernel", "detect(float*)", "frame", "resize"]),
        )

        browser.click("#crumbs a")
        browser.until_text("#devices", "Thermal throttling")
        p99_ms = float(browser.rows("#devices")["robot-1"]["Frame p99"].removesuffix(" ms"))
        self.assertAlmostEqual(p99_ms, 22, delta=22 * 0.02)
        robot.kill()
        browser.until_text("#devices", "Offline")
        browser.click("#devices a")
        browser.until_text("#state", "No clean end")

        Device(self, "robot-2", "before", self.address).play(20).end()
        Device(self, "robot-2", "after", self.address).play(20, detect_us=10000, mw=9000).end()
        browser.click("#crumbs a")
        for run in ["before", "after"]:
            browser.click(f"[aria-label='Compare {run}']")
        browser.click("#compare")
        self.check_comparison(browser)

        background = "getComputedStyle(document.documentElement).backgroundColor"
        browser.prefer("dark")
        browser.until(f"{background} === 'rgb(14, 17, 22)'")
        browser.click("#theme")
        browser.until(f"{background} === 'rgb(245, 246, 248)'")
        self.assertEqual([r for r in browser.requests if not r.startswith((self.url, "data:"))], [])

    def test_saved_pages_work_alone(self) -> None:
        hot = Device(self, "robot", "hot", self.folder / "hot.jprof").play(20)
        hot.play(20, detect_us=20000, mw=5000, throttled=True).end()
        Device(self, "robot", "a", self.folder / "a.jprof").play(20).end()
        Device(self, "robot", "b", self.folder / "b.jprof").play(20, 10000, 9000).end()
        browser = self.browser()
        page = self.saved_page("report", "hot.jprof")
        browser.open(page)
        self.check_spans(browser)
        browser.open(self.saved_page("diff", "a.jprof", "b.jprof"))
        self.check_comparison(browser)
        self.assertEqual([r for r in browser.requests if not r.startswith((page, "data:"))], [])

    def test_a_comparison_shows_a_failed_gate_and_the_gpu_time_of_ranges(self) -> None:
        Device(self, "robot", "a", self.folder / "a.jprof").play(20).end()
        Device(self, "robot", "b", self.folder / "b.jprof").play(20, 10000).end()
        page = self.call(
            [JETPROF, "diff", "a.jprof", "b.jprof", "--fail-over=5", "--format=html"], 1
        )
        (self.folder / "diff.html").write_text(page.stdout)
        browser = self.browser()
        browser.open((self.folder / "diff.html").as_uri())
        self.assertIn("Gate failed", browser.text("#gate.failed"))
        browser.click("[role=tab][data-key='GPU time by range']")
        row = browser.rows("#tables")["frame"]
        self.assertEqual([row["A"], row["B"]], ["8.50 ms", "10.5 ms"])

    def test_figures_that_lack_shed_events_say_so(self) -> None:
        browser = self.browser()
        browser.open(self.saved_page("report", self.shed_capture()))
        browser.click("[role=tab][data-key=Ranges]")
        for span, inside, busy in [
            ("", "≥1.70 s", "≥8.5%"),
            ("from=0&to=5e9", "425 ms", "8.5%"),
            ("from=8e9&to=12e9", "≥340 ms", "≥8.5%"),
        ]:
            browser.get(f"location.hash = '{span}'")
            browser.until_text("#tables", inside)
            self.assertEqual(browser.rows("#tables")["frame"]["GPU inside"], inside)
            self.assertIn(f"GPU busy\n{busy}", browser.text("#tiles"))

    def test_a_span_of_a_saved_page_has_its_own_counts_marks_and_warnings(self) -> None:
        capture = self.folder / "gap.jprof"
        Device(self, "robot", "gap", capture).play(30).say("warn Late.").play(10).end()
        blocks = blocks_of(capture)
        del blocks[20:23]
        capture.write_bytes(b"".join(blocks))
        browser = self.browser()
        browser.open(self.saved_page("report", capture))
        for start, end, partial in [(2, 6, False), (10, 28, True), (32, 36, False)]:
            span = f"{{from_ns: {start}e9, to_ns: {end}e9}}"
            sums = browser.get(f"sumOfSlices(JSON.parse(data.textContent), {span})")
            report = self.report(capture, f"--from={start}s", f"--to={end}s")
            self.assertEqual(sums["warnings"], ["Late."] * (start > 30))
            self.assertEqual(sums["warnings"], report["warnings"])
            self.assertEqual([sums["gpu_partial"], "gpu_partial" in report], [partial] * 2)
            self.assertEqual(sums["processes"][0]["gpu_ns"], report["gpu_ns"])
            self.assertEqual(sums["processes"][0]["gpu_partial"], partial)

    def test_a_snapshot_on_a_chart_leads_to_its_events(self) -> None:
        capture = self.folder / "captures/robot/one.jprof"
        capture.parent.mkdir(parents=True)
        device = Device(self, "robot", "one", capture).play(10).play(1, 40000).say("snapshot")
        device.play(9).say("trace 30000").end()
        self.receiver()
        browser = self.browser()
        for url in [f"{self.url}#run=robot/one", self.saved_page("report", capture)]:
            browser.open(url)
            browser.click(".pin")
            browser.until_text("#events h2", "snapshot 1")
            self.assertEqual(pointed_at(browser, 0.5, 36), "frame range, 42.0 ms from 10.900000s")
            self.assertEqual(pointed_at(browser, 0.5, 76), "detect kernel, 40.0 ms from 10.901000s")
            self.assertEqual(
                pointed_at(browser, 0.018, 76), "resize kernel, 500 µs from 10.900500s"
            )
            browser.click("#zoom-in")
            self.assertIn("detect", pointed_at(browser, 0.018, 76))
            browser.click("#open-trace")
            browser.until_text("#events h2", "the trace")
            self.assertIn("resize kernel, 1.00 µs from 0.029", pointed_at(browser, 0.5, 36))

            browser.click("#wall")
            browser.until_text(".axis", "00:00:16")  # The run began 5 s into 1970.
            browser.get("""(list => {
                list.value = 'throttle.devfreq-gpu';
                list.dispatchEvent(new Event('change'));
            })(document.querySelector('#add-sensor'))""")
            browser.until_text("[data-chart^=sensor-]", "throttle.devfreq-gpu")
        self.assertEqual(self.get("/api/v1/events?run=robot/one&snapshot=2")[0], 404)

    def test_a_late_frame_on_a_chart_leads_to_its_timeline(self) -> None:
        capture = self.folder / "captures/robot/one.jprof"
        capture.parent.mkdir(parents=True)
        steps = """stream repeat:80 push:side pop push:frame a:4:5000 at:50 push:nms sleep:600
                   pop end pop sync end"""
        flags = ["--frame=side", "--frame=frame", "--deadline=frame=400ms", "--overhead=100"]
        cupti = f"--cupti={BUILD}/rig/libcupti.so"
        program: list[Any] = [BUILD / "rig/driver-calls", "dlsym", *steps.split()]
        self.receiver()
        browser = self.browser()
        for level in ["gpu", "light"]:
            run: list[Any] = [
                JETPROF,
                "run",
                "-q",
                "-o",
                capture,
                f"--collect={level}",
                cupti,
                *flags,
            ]
            self.call([*run, "--", *program])
            served = [f"{self.url}#run=robot/one"] * (level == "gpu")
            for url in [*served, self.saved_page("report", capture)]:
                browser.open(url)
                browser.until_text("#worst", "It was blocked for")
                self.assertEqual(browser.rows("#frames")["side"]["Count"], "80")
                # The range lasts microseconds, and its work 20 ms.
                self.assertRegex(
                    browser.text("#tiles"), r"Latency p99\n.*\np50 \d\d\.\d ms, 1 late"
                )
                self.assertEqual("≈" in browser.text("#tables"), level == "light")
                browser.click(".pin.late:last-child")
                browser.until_text("#events", "in 'nms'")
                self.assertEqual("no streams here" in browser.text("#events"), level == "light")
                # The frame fills the middle of the view, with its inner range under it.
                self.assertRegex(pointed_at(browser, 0.3, 36), r"^frame range, [6-9]\d\d ms")
                self.assertRegex(pointed_at(browser, 0.7, 54), r"^nms range, [6-9]\d\d ms")

    def test_the_busy_tile_names_its_basis(self) -> None:
        Device(self, "robot", "short", self.folder / "short.jprof").play(1).end()
        browser = self.browser()
        browser.open(self.saved_page("report", "short.jprof"))
        self.assertIn("8.5%\nframes' work, of periods", browser.text("#tiles"))

    def test_a_span_of_a_light_run_does_not_call_the_gpu_idle(self) -> None:
        steps = "stream repeat:70 push:frame a:2:5000 sync pop sleep:50 end"
        run: list[Any] = [JETPROF, "run", "-q", "-o", "a.jprof", "--collect=light", "--frame=frame"]
        self.call([*run, "--", BUILD / "rig/driver-calls", "dlsym", *steps.split()])
        browser = self.browser()
        browser.open(self.saved_page("report", "a.jprof"))
        browser.get("location.hash = 'from=1e9&to=3e9'")
        browser.until("from.value === '1s'")
        self.assertIn("Frame rate", browser.text("#tiles"))
        self.assertNotIn("GPU busy", browser.text("#tiles"))

    def test_graphs_and_the_gpu_memory_of_ranges_are_shown(self) -> None:
        steps = """stream capture a:2:100 end-capture push:<b>infer graph:20
                   allocate:3000000 allocate:1000000 free pop sync"""
        run: list[Any] = [JETPROF, "run", "-q", "-o", "a.jprof", f"--cupti={BUILD}/rig/libcupti.so"]
        self.call([*run, "--", BUILD / "rig/driver-calls", "dlsym", *steps.split()])
        browser = self.browser()
        browser.open(self.saved_page("report", "a.jprof"))
        for tab, cells in [
            ("Graphs", {"Total": "4.00 ms", "Calls": "20", "Mean": "200 µs"}),
            ("Ranges", {"GPU memory allocated": "4.00 MB", "Still live": "3.00 MB"}),
        ]:
            browser.click(f"[role=tab][data-key={tab}]")
            row = browser.rows("#tables")["<b>infer"]
            self.assertEqual({title: row[title] for title in cells}, cells)
            self.assertEqual(browser.get("document.querySelectorAll('b').length"), 0)

    def test_real_recordings_show_the_reports_figures(self) -> None:
        self.require(VLM.exists(), str(VLM))
        browser = self.browser()
        page = self.saved_page("report", VLM)
        browser.open(page)
        graphs = browser.rows("#tables")["[CUDA graph]"]
        self.assertEqual([graphs["Calls"], graphs["Total"]], ["127", "2.10 s"])
        # What the page adds up for a span is what the report computes for it.
        sums = browser.get("sumOfSlices(JSON.parse(data.textContent), {from_ns: 2e9, to_ns: 4e9})")
        report = self.report(VLM, "--from=2s", "--to=4s")
        keys = ["name", "calls", "total_ns", "min_ns", "max_ns", "p50_ns", "p99_ns", "gpu_ns"]
        for table in ["gpu", "api", "ranges"]:
            ours, theirs = (
                sorted(json.dumps([row.get(key) for key in keys]) for row in side[table])
                for side in (sums, report)
            )
            self.assertTrue(ours, table)
            self.assertEqual(ours, theirs)

        browser.open(self.saved_page("report", DATA / "tegrastats/orin-nano-30min.log"))
        self.assertIn("Memory keeps growing", browser.text("#findings"))
        self.assertEqual(legend(browser, "power")[0], "Module")
        tables = [DATA / f"nvprof/tx2_{name}.summary.txt" for name in ["tvm", "mxnet"]]
        browser.open(self.saved_page("diff", *tables))
        self.assertIn("only in B", browser.text("#tables"))
        for name in [
            "nsys/orin_camera_9s.sqlite",
            "nsys/orin_no_kernel_table.sqlite",
            "nvprof/tx2_tvm.summary.txt",
        ]:
            browser.open(self.saved_page("report", DATA / name))
            self.assertEqual(browser.text("#problem"), "", name)
            self.assertTrue(browser.rows("#tables"), name)

    def test_names_stay_text(self) -> None:
        self.receiver()
        Device(self, HOSTILE_DEVICE, "one", self.address).play(3).say("snapshot").end()
        capture = self.hostile_capture()
        browser = self.browser()

        def check(ranges: bool) -> None:
            browser.until_text("main", HOSTILE_DEVICE_SHOWN)
            if ranges:
                browser.click("[role=tab][data-key^=Ranges]")
                self.assertEqual(set(browser.rows("#tables")), {"frame", *HOSTILE.values()})
            self.assertEqual(browser.get("document.querySelectorAll('b, img').length"), 0)
            self.assertEqual(browser.get("document.scripts.length"), 3)

        browser.open(self.url)
        check(ranges=False)
        browser.click("#devices td:last-child a")
        browser.until_text("h1", HOSTILE_DEVICE_SHOWN)
        browser.click("#runs td a")
        browser.until_text("#snapshots", HOSTILE_DEVICE_SHOWN)
        check(ranges=True)
        for arguments in [("report", capture), ("diff", capture, capture)]:
            browser.open(self.saved_page(*arguments))
            check(ranges=True)
