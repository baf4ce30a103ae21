"""The receiver's HTTP side: its API, who may read it, and /metrics in a real Prometheus."""

import base64
import json
import re
import socket
import subprocess
import sys
import time
from typing import Any
from urllib.parse import quote, urlsplit

from web_case import HOSTILE, HOSTILE_DEVICE, HOSTILE_DEVICE_SHOWN, JETPROF, VLM, Device, WebCase

from support import BUILD, DEPS, ROOT, Command


class Server(WebCase):
    def test_a_read_only_secret_that_is_given_is_needed_on_loopback_too(self) -> None:
        (self.folder / "reader").write_text("secret")
        self.receiver("--http=127.0.0.1:0", "--read-token-file=reader")
        self.assertEqual(self.get("/metrics")[0], 401)
        self.assertEqual(self.get("/metrics", {"Authorization": "Bearer secret"})[0], 200)

    def test_the_api_answers_as_the_commands_do(self) -> None:
        self.receiver("--http=127.0.0.1:0", "--rotate-size=2kB")
        robot = Device(self, "robot", "a", self.address)
        for seconds in range(5, 45, 5):  # Followed as it grows, from one file to the next.
            robot.play(5, detect_us=200 * seconds)
            self.eventually(lambda: self.api("runs")["runs"])
            self.eventually(
                lambda ns=seconds * 10**9: self.api("view?run=robot/a")["to_ns"] == ns  # type: ignore[misc]
            )
        robot.end()
        Device(self, "robot", "b", self.address).play(20).end()
        self.eventually(lambda: not any(run["online"] for run in self.api("runs")["runs"]))
        self.assertEqual([run["run"] for run in self.api("runs")["runs"]], ["robot/b", "robot/a"])
        self.assertEqual(self.api("runs?offset=1&limit=1")["runs"][0]["run"], "robot/a")
        self.assertEqual(self.api("runs?device=other")["total"], 0)

        parts = sorted(self.folder.glob("captures/robot/a*.jprof"))
        self.assertGreater(len(parts), 1)
        self.assertEqual(self.api("report?run=robot/a"), self.report(*parts))
        span = self.api("report?run=robot%2Fa&from_ns=5000000000&to_ns=9000000000&frame=resize")
        self.assertEqual(span, self.report(*parts, "--from=5s", "--to=9s", "--frame=resize"))
        self.assertEqual(span["frame"]["count"], 40)
        self.assertEqual(self.api("diff?a=robot/a&b=robot/b")["basis"], "frame")

        (self.folder / "captures/robot/junk.jprof").write_text("not a capture")
        for path, status in [
            ("/api/v1/view", 400),
            ("/api/v1/view?run=robot/a&from_ns=soon", 400),
            ("/api/v1/view?run=robot/a&from_ns=9&to_ns=3", 400),
            ("/api/v1/view?run=robot/junk", 404),
            ("/api/v1/view?run=../captures/robot/a", 404),
            ("/api/v1/view?run=%ff%zz%", 404),
            ("/api/v1/snapshot?run=robot/a&snapshot=1", 404),
            ("/captures/robot/a.jprof", 404),
        ]:
            got, body = self.get(path)
            self.assertEqual((got, list(json.loads(body))), (status, ["error"]), path)
        self.assertEqual(self.api("view?run=robot/a&from_ns=99000000000")["gpu"], [])
        self.assertEqual(self.get("/", method="POST")[0], 405)
        self.assertEqual(self.get("/", method="HEAD"), (200, b""))

    def test_a_capture_that_is_copied_over_another_replaces_it(self) -> None:
        self.receiver()
        for run, seconds in [("a", 10), ("b", 30), ("c", 5)]:
            capture = self.folder / f"{run}.jprof"
            Device(self, "robot", run, capture).play(seconds).end()
            (self.folder / "captures/latest.jprof").write_bytes(capture.read_bytes())
            frames = f'jetprof_frames_total{{device="robot",run="{run}"}} {10 * seconds}\n'
            self.eventually(lambda line=frames: line.encode() in self.get("/metrics")[1])  # type: ignore[misc]
            self.assertEqual(self.api("report?run=latest"), self.report(capture))

    def test_on_loopback_it_checks_the_host(self) -> None:
        self.receiver()
        for host in ["localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:7471"]:
            self.assertEqual(self.get("/metrics", {"Host": host})[0], 200, host)
        for host in ["rebound.test", "localhost.rebound.test:7471", "127.0.0.1.test", "", "["]:
            for path in ["/", "/metrics", "/api/v1/runs"]:
                self.assertEqual(self.get(path, {"Host": host})[0], 403, host)

    def test_off_loopback_it_needs_the_secret(self) -> None:
        # In a network namespace of its own, so that 0.0.0.0 reaches nobody.
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            self.require_programs("unshare", "ip")
            self.require(self.call(["unshare", "-rn", "true"], None).returncode == 0, "unshare -rn")
            script = 'ip link set lo up && cd "$0" && exec "$1" -B -m unittest "$2"'
            here = ROOT / "tests/web"
            self.call(["unshare", "-rn", "sh", "-c", script, here, sys.executable, self.id()])
            return
        self.receiver("--http=0.0.0.0:0")
        self.url = self.url.replace("0.0.0.0", "127.0.0.1")
        secret = (self.folder / "captures/.token").read_text().strip()
        read_only = (self.folder / "captures/.read-token").read_text().strip()

        def basic(text: str) -> str:
            return "Basic " + base64.b64encode(text.encode()).decode()

        for path in ["/", "/metrics", "/api/v1/devices"]:
            self.assertEqual(self.get(path)[0], 401)
            for right in [f"Bearer {secret}", basic(f"anyone:{read_only}"), basic(f":{secret}")]:
                headers = {"Authorization": right, "Host": "fleet.test"}
                self.assertEqual(self.get(path, headers)[0], 200)

        start = time.monotonic()
        for wrong in ["Bearer ", f"Bearer {secret[:-1]}", f"Bearer {secret}0", basic("a:")] * 3:
            self.assertEqual(self.get("/metrics", {"Authorization": wrong})[0], 401, wrong)
        self.assertEqual(self.get("/metrics", {"Authorization": f"Bearer {read_only}"})[0], 200)
        self.assertGreater(time.monotonic() - start, 2)  # Eight are free, then two a second.

        self.receiver("--http=0.0.0.0:0", "--token-file=captures/.token")
        doctor: Command = [JETPROF, "doctor", "--send", self.address, "--encrypt", "--token-file"]
        for file, words in [(".token", "encrypted."), (".read-token", "handshake")]:
            self.assertIn(words, self.call([*doctor, f"captures/{file}"], None).stdout)

    def test_a_busy_port_stops_it_only_if_it_was_asked_for(self) -> None:
        urls = set()
        for _ in range(2):
            self.receiver("--retention=1d")
            self.assertEqual(self.get("/metrics")[0], 200)
            urls.add(self.url)
        self.assertEqual(len(urls), 2)
        taken = urlsplit(self.url).netloc
        command: Command = [BUILD / "bin/jetprof-recv", "--listen=127.0.0.1:0", f"--http={taken}"]
        self.assertRegex(
            self.call(command, 2).stderr, "^[^\n]*in use; give --http another[^\n]*\n$"
        )

    def test_with_loopback_down_it_stops_only_if_that_was_asked_for(self) -> None:
        self.require_programs("unshare", "ip")
        self.require(self.call(["unshare", "-rn", "true"], None).returncode == 0, "unshare -rn")
        # Linux refuses 127.0.0.1 only once the namespace has some other address.
        script = 'ip address add 10.7.0.1/32 dev lo && exec "$@"'
        command: Command = ["unshare", "-rn", "sh", "-c", script, "-", BUILD / "bin/jetprof-recv"]
        for flags in [[], ["--listen=0.0.0.0:0", "--http=7471"]]:
            self.assertRegex(
                self.call([*command, *flags], 2).stderr, "^[^\n]*`ip link set lo up`[^\n]*\n$"
            )
        log = self.start([*command, "--listen=0.0.0.0:0"])
        self.eventually(lambda: "Receiving goes on" in log.read_text())
        self.assertRegex(log.read_text(), "(?s)listening on 0.0.0.0:.*loopback interface is down")
        self.assertNotIn("dashboard is at", log.read_text())

    def test_stalled_readers_hold_up_nobody(self) -> None:
        self.receiver()
        for request in [b"GET / HT", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200] * 8:
            reader = socket.create_connection(("127.0.0.1", urlsplit(self.url).port or 80))
            self.addCleanup(reader.close)
            reader.sendall(request)
        Device(self, "robot", "a", self.address).play(5).end()
        self.assertEqual(self.api("report?run=robot/a")["frame"]["count"], 50)

    def test_silent_connections_keep_out_no_scrape(self) -> None:
        self.receiver()
        port = urlsplit(self.url).port or 80
        peers = []
        for request in [
            b"",
            b"GET / HT",
            b"HEAD /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n",
        ] * 200:
            peers.append(socket.create_connection(("127.0.0.1", port), timeout=20))
            self.addCleanup(peers[-1].close)
            peers[-1].sendall(request)
        self.assertEqual(self.get("/metrics")[0], 200)
        # The oldest made room, while the newest is still waited for.
        self.assertEqual(peers[0].recv(1), b"")
        peers[-2].sendall(b"TP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertEqual(peers[-2].recv(12), b"HTTP/1.1 200")

    def scrape(self) -> None:
        """Starts Prometheus on the receiver, and has promtool check what it serves."""
        self.require_programs(DEPS / "bin/prometheus", DEPS / "bin/promtool")
        target = {
            "job_name": "jetprof",
            "static_configs": [{"targets": [urlsplit(self.url).netloc]}],
        }
        # Prometheus scrapes no faster than a scrape may take.
        settings = {"global": {"scrape_interval": "2s"}, "scrape_configs": [target]}
        (self.folder / "prometheus.yml").write_text(json.dumps(settings))
        log = self.start([DEPS / "bin/prometheus", "--web.listen-address=127.0.0.1:0",
                          "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"])  # fmt: skip
        pattern = re.compile(r'"Listening on" address=(127.0.0.1:\d+)')
        self.prometheus = self.eventually(lambda: pattern.search(log.read_text()))[1]
        self.eventually(lambda: self.get(f"http://{self.prometheus}/-/ready")[0] == 200)
        checked = subprocess.run(
            [DEPS / "bin/promtool", "check", "metrics"],
            input=self.get("/metrics")[1],
            capture_output=True,
        )
        self.assertEqual((checked.returncode, checked.stdout + checked.stderr), (0, b""))

    def query(self, text: str, label: str = "device") -> dict[str, float]:
        status, body = self.get(f"http://{self.prometheus}/api/v1/query?query={quote(text)}")
        self.assertEqual(status, 200, body)
        found = json.loads(body)["data"]["result"]
        return {each["metric"].get(label, ""): float(each["value"][1]) for each in found}

    def test_prometheus_gets_the_reports_figures(self) -> None:
        self.require(VLM.exists(), str(VLM))
        self.receiver()
        rig = BUILD / "rig"
        self.call([rig / "rig-board", "make", "orin-nano-r36", "board"])
        self.call([JETPROF, "run", "--send", self.address, "--spool=spool", "--device=orin",
                   "--sysroot=board", "--cupti", rig / "libcupti.so",
                   "--", rig / "rig-player", VLM])  # fmt: skip
        Device(self, HOSTILE_DEVICE, "one", self.address).play(3).end()
        Device(self, "robot", "a", self.address).play(40).play(40, 20000, 5000, throttled=True)
        self.eventually(lambda: b'jetprof_frames_total{device="robot",run="a"} 800\n'
                        in self.get("/metrics")[1])  # fmt: skip
        self.scrape()
        online = {"orin": 0, HOSTILE_DEVICE_SHOWN: 0, "robot": 1}
        self.eventually(lambda: self.query("jetprof_device_online") == online)

        def value(metric: str, device: str = "robot") -> float:
            return self.query(f"jetprof_{metric}")[device]

        def check_rows(metric: str, label: str, rows: list[Any], key: str, unit: float) -> None:
            got = self.query(f'jetprof_{metric}{{device="orin"}}', label)
            short = {row["name"]: row[key] / unit for row in rows[:20] if len(row["name"]) <= 200}
            self.assertEqual(sorted(got.values()), sorted(row[key] / unit for row in rows[:20]))
            self.assertEqual({name: got[name] for name in short}, short)

        orin = self.report("captures/orin")
        recurring = [row for row in orin["ranges"] if row["calls"] > 1]
        self.assertGreater(min(len(orin["gpu"]), len(recurring)), 20)
        check_rows("kernel_seconds_total", "kernel", orin["gpu"], "total_ns", 1e9)
        check_rows("kernel_calls_total", "kernel", orin["gpu"], "calls", 1)
        check_rows("range_calls_total", "range", recurring, "calls", 1)
        check_rows("range_seconds_total", "range", recurring, "total_ns", 1e9)
        check_rows("range_gpu_seconds_total", "range", recurring, "gpu_ns", 1e9)
        gpu_ns = sum(row["total_ns"] for row in orin["gpu"])
        self.assertEqual(value("gpu_seconds_total", "orin"), gpu_ns / 1e9)
        self.assertEqual(value("gpu_busy_seconds_total", "orin"), orin["overlap"]["busy_ns"] / 1e9)
        self.assertEqual(value("run_seconds_total", "orin"), orin["duration_ns"] / 1e9)
        loss = self.query('jetprof_loss_events_total{device="orin"}', "reason")
        self.assertEqual(
            {**loss, "missing_windows": value("missing_windows", "orin")}, orin["loss"]
        )

        recent = self.report("captures/robot", "--from=-30s")
        self.assertEqual(value("module_power_watts"), recent["sensors"]["power.total"]["max"] / 1e3)
        self.assertEqual(value('temperature_celsius{zone="gpu"}'), 99.5)
        self.assertEqual(value('clock_hertz{unit="gpu"}'), 408e6)
        self.assertEqual(value('load_ratio{unit="gpu"}'), 0.21)
        p99_ns = recent["ranges"][0]["p99_ns"]
        self.assertEqual(value('frame_duration_seconds{quantile="0.99"}'), p99_ns / 1e9)
        self.assertEqual(value("frame_duration_seconds_sum"), (400 * 10 + 400 * 22) / 1e3)
        self.assertAlmostEqual(value("energy_joules_total"), 40 * 7 + 40 * 5, delta=1)
        self.assertEqual(value('finding_open{kind="thermal_throttle"}'), 1)
        self.assertLess(
            self.query("time() - jetprof_device_last_seen_timestamp_seconds")["orin"], 600
        )
        self.assertEqual(list(self.query("jetprof_module_power_watts")), ["robot"])

        ranges = self.query('jetprof_range_calls_total{run="one"}', "range")
        self.assertEqual(ranges, dict.fromkeys(["frame", *HOSTILE.values()], 30))

        # The manual and the Grafana dashboard speak of what is served, in queries that parse.
        served = set(re.findall(r"^jetprof_\w+", self.get("/metrics")[1].decode(), re.MULTILINE))
        manual = (ROOT / "docs/metrics.md").read_text()
        self.assertEqual([n for n in served if re.sub("_(sum|count)$", "", n) not in manual], [])
        board = json.loads((ROOT / "docs/grafana.json").read_text())
        for target in [target for panel in board["panels"] for target in panel["targets"]]:
            text = target["expr"].replace("$device", ".*").replace("$__rate_interval", "1m")
            self.assertLessEqual(set(re.findall(r"jetprof_\w+", text)), served)
            self.query(text)
