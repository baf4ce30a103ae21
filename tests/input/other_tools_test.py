"""The files of trtexec, nsys, nvprof, jtop, tegrastats and PyTorch, as people save them."""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from web_case import JETPROF, WebCase

from support import DATA

NVPROF = """==41== Profiling application: ./app
{warning}==41== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:  100.00%  {calls}.00ms  {calls}  1.0000ms  900.00us  1.1000ms  blur(float*, int)
      API calls:  100.00%  10.000ms      1000  10.000us  8.0000us  90.000us  cudaLaunchKernel
"""
DROPPED = "==41== Warning: 900 records have invalid timestamps due to insufficient buffer space.\n"
NSYS_CSV = """Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),Name
75.0,3000000,3,1000000.0,900000.0,800000,1300000,"blur(float *, int)"
25.0,1000000,2,500000.0,500000.0,500000,500000,scale(float *)
"""
JTOP = """time,CPU1,CPU2,RAM,GPU,VIC,Temp cv0,Temp gpu,Power VDD_SOC,Power TOT,nvp model
2026-01-02 10:00:00.250000,30,OFF,0.4,60.5,OFF,-256,51.0,1900,7000,15W
2026-01-02 10:00:01.250000,30,OFF,0.4,70.0,115200,-256,52.0,1900,8000,15W
2026-01-02 10:00:02.250000,30,OFF,0.4,79.5,OFF,-256,53.0,1900,9000,15W
"""
LAYERS = r"""[
  { "count" : 100 }
, { "name" : "conv "1" + a\b", "timeMs" : 30, "averageMs" : 0.3, "medianMs" : 0.25 }
, { "name" : "pool1", "timeMs" : 10, "averageMs" : 0.1, "medianMs" : 0.1 }
]
"""
NSYS_TABLES = """
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT);
CREATE TABLE DIAGNOSTIC_EVENT (severity INTEGER, text TEXT, globalPid INTEGER);
CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, text TEXT, globalTid);
"""
NSYS_FAILURE = "INSERT INTO DIAGNOSTIC_EVENT VALUES (3, 'Flush: CUPTI_ERROR_UNKNOWN', 1 << 24);"
NSYS_RANGE = "INSERT INTO NVTX_EVENTS VALUES ({0} + 5, {0} + 1000000000, 59, 'infer', 1 << 24);"


def totals(rows: list[Any]) -> dict[str, tuple[int, int]]:
    return {row["name"]: (row["calls"], row["total_ns"]) for row in rows}


def kernel_sums(report: Any) -> tuple[int, int, int]:
    rows = [row for row in report["gpu"] if row["kind"] == "kernel"]
    return len(rows), sum(row["calls"] for row in rows), sum(row["total_ns"] for row in rows)


