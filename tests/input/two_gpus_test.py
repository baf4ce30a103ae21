"""A real nsys database, with a copy of its work moved to a second GPU, against plain SQL."""

import shutil
import sqlite3
from contextlib import closing

from web_case import JETPROF, WebCase

from support import DATA

# Each edge of an operation, with how many kernels and copies run from there to the next edge.
OVERLAP = """
WITH work AS (SELECT start, end, 1 AS kernel, 0 AS copy
    FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE deviceId = :gpu
    UNION ALL SELECT start, end, 1, 0 FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE WHERE deviceId = :gpu
    UNION ALL SELECT start, end, 0, 1 FROM CUPTI_ACTIVITY_KIND_MEMCPY WHERE deviceId = :gpu
    UNION ALL SELECT start, end, 0, 0 FROM CUPTI_ACTIVITY_KIND_MEMSET WHERE deviceId = :gpu),
  edges AS (SELECT start AS at, kernel, copy, 1 AS one FROM work
    UNION ALL SELECT end, -kernel, -copy, -1 FROM work),
  steps AS (SELECT lead(at) OVER since - at AS ns, sum(kernel) OVER since AS kernels,
    sum(copy) OVER since AS copies, sum(one) OVER since AS running
    FROM edges WINDOW since AS (ORDER BY at ROWS UNBOUNDED PRECEDING))
SELECT sum(ns * (kernels > 0)) AS kernel_ns, sum(ns * (copies > 0)) AS copy_ns,
  sum(ns * (kernels > 0 AND copies > 0)) AS copy_and_kernel_ns,
  sum(ns * (kernels > 1)) AS concurrent_kernel_ns, sum(ns * (running > 0)) AS busy_ns FROM steps
"""

SECOND_GPU = """
CREATE TEMP TABLE more AS SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL;
UPDATE more SET deviceId = 1, start = start + 1000, end = end + 90000;
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT * FROM more;
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT * FROM more;
CREATE TEMP TABLE gpu AS SELECT * FROM TARGET_INFO_GPU;
UPDATE gpu SET id = 1, name = 'Second', maxBlocksPerSm = 1;
INSERT INTO TARGET_INFO_GPU SELECT * FROM gpu;
"""


class TwoGpus(WebCase):
    def test_each_has_its_own_overlap_streams_and_occupancy(self) -> None:
        source = DATA / "nsys/orin_tensorrt_vlm.sqlite"
        self.require(source.exists(), str(source))
        path = shutil.copyfile(source, self.folder / "two.sqlite")
        with closing(sqlite3.connect(path)) as database:
            database.executescript(SECOND_GPU)
            database.row_factory = sqlite3.Row
            wanted = [dict(database.execute(OVERLAP, {"gpu": gpu}).fetchone()) for gpu in (0, 1)]
        self.call([JETPROF, "import", path, "-o", "two.jprof"])
        for report in self.report(path, "--by=stream"), self.report("two.jprof", "--by=stream"):
            self.assertEqual(
                [(g["index"], g["name"]) for g in report["gpus"]], [(0, "Orin"), (1, "Second")]
            )
            self.assertEqual([gpu["overlap"] for gpu in report["gpus"]], wanted)
            self.assertEqual(wanted[0], self.report(source)["overlap"])
            concurrent_ns = sum(gpu["concurrent_kernel_ns"] for gpu in wanted)
            self.assertLessEqual(report["overlap"]["concurrent_kernel_ns"], concurrent_ns)
            self.assertEqual(
                sum(row["calls"] for row in report["streams"] if row["gpu"] == 1), 2 * 1786
            )
            # Most launches of each kernel are now the second GPU's.
            blocks = {
                row["occupancy"]["blocks_per_sm"] for row in report["gpu"] if "occupancy" in row
            }
            self.assertIn(1, blocks)
