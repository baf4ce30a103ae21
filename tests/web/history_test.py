"""The fleet's history, from `report`, the API and the page."""

import json

from web_case import JETPROF, Device, WebCase

START_S = 1_700_000_005  # 2023-11-14 22:13:25 UTC
STEP = f"step {17 * 10**17}"


class History(WebCase):
    def setUp(self) -> None:
        super().setUp()
        for name, hot_s in [("cool", 0), ("hot", 30)]:
            path = self.folder / f"captures/{name}/a.jprof"
            path.parent.mkdir(parents=True)
            device = Device(self, name, f"{name}-a", path).say(STEP).play(60)
            device.play(hot_s, 20000, 5000, throttled=True).play(60 - hot_s).end()

    def test_report_has_a_line_for_each_device_in_the_span(self) -> None:
        (fleet,) = self.report("--history", "captures")["groups"]
        hot, cool = fleet["devices"]
        self.assertEqual((hot["name"], hot["throttled"], hot["throttled_ns"]), ("hot", 1, 30e9))
        self.assertEqual(hot["latest"]["time_ms"], (START_S + 60) * 1000)
        self.assertEqual((cool["throttled"], cool["crashed"], cool["frame_p99_ns"]), (0, 0, 1e7))
        self.assertNotIn("browned_out", cool)  # It has no such sensor.
        self.assertEqual((fleet["seen_ns"], fleet["throttled"]), (240e9, 1))

        (early,) = self.report("--history", "--to=2023-11-14T22:14:15Z", "captures")["groups"]
        self.assertEqual((early["seen_ns"], early["throttled"]), (100e9, 0))
        self.assertEqual(self.report("--history", "--from=-12h", "captures")["groups"], [])
        text = self.call([JETPROF, "report", "--by-tag=hot", "captures"]).stdout
        self.assertRegex(text, r"(?s)No hot.* cool\n.*hot=hot.* 30.0 s .* 11-14 22:14 +hot\n")
        said = self.call([JETPROF, "report", "--history", "--from=90s", "captures"], 2).stderr
        self.assertIn("such as -12h", said)
        said = self.call([JETPROF, "report", "--history", "--limit=p99=1us", "captures"], 2).stderr
        self.assertIn("not the history", said)

    def test_the_receiver_shows_the_same(self) -> None:
        self.receiver()
        path = f"history?tag=hot&from_ms={(START_S + 40) * 1000}"
        served = self.eventually(lambda: (got := self.api(path))["pending_runs"] == 0 and got)
        printed = self.report("--by-tag=hot", "--from=2023-11-14T22:14:05Z", "captures")
        self.assertEqual(
            served, json.loads(json.dumps(printed).replace("captures/hot/a.jprof", "hot/a"))
        )

        browser = self.browser()
        browser.open(self.url)
        browser.until_text("#history", "Choose a span")
        browser.click("#history button")
        browser.until_text("#history", "No device recorded")
        browser.get("""{const from = document.querySelector('#history input');
            from.value = '2023-11-01T00:00'; from.dispatchEvent(new Event('change'))}""")
        browser.until_text("#history", "Thermal throttling")
        rows = browser.rows("#history")
        self.assertEqual({name: row["Throttled"] for name, row in rows.items()},
                         {"All 2": "30.0 s", "hot": "30.0 s", "cool": "0"})  # fmt: skip

    def test_metrics_have_the_tags_and_the_power_mode(self) -> None:
        self.receiver()
        Device(self, "my-robot", "a", self.address).play(1).say("mode 15W").play(1).say(
            "mode 7W"
        ).play(2)
        for line in [
            b'jetprof_power_mode{device="my-robot",mode="7W"} 1\n',
            b'jetprof_run_info{device="my-robot",run="a",tag_my_robot="my-robot"} 1\n',
        ]:
            self.eventually(lambda line=line: line in self.get("/metrics")[1])  # type: ignore[misc]