class OtherTools(WebCase):
    def file(self, content: str | bytes, name: str = "input") -> Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def real(self, name: str) -> Path:
        path = DATA / "others" / name
        self.require(path.exists(), str(path))
        return path

    def text(self, *arguments: str | Path) -> str:
        return " ".join(self.call([JETPROF, *arguments]).stdout.split())

    def refusal(self, path: Path) -> str:
        return self.call([JETPROF, "report", path], 2).stderr

    def database(self, script: str) -> Path:
        path = self.folder / "nsys.sqlite"
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(NSYS_TABLES + script)
        return path

    def test_real_files_give_their_tools_figures(self) -> None:
        engine = self.report(self.real("trtexec_resnet18.log"))
        self.assertAlmostEqual(engine["frame"]["rate_hz"], 1134.83, delta=0.005)
        self.assertAlmostEqual(engine["frame"]["gpu_ns"], 878_035, delta=1)
        self.assertEqual((engine["gpu"][0]["p50_ns"], engine["gpu"][0]["p99_ns"]), (877930, 882324))

        stats = self.report(self.real("nsys_stats.txt"))
        self.assertEqual(kernel_sums(stats), (25, 2709, 98_079_904))
        self.assertEqual(totals(stats["api"])["cudaLaunchKernel"], (2412, 127_639_840))
        self.assertNotIn("poll", totals(stats["api"]))
        self.assertEqual(["gpu_ns" in row for row in stats["ranges"]], [False, False])
        self.assertIn(
            "vectorized_elementwise", self.text("report", "--top=3", self.real("nsys_stats.txt"))
        )

        sensors = self.report(self.real("jtop_no_time.csv"))["sensors"]
        self.assertEqual(sensors["power.total"]["samples"], 10)
        self.assertAlmostEqual(sensors["power.total"]["mean"], 7679.7)
        self.assertAlmostEqual(sensors["gpu.load"]["mean"], 62.0, delta=0.05)
        self.assertFalse([name for name in sensors if name.startswith("temp.cv")])

        torch = self.report(self.real("torch_alexnet.json.gz"))
        self.assertEqual(kernel_sums(torch)[1:], (79, 10_692_000))

    def test_tables_are_read_however_they_were_saved(self) -> None:
        european = NSYS_CSV.replace(",", ";").replace(".", ",").replace("*; int", "*, int")
        prefixed = "".join(
            f"[app-{i * 7}] {line}\n" for i, line in enumerate(NSYS_CSV.splitlines())
        )
        for saved in [NSYS_CSV, european, prefixed, "My run\n\n" + NSYS_CSV.replace("\n", "\r\n")]:
            for content in [saved.encode(), gzip.compress(saved.encode("utf-16"))]:
                rows = self.report(self.file(content))["gpu"]
                wanted = {"blur(float *, int)": (3, 3_000_000), "scale(float *)": (2, 1_000_000)}
                self.assertEqual(totals(rows), wanted, saved)
                self.assertEqual((rows[0]["p50_ns"], rows[0].get("p99_ns")), (900_000, None))
        lines = NVPROF.format(warning="", calls=100).splitlines()
        report = self.report(self.file("".join(f"[detector-1] {line}\n" for line in lines)))
        self.assertEqual(totals(report["gpu"]), {"blur(float*, int)": (100, 10**8)})

    def test_what_nvprof_lost_is_carried_over(self) -> None:
        lossy = self.file(NVPROF.format(warning=DROPPED, calls=100), "lossy")
        self.assertEqual(self.report(lossy)["loss"]["dropped"], 900)
        whole = self.file(NVPROF.format(warning="", calls=1000))
        said = self.text("diff", "--iterations=1000,1000", whole, lossy)
        self.assertIn("GPU time is not compared", said)
        empty = self.file(DROPPED + "==41== Profiling result:\nNo kernels were profiled.\n")
        self.assertIn("nvprof dropped 900 records", self.text("report", empty))

        cut = NVPROF.format(warning="", calls=100) + (
            "==41== NVTX result:\nRange: 100.00% 5.0ms 1 5.0ms 5.0ms 5.0ms step\n"
            "GPU activities: 100.00% 1.0ms 1 1.0ms 1.0ms 1.0ms blur(float*, i"
        )
        self.assertEqual(list(totals(self.report(self.file(cut))["gpu"])), ["blur(float*, int)"])

    def test_a_message_says_only_what_the_file_shows(self) -> None:
        cause = "CUPTI failed. nsys said: Flush: CUPTI_ERROR_UNKNOWN"
        self.assertIn(cause, self.refusal(self.database(NSYS_FAILURE)))
        self.assertIn(
            cause, self.text("report", self.database(NSYS_FAILURE + NSYS_RANGE.format(0)))
        )
        self.assertIn(
            "file has no CUDA data", self.text("report", self.database(NSYS_RANGE.format(0)))
        )
        calls = NSYS_CSV.replace("Instances", "Num Calls").replace(
            "scale(float *)", "cuLaunchKernel"
        )
        said = self.text("report", self.file(calls))
        self.assertIn("no table of GPU work", said)
        self.assertNotIn("launches failed", said)
        self.assertIn("Visual Profiler", self.refusal(self.file('<?xml?>\n<session version="2">')))

    def test_unix_times_in_a_database_are_no_long_run(self) -> None:
        start_ns = 1_760_000_000 * 10**9
        session = f"CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {start_ns} AS utcEpochNs;"
        for more in [session, ""]:
            path = self.database(NSYS_RANGE.format(start_ns) + more)
            self.assertAlmostEqual(self.report(path)["duration_ns"], 10**9, delta=5)
            self.assertIn("2025-10-09 08:53:20 UTC", self.text("report", path))

    def test_copies_of_pipes_have_no_name_that_a_kill_would_leave(self) -> None:
        database = self.database(NSYS_RANGE.format(0))
        pipe, scratch = self.folder / "pipe", self.folder / "scratch"
        os.mkfifo(pipe)
        scratch.mkdir()
        piped = ["env", f"TMPDIR={scratch}", "bash", "-c", 'exec "$0" report <(cat "$1") "${@:2}"']
        self.start([*piped, JETPROF, database, pipe])
        with pipe.open("wb") as second:
            # More than a pipe holds, so it is being copied.
            second.write(b"SQLite format 3\0" + b"x" * (1 << 20))
            self.assertEqual(list(scratch.iterdir()), [])
        twice = self.call([*piped, JETPROF, database, "--format=json", "--to=5s"]).stdout
        self.assertEqual(totals(json.loads(twice)["ranges"]), {"infer": (1, 10**9 - 5)})

    def test_any_usual_prefix_times_a_tegrastats_log(self) -> None:
        line = " RAM 1/4MB GR3D_FREQ 80%@921 POM_5V_IN 5000/5000 POM_5V_GPU 2/2 POM_5V_CPU 1/1\n"
        for prefix, has_date in [
            ("176000000{0}.{1}00000000", True),
            ("176000000{0}{1}00", True),
            ("[176000000{0}.{1}]", True),
            ("2025-10-09T10:53:2{0},{1}+02:00 robot sh[7]:", True),
            ("Oct 09 08:53:2{0}.{1}00 robot:", False),
            ("[  1{0}.{1}00000]", False),
        ]:
            log = self.file("".join(prefix.format(i // 10, i % 10) + line for i in range(31)))
            said = self.text("report", log)
            self.assertIn("used 15.0 J in 3.00 s", said, prefix)
            self.assertEqual("2025-10-09 08:53:20 UTC" in said, has_date, prefix)

    def test_jtops_log(self) -> None:
        european = JTOP.replace(",", ";").replace(".", ",")
        cut, sums = "2026-01-02 10:00:03.250000,30,OFF,0.4,7", "Total,90,,1.2,210,,,,,24000,\n"
        for saved in [JTOP, european, JTOP + cut, JTOP + sums]:
            report = self.report(self.file(saved))
            self.assertAlmostEqual(report["energy_mj"], 16_000)
            sensors = report["sensors"]
            self.assertEqual(
                (sensors["gpu.load"]["mean"], sensors["vic.clock"]["max"]), (70, 115.2)
            )
            self.assertEqual({"cpu0.load", "cpu1.load", "temp.cv0"} & set(sensors), {"cpu0.load"})
        rows = enumerate(line.split(",", 1)[1] for line in JTOP.splitlines())
        prefixed = "".join(f"[{1_760_000_000 + 2 * i}.0] {row}\n" for i, row in rows)
        self.assertAlmostEqual(self.report(self.file(prefixed))["energy_mj"], 32_000)
        said = self.refusal(self.file(JTOP.replace("70.0", "7o.0")))
        self.assertIn("line 3: '7o.0' is not a number", said)

    def test_trtexecs_layers_and_times(self) -> None:
        table = """[I] === Profile (100 iterations ) ===
[I]    Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer
[I]       30.00       0.3000       0.2500      75.0   conv "1" + a\\b
[I]       10.00       0.1000       0.1000      25.0   pool1
[I]       40.00       0.4000       0.3500     100.0   Total
"""
        self.call([JETPROF, "import", self.file(LAYERS, "layers.json"), "-o", "layers.jprof"])
        for path in [self.folder / "layers.json", self.folder / "layers.jprof", self.file(table)]:
            rows = self.report(path)["ranges"]
            self.assertEqual(totals(rows), {'conv "1" + a\\b': (100, 3e7), "pool1": (100, 1e7)})
            self.assertEqual((rows[0]["domain"], rows[0]["p50_ns"]), ("TensorRT", 250_000))
            self.assertNotIn("max_ns", rows[0])

        times = [
            {
                "startH2dMs": 10 * i,
                "startComputeMs": 10 * i + 1,
                "h2dMs": 1,
                "computeMs": 4,
                "d2hMs": 0.5,
            }
            for i in range(500)
        ]
        frame = self.report(self.file(json.dumps(times)))["frame"]
        self.assertEqual((frame["count"], frame["gpu_ns"]), (500, 4e6))
        self.assertAlmostEqual(frame["rate_hz"], 100)

    def test_an_engines_layers_pair_with_an_applications_ranges(self) -> None:
        application = self.database("""
            ALTER TABLE NVTX_EVENTS ADD domainId;
            INSERT INTO NVTX_EVENTS VALUES
                (1, NULL, 75, 'TensorRT', 0, 1), (1, 9, 59, 'pool1', 0, 1);
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 2 start, 3 end, 1 correlationId;
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 10 start, 200010 end, 1 correlationId;
        """)
        said = self.text("diff", "--iterations=100,1", self.file(LAYERS), application)
        self.assertRegex(said, r"by range .*? 100 us 200 us \+100.0% [^:]*TensorRT:pool1")
        self.assertNotIn("NVTX ranges", said)

    def test_pytorchs_kernels_belong_to_the_operator_that_launched_them(self) -> None:
        def event(category: str, name: str, ts: float, dur: float, **args: int) -> Any:
            return {
                "ph": "X",
                "cat": category,
                "name": name,
                "tid": 1,
                "ts": ts,
                "dur": dur,
                "args": args,
            }

        events = []
        for step in range(2):
            at = 1000 * (step + 1)
            events += [
                event("user_annotation", f"ProfilerStep#{step}", at, 100),
                event("cpu_op", "aten::mm", at + 1, 20),
                event("cuda_runtime", "cudaLaunchKernel", at + 2, 5, correlation=step + 1),
                event("kernel", "gemm", at + 500, 7.25, correlation=step + 1),
            ]
        text = json.dumps({"traceEvents": events})
        ranges = self.report(self.file(text))["ranges"]
        self.assertEqual(
            {row["name"]: (row["calls"], row["gpu_ns"]) for row in ranges},
            {"ProfilerStep": (2, 14500), "aten::mm": (2, 14500)},
        )
        self.assertIn("cut off", self.refusal(self.file(text[:-20])))
        self.assertIn("cut off", self.refusal(self.file(gzip.compress(text.encode())[:-20])))
        os.truncate(self.file(text), 5 << 30)
        self.assertIn("over 4096 MiB", self.refusal(self.folder / "input"))

    def test_nvprofs_and_tegrastats_command_lines(self) -> None:
        for flags in ["-fo out", "-f --output-profile out --devices 0 --trace gpu"]:
            self.file("old", "out")
            self.call([JETPROF, *flags.split(), "true"])
            self.assertTrue(self.report("out")["complete"])
        said = self.call([JETPROF, "-t", "1", "--print-summary-per-gpu", "sleep", "600"]).stderr
        self.assertRegex(said, r"(?s)Profiling result.*time is up")
        for line, advice in [("--analysis-metrics true", "ncu|nvprof"), ("stats --stop", "daemon")]:
            self.assertRegex(self.call([JETPROF, *line.split()], 2).stderr, advice)
