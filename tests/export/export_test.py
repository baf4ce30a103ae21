"""jetprof export, read back by sqlite3, Perfetto, and the readers of MCAP, JSON and CSV."""

import csv
import json
import os
import pty
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from web_case import HOSTILE, HOSTILE_DEVICE, JETPROF, VLM, Device, WebCase, blocks_of

from support import DATA, DEPS, ROOT, Command

START_NS = 17 * 10**17 + 5 * 10**9  # Of a made-up device whose clock is stepped by STEP.
STEP = f"step {17 * 10**17}"
Totals = dict[tuple[str, str], tuple[int, int]]  # Calls and nanoseconds, by kind and name.


def add_up(rows: Iterable[tuple[str, str, Any, Any]]) -> Totals:
    totals: Totals = {}
    for kind, name, calls, ns in rows:
        before = totals.get((kind, name), (0, 0))
        totals[kind, name] = (before[0] + int(calls), before[1] + int(ns))
    return {key: value for key, value in totals.items() if key[0] != "mark" and value[0] > 0}


class Export(WebCase):
    def export(self, source: Path, ending: str, *flags: str) -> Path:
        path = self.folder / f"out.{ending}"
        kind = "perfetto" if ending == "json" else ending
        self.said = self.call(
            [JETPROF, "export", "--format", kind, source, "-o", path, *flags]
        ).stderr
        return path

    def trace(self, source: Path, *flags: str) -> list[Any]:
        text = self.export(source, "json", *flags).read_text()
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f]")
        return json.loads(text, parse_float=Decimal)["traceEvents"]

    def table(self, source: Path, *flags: str) -> list[dict[str, str]]:
        with self.export(source, "csv", *flags).open(newline="") as file:
            rows = list(csv.DictReader(file, strict=True))
        self.assertFalse([row for row in rows if None in row or None in row.values()])
        return rows

    def sql(self, database: Path, query: str) -> list[Any]:
        self.require_programs("sqlite3")
        uri = f"file:{database}?immutable=1"
        text = self.call(["sqlite3", "-json", uri, query]).stdout or "[]"
        return json.loads(text, object_pairs_hook=lambda row: tuple(value for _, value in row))

    def topics(self, source: Path, *flags: str) -> dict[str, list[Any]]:
        """Read through the index by the format's own reader. Each message gets its `time`."""
        self.require((DEPS / "mcap").exists(), "The mcap package")
        sys.path.insert(0, str(DEPS / "mcap"))
        from mcap.reader import NonSeekingReader, SeekingReader

        topics = defaultdict(list)
        with self.export(source, "mcap", *flags).open("rb") as file:
            reader = SeekingReader(file, validate_crcs=True)
            for schema, channel, message in reader.iter_messages():
                fields = json.loads(message.data)
                self.assertLessEqual(set(fields), set(json.loads(schema.data)["properties"]))
                topics[channel.topic.split("/")[-1]].append({**fields, "time": message.log_time})
            summary = reader.get_summary()
            self.chunks = len(summary.chunk_indexes)
            file.seek(0)
            count = sum(1 for _ in NonSeekingReader(file).iter_messages())
        self.assertEqual(
            [summary.statistics.message_count, sum(map(len, topics.values()))], [count] * 2
        )
        return topics

    def reported(self, source: Path, *flags: str) -> Totals:
        report = self.report(source, *flags)
        return add_up(
            (row.get("kind", table.rstrip("s")), row["name"], row["calls"], row["total_ns"])
            for table in ["gpu", "api", "ranges"]
            for row in report[table]
        )

    def test_a_recordings_exports_hold_every_event(self) -> None:
        self.require(VLM.exists(), str(VLM))
        expected = self.reported(VLM)
        counts: Counter[str] = Counter()
        for (kind, _), (calls, _) in expected.items():
            counts[kind] += calls
        for kind, origin in {
            "kernel": "CUPTI_ACTIVITY_KIND_KERNEL",
            "memcpy": "CUPTI_ACTIVITY_KIND_MEMCPY",
            "memset": "CUPTI_ACTIVITY_KIND_MEMSET",
            "graph": "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
            "api": "CUPTI_ACTIVITY_KIND_RUNTIME",
            "range": "NVTX_EVENTS WHERE end IS NOT NULL",
        }.items():
            self.assertEqual(
                self.sql(VLM, f"SELECT count(*) FROM {origin}"), [(counts[kind],)], kind
            )
        self.call([JETPROF, "import", "--trace", VLM, "-o", "traced.jprof"])

        for source in [VLM, self.folder / "traced.jprof"]:
            events = self.trace(source)
            self.assertRegex(self.said, r"^Wrote .*: all [\d,]+ events.\n$")
            slices = [e for e in events if e["ph"] == "X"]
            self.assertEqual(
                add_up((e["cat"], e["name"], 1, e["dur"] * 1000) for e in slices), expected
            )
            rows = self.table(source)
            self.assertEqual(
                add_up((r["kind"], r["name"], 1, r["duration_ns"]) for r in rows), expected
            )
            database = self.export(source, "sqlite")
            for query in [
                "SELECT kind, name, calls, total_ns FROM totals",
                "SELECT kind, name, calls, total_ns FROM windows",
                """SELECT kind, name, count(*), sum(duration_ns) FROM gpu GROUP BY name_id
                UNION ALL SELECT 'api', name, count(*), sum(duration_ns) FROM api GROUP BY name_id
                UNION ALL SELECT kind, name, count(*), sum(duration_ns) FROM ranges
                GROUP BY name_id""",
            ]:
                self.assertEqual(add_up(self.sql(database, query)), expected)

        manual = (ROOT / "docs/exporting.md").read_text()
        examples = re.findall("```sql\n(.*?)```", manual, re.DOTALL)
        self.assertEqual([bool(self.sql(database, query)) for query in examples], [True] * 4)

        # Each flow leads from a call to the GPU work with the same correlation id.
        at = {(e["tid"], e["ts"]): e for e in slices}
        flows = defaultdict(list)
        for event in events:
            if event["ph"] in "sf":
                flows[event["id"]].append(at[event["tid"], event["ts"]])
        self.assertEqual(
            len(flows), sum(counts[k] for k in ["kernel", "memcpy", "memset", "graph"])
        )
        for call, work in flows.values():
            self.assertEqual(call["cat"], "api")
            self.assertEqual(call["args"]["correlation"], work["args"]["correlation"])

    def test_slices_that_overlap_get_tracks_of_their_own(self) -> None:
        self.require(VLM.exists(), str(VLM))
        crossed = self.folder / "crossed.sqlite"
        crossed.write_bytes(VLM.read_bytes())
        longer = "UPDATE {} SET end = end + 3000000 WHERE rowid % 7 = 0;"
        tables = ["CUPTI_ACTIVITY_KIND_KERNEL", "NVTX_EVENTS"]
        self.call(["sqlite3", crossed, "".join(longer.format(table) for table in tables)])
        events = self.trace(crossed)
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        for kind in ["GPU stream", "Thread"]:
            self.assertTrue([n for n in tracks.values() if re.match(rf"{kind} \d+ \(2\)", n)], kind)
        slices = [e for e in events if e["ph"] == "X"]
        self.assertEqual(len(slices), sum(calls for calls, _ in self.reported(crossed).values()))
        ends: dict[int, list[Decimal]] = defaultdict(list)
        for event in sorted(slices, key=lambda e: (e["ts"], -e["dur"])):
            start, end, tid = event["ts"], event["ts"] + event["dur"], event["tid"]
            ends[tid] = [each for each in ends[tid] if each > start]
            may_nest = tracks[tid].startswith("Thread")
            self.assertTrue(all(may_nest and end <= each for each in ends[tid]), event)
            ends[tid].append(end)

    def test_summaries_and_snapshots(self) -> None:
        capture = self.folder / "run.jprof"
        device = Device(self, "robot", "a", capture).play(100).say("snapshot")
        device.play(100, detect_us=20000, mw=5000).say("snapshot").end()
        expected = self.reported(capture)
        self.assertEqual(expected["kernel", "detect(float*)"], (2000, 28 * 10**9))

        def counter(events: list[Any], name: str) -> list[Any]:
            return [value for e in events if e["name"] == name for value in e["args"].values()]

        events = self.trace(capture)
        self.assertIn("summaries only; the run has 2 snapshots", self.said)
        self.assertEqual(counter(events, "power.total"), [7000] * 100 + [5000] * 100)
        self.assertEqual(counter(events, "GPU time 01: detect"), [8] * 100 + [20] * 100)
        rows = self.table(capture)
        timed = ((r["kind"], r["name"], r["calls"], r["total_ns"]) for r in rows if r["calls"])
        self.assertEqual(add_up(timed), expected)
        self.assertEqual({r["mean"] for r in rows if r["name"] == "power.total"}, {"7000", "5000"})

        for number, detect_us in [(1, 8000), (2, 20000)]:
            events = self.trace(capture, f"--snapshot={number}")
            kernels = [e["dur"] for e in events if e.get("cat") == "kernel"]
            self.assertEqual(kernels, [500, detect_us])
            self.assertIn(len(counter(events, "power.total")), range(5, 12))
            database = self.export(capture, "sqlite", f"--snapshot={number}")
            self.assertEqual(
                self.sql(database, "SELECT max(duration_ns) FROM gpu"), [(detect_us * 1000,)]
            )
            self.assertEqual(len(self.table(capture, f"--snapshot={number}")), 5)

        before = sorted(self.folder.iterdir()), capture.read_bytes(), database.read_bytes()
        for arguments, cause in [
            (["run.jprof", "--snapshot=3", "-o", "out.sqlite"], "no snapshot 3"),
            (["run.jprof", "--format=csv", "-o", "./run.jprof"], "is the input"),
            (["run.jprof", "-o", "out.txt"], "Give a format"),
            (["run.jprof", "-o", "nowhere/out.csv"], "Cannot write"),
            (["absent.jprof", "-o", "out.csv"], "absent.jprof"),
        ]:
            self.assertIn(cause, self.call([JETPROF, "export", *arguments], 2).stderr)
        after = sorted(self.folder.iterdir()), capture.read_bytes(), database.read_bytes()
        self.assertEqual(before, after)

    def test_figures_that_lack_shed_events_say_so(self) -> None:
        Device(self, "robot", "whole", self.folder / "whole.jprof").play(20).end()
        query = """SELECT name, gpu_ns, partial, gpu_partial FROM totals
            WHERE name IN ('frame', 'resize') ORDER BY name"""
        for capture, shed in [(self.folder / "whole.jprof", 0), (self.shed_capture(), 1)]:
            self.assertEqual(
                self.sql(self.export(capture, "sqlite"), query),
                [("frame", 200 * 8_500_000, 0, shed), ("resize", None, shed, None)],
            )
            trace = json.loads(self.export(capture, "json").read_text())
            self.assertEqual(trace["otherData"]["loss"], self.report(capture)["loss"])
            self.assertEqual(sum("lower bounds" in e["name"] for e in trace["traceEvents"]), shed)

    def test_a_large_captures_figures_are_the_reports(self) -> None:
        capture = self.folder / "large.jprof"
        device = Device(self, "robot", "a", capture).play(1850, detect_us=0, mw=4000)
        device.play(130).play(25, detect_us=0, mw=4000).play(130).end()
        # Past 20 MB, minutes are read as roll-ups, in which the short stop cannot be told.
        blocks = blocks_of(capture)
        blocks[100] *= 20_000_000 // len(blocks[100])
        capture.write_bytes(b"".join(blocks))
        frame = self.report(capture)["frame"]
        database = self.export(capture, "sqlite")
        figures = dict(self.sql(database, "SELECT key, value FROM figures"))
        for key in ["rate_hz", "gpu_busy_share", "energy_mj"]:
            self.assertAlmostEqual(figures[f"frame.{key}"], frame.get(key), msg=key)
        self.assertEqual(self.sql(database, "SELECT max(window_ns) FROM windows"), [(10**9,)])

    def test_mcap_has_the_reports_totals_on_the_wall_clock(self) -> None:
        capture = self.folder / "run.jprof"
        device = Device(self, "robot", "a", capture).say(STEP).play(2000).say("mark hot")
        device.play(60, 20000, 5000, throttled=True).say("shed").play(1).end()
        report, topics = self.report(capture), self.topics(capture)
        self.assertGreater(self.chunks, 1)
        frames, gpu, sensors = topics["frames"], topics["gpu"], topics["sensors"]
        for messages in [frames, gpu, sensors]:
            self.assertEqual(
                [m["time"] for m in messages], [START_NS + s * 10**9 for s in range(2061)]
            )
        self.assertEqual(sum(m["count"] for m in frames), report["frame"]["count"])
        self.assertEqual(sum(m["total_ns"] for m in gpu), report["gpu_ns"])
        self.assertEqual(sum(m["busy_ns"] for m in gpu), report["overlap"]["busy_ns"])
        self.assertAlmostEqual(sum(m["energy_mj"] for m in sensors), report["energy_mj"], places=3)
        self.assertEqual((frames[2010]["p99_ns"], frames[2010]["gpu_ns"]), (22e6, 205e6))
        self.assertEqual((sensors[2010]["power_total"], sensors[2010]["temp_gpu"]), (5000, 99.5))
        self.assertEqual([i for i, m in enumerate(gpu) if m["partial"]], [2060])
        self.assertEqual(
            [(m["name"], m["time"] - START_NS) for m in topics["findings"]],
            [(finding["kind"], finding["from_ns"]) for finding in report["findings"]],
        )
        self.assertIn("thermal_throttle", [m["name"] for m in topics["findings"]])
        self.assertIn(
            ("hot", START_NS + 2000 * 10**9), [(m["message"], m["time"]) for m in topics["notes"]]
        )

    def test_perfettos_trace_processor_finds_the_reports_totals(self) -> None:
        self.require(VLM.exists(), str(VLM))
        self.require((DEPS / "perfetto").exists(), "Perfetto's trace processor")
        self.require_programs("node")
        query = """SELECT json_object(
            'errors', (SELECT sum(value) FROM stats WHERE severity IN ('error', 'data_loss')),
            'rows', (SELECT json_group_array(json_array(category, name, calls, ns)) FROM (
                SELECT category, name, count(*) AS calls, sum(dur) AS ns FROM slice
                WHERE category != 'note' GROUP BY category, name)))"""
        script = Path(__file__).with_name("trace_processor.js")
        found = json.loads(
            self.call(["node", script, DEPS / "perfetto", self.export(VLM, "json"), query]).stdout
        )
        self.assertEqual(found["errors"], 0)
        self.assertEqual(add_up(found["rows"]), self.reported(VLM))

    def test_a_span_of_a_folder_is_that_of_the_report(self) -> None:
        folder = self.folder / "captures"
        folder.mkdir()
        Device(self, "robot", "a", folder / "a.jprof").say(STEP).play(20).end()
        later = f"step {17 * 10**17 + 100 * 10**9}"
        Device(self, "robot", "b", folder / "b.jprof").say(later).play(20, detect_us=20000).end()
        span = ["--from=15s", "--to=-10s"]
        expected = self.reported(folder, *span)
        self.assertEqual(expected["kernel", "detect(float*)"], (150, 24 * 10**8))
        walls = [START_NS + s * 10**9 for s in [*range(15, 20), *range(100, 110)]]
        p99s = [8 * 10**6] * 5 + [20 * 10**6] * 10

        rows = [r for r in self.table(folder, *span) if r["calls"]]
        self.assertEqual(
            add_up((r["kind"], r["name"], r["calls"], r["total_ns"]) for r in rows), expected
        )
        detect = [(int(r["wall_ns"]), int(r["p99_ns"])) for r in rows if r["name"][:3] == "det"]
        self.assertEqual(detect, list(zip(walls, p99s, strict=True)))
        database = self.export(folder, "sqlite", *span)
        for table in ["totals", "windows"]:
            self.assertEqual(
                add_up(self.sql(database, f"SELECT kind, name, calls, total_ns FROM {table}")),
                expected,
            )
        self.assertEqual(
            self.sql(database, "SELECT wall_ns, p99_ns FROM windows WHERE name LIKE 'det%'"), detect
        )
        self.assertEqual(self.sql(database, "SELECT count(DISTINCT process) FROM windows"), [(2,)])
        self.assertEqual([m["time"] for m in self.topics(folder, *span)["frames"]], walls)
        counters = [e["args"]["ms"] for e in self.trace(folder, *span) if e["name"] == "Frame p99"]
        self.assertEqual(counters, [10] * 5 + [22] * 10)

        self.require(VLM.exists(), str(VLM))
        events = self.table(VLM, "--from=1s", "--to=-1s")
        self.assertEqual(
            add_up((r["kind"], r["name"], 1, r["duration_ns"]) for r in events),
            self.reported(VLM, "--from=1s", "--to=-1s"),
        )

    def test_every_mark_and_the_true_start_are_exported(self) -> None:
        capture = self.folder / "run.jprof"
        device = Device(self, "robot", "a", capture).say(f"step {17 * 10**17}")
        marks = [f"lap{second}" for second in range(300)]  # A profile keeps 256.
        for mark in marks:
            device.say(f"mark {mark}").play(1)
            if mark == "lap80":
                device.say("snapshot")
        device.end()

        def traced(*flags: str) -> list[str]:
            return [e["name"] for e in self.trace(capture, *flags) if e["name"].startswith("lap")]

        self.assertEqual(traced(), marks)
        self.assertIn("lap80", traced("--snapshot=1"))
        database = self.export(capture, "sqlite")
        stored = self.sql(database, "SELECT text FROM notes WHERE kind = 'mark' ORDER BY time_ns")
        self.assertEqual([text for (text,) in stored], marks)
        start = self.sql(database, "SELECT value FROM run WHERE key = 'start_wall_ns'")
        self.assertEqual(start, [(17 * 10**17 + 5 * 10**9,)])

    def test_a_terminal_sees_progress(self) -> None:
        log = DATA / "tegrastats/orin-nano-30min.log"
        self.require(log.exists(), str(log))
        for source in [log, VLM, self.hostile_capture()]:
            ours, theirs = pty.openpty()
            command: Command = [JETPROF, "export", source, "-o", self.folder / "out.csv"]
            subprocess.run(command, stderr=theirs, check=True)
            self.assertRegex(os.read(ours, 65536), rb"Exporting\D+\d+%")
            os.close(ours)
            os.close(theirs)

    def test_names_stay_text(self) -> None:
        capture = self.hostile_capture()
        names = {"frame", *(name.decode(errors="replace") for name in HOSTILE)}
        device = HOSTILE_DEVICE.decode(errors="replace")
        events = self.trace(capture, "--snapshot=1")
        self.assertEqual({e["name"] for e in events if e.get("cat") == "range"}, names)
        self.assertEqual(
            {e["args"]["name"] for e in events if e["name"] == "process_name"}, {device}
        )
        database = self.export(capture, "sqlite", "--snapshot=1")
        self.assertEqual({name for (name,) in self.sql(database, "SELECT name FROM ranges")}, names)
        self.assertEqual(
            self.sql(database, "SELECT value FROM run WHERE key = 'device'"), [(device,)]
        )
        cells = {"frame", *(re.sub("^=", "'=", shown) for shown in HOSTILE.values())}
        for flags in [[], ["--snapshot=1"]]:
            self.assertEqual(
                {r["name"] for r in self.table(capture, *flags) if r["kind"] == "range"}, cells
            )
