#include "e2e/recordings.h"

#include <cxxabi.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <sstream>

#include "model/error.h"
#include "support/child.h"

namespace jetprof::test {
namespace {

// Both tools' tables, as gpu(kind, name, start, end, launch), calls(start, end, thread, launch) and
// ranges(name, start, end, thread). Each recording has one process.
constexpr const char* kCopyName =
    "'[CUDA memcpy ' || CASE copyKind WHEN 1 THEN 'HtoD' WHEN 2 THEN 'DtoH' WHEN 8 THEN 'DtoD' END "
    "|| ']'";

constexpr const char* kNvprofViews = R"(
  INSERT INTO gpu SELECT 'kernel', value, start, end, correlationId
    FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL k JOIN StringTable s ON s._id_ = k.name;
  INSERT INTO calls SELECT '', start, end, threadId & 0xffffffff, correlationId FROM (
    SELECT * FROM CUPTI_ACTIVITY_KIND_RUNTIME UNION ALL SELECT * FROM CUPTI_ACTIVITY_KIND_DRIVER);
  INSERT INTO ranges SELECT d.value || ':' || n.value, a.timestamp, b.timestamp,
      (SELECT DISTINCT thread FROM calls)
    FROM CUPTI_ACTIVITY_KIND_MARKER a JOIN CUPTI_ACTIVITY_KIND_MARKER b USING (id)
    JOIN StringTable n ON n._id_ = a.name JOIN StringTable d ON d._id_ = a.domain
    WHERE a.flags = 2 AND b.flags = 4;
)";

constexpr const char* kNsysCalls = R"(
  INSERT INTO calls SELECT value, start, end, globalTid, correlationId
    FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId;
)";
constexpr const char* kNsysKernels = R"(
  INSERT INTO gpu SELECT 'kernel', value, start, end, correlationId
    FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = mangledName;
)";
constexpr const char* kNsysRanges = R"(
  WITH domains AS MATERIALIZED (
    SELECT DISTINCT domainId, text || ':' AS prefix FROM NVTX_EVENTS WHERE eventType = 75)
  INSERT INTO ranges SELECT coalesce(prefix, '') || coalesce(text, value), start, end, globalTid
    FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId LEFT JOIN domains USING (domainId)
    WHERE eventType IN (59, 60);
)";
constexpr const char* kGraphs = R"(
  INSERT INTO gpu SELECT 'graph', '[CUDA graph]', start, end, correlationId
    FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
)";
constexpr const char* kGraphNodes = R"(
  WITH g AS (SELECT *, (end - start) / 4 AS q FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
  INSERT INTO gpu SELECT 'kernel', 'made_up_graph_node_a', start, start + q, correlationId FROM g
    UNION ALL SELECT 'kernel', 'made_up_graph_node_b', start + q, end - q, correlationId FROM g
    UNION ALL SELECT 'kernel', 'made_up_graph_node_c', end - q, end, correlationId FROM g;
)";

constexpr const char* kOverlap = R"(
  WITH work AS (SELECT start, end, kind IN ('kernel', 'graph') AS k, kind = 'memcpy' AS c FROM gpu),
  edges AS (SELECT t, sum(k) AS k, sum(c) AS c FROM (
    SELECT start AS t, k, c FROM work UNION ALL SELECT end, -k, -c FROM work) GROUP BY t),
  levels AS (SELECT lead(t) OVER w - t AS ns, sum(k) OVER w AS k, sum(c) OVER w AS c
    FROM edges WINDOW w AS (ORDER BY t))
  SELECT sum(ns * (k > 0)), sum(ns * (c > 0)), sum(ns * (k > 0 AND c > 0)), sum(ns * (k > 1))
    FROM levels;
)";

constexpr const char* kGpuTimeInRanges = R"(
  CREATE TEMP TABLE launches AS SELECT gpu.rowid AS work, gpu.end - gpu.start AS ns, calls.start,
    calls.end, thread FROM gpu JOIN calls USING (launch);
  CREATE INDEX temp.by_start ON launches (start);
  SELECT name, sum(ns) FROM (SELECT DISTINCT name, work, ns FROM ranges r
    CROSS JOIN launches l INDEXED BY by_start
    WHERE l.start BETWEEN r.start AND r.end AND l.end <= r.end AND l.thread = r.thread)
    GROUP BY name;
)";

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return name.starts_with("_Z") && text ? text.get() : name;
}

// The rows of one type in the first table of nvprof's CSV, whose unit here is the millisecond.
std::vector<std::pair<std::string, Figures>> nvprof_rows(const std::string& csv,
                                                         const std::string& type) {
  const auto ns = [](const std::string& ms) { return std::llround(std::stod(ms) * 1e6); };
  std::vector<std::pair<std::string, Figures>> rows;
  for (const std::string& line : split(csv.substr(0, csv.find("NVTX result")), '\n')) {
    if (!line.starts_with('"' + type)) continue;
    const std::vector<std::string> cells = split(line, ',');
    rows.emplace_back(split(line, '"').at(3),
                      Figures{std::stoll(cells[3]), ns(cells[2]), ns(cells[5]), ns(cells[6])});
  }
  return rows;
}

// The lines of the first GPU section, up to the Name column.
std::vector<std::string> gpu_lines(const std::string& table) {
  constexpr size_t kNameColumn = 77;
  const size_t from = table.find(" GPU activities:");
  std::vector<std::string> lines;
  if (from == std::string::npos) return lines;
  for (const std::string& line : split(table.substr(from), '\n')) {
    if (line.size() < kNameColumn || line.find("API calls:") != std::string::npos) break;
    lines.push_back(line.substr(0, kNameColumn));
  }
  return lines;
}

std::map<std::string, Figures> by_name(const std::vector<std::vector<std::string>>& table) {
  std::map<std::string, Figures> rows;
  for (const auto& row : table) {
    rows[row[0]] = {std::stoll(row[1]), std::stoll(row[2]), std::stoll(row[3]), std::stoll(row[4])};
  }
  return rows;
}

constexpr const char* kFigures = "count(*), sum(end - start), min(end - start), max(end - start)";

}  // namespace

std::string stem_of(const std::string& path) { return std::filesystem::path(path).stem(); }

Answers::Answers(std::string database, bool graph_nodes) : database_(std::move(database)) {
  const Table tables = query("SELECT name FROM sqlite_master;");
  views_ =
      "CREATE TEMP TABLE gpu (kind, name, start INT, end INT, launch INT);"
      "CREATE TEMP TABLE calls (name, start INT, end INT, thread INT, launch INT);"
      "CREATE TEMP TABLE ranges (name, start INT, end INT, thread INT);";
  const auto with = [&](const std::string& table, const std::string& sql) {
    if (std::count(tables.begin(), tables.end(), std::vector{table}) > 0) views_ += sql;
  };
  views_ += from_nvprof() ? kNvprofViews : kNsysCalls;
  if (!from_nvprof()) with("CUPTI_ACTIVITY_KIND_KERNEL", kNsysKernels);
  with("NVTX_EVENTS", kNsysRanges);
  with("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", graph_nodes ? kGraphNodes : kGraphs);
  with("CUPTI_ACTIVITY_KIND_MEMCPY",
       std::string("INSERT INTO gpu SELECT 'memcpy', ") + kCopyName +
           ", start, end, correlationId FROM CUPTI_ACTIVITY_KIND_MEMCPY;");
  with("CUPTI_ACTIVITY_KIND_MEMSET",
       "INSERT INTO gpu SELECT 'memset', '[CUDA memset]', start, end, correlationId "
       "FROM CUPTI_ACTIVITY_KIND_MEMSET;");
}

std::string Answers::beside(const std::string& ending) const {
  return contents(std::filesystem::path(database_).replace_extension(ending));
}

Answers::Table Answers::query(const std::string& sql) const {
  const Outcome outcome = run(
      {"sqlite3", "-init", "/dev/null", "-bail", "-readonly", "-ascii", database_, views_ + sql});
  if (outcome.status != 0) throw Error("sqlite3 failed: " + outcome.err);
  Table table;
  for (const std::string& row : split(outcome.out, '\x1e')) table.push_back(split(row, '\x1f'));
  return table;
}

void Answers::expect_gpu_rows_in(const Report& report) const {
  std::map<std::string, std::vector<int64_t>> durations;
  std::map<std::string, std::string> kinds;
  for (const auto& row : query("SELECT name, kind, end - start FROM gpu ORDER BY 3;")) {
    const std::string name = demangled(row[0]);
    kinds[name] = row[1];
    durations[name].push_back(std::stoll(row[2]));
  }
  std::map<std::string, Figures> expected;
  for (const auto& [name, figures] :
       by_name(query(std::string("SELECT name, ") + kFigures + " FROM gpu GROUP BY name;"))) {
    expected[demangled(name)] = figures;
  }
  ASSERT_THAT(figures_of(report.gpu), testing::ContainerEq(expected));

  for (const auto& [name, row] : report.gpu) {
    const std::vector<int64_t>& sorted = durations[name];
    const auto exact = [&](size_t percent) {  // By nearest rank.
      return static_cast<double>(sorted[(sorted.size() * percent + 99) / 100 - 1]);
    };
    EXPECT_EQ(row.kind, kinds[name]);
    EXPECT_NEAR(static_cast<double>(row.p50_ns.value_or(0)), exact(50), 0.02 * exact(50)) << name;
    EXPECT_NEAR(static_cast<double>(row.p99_ns.value_or(0)), exact(99), 0.02 * exact(99)) << name;
  }
}

void Answers::expect_overlap_in(const Report& report) const {
  if (report.gpu.empty()) return;
  const std::vector<std::string> expected = query(kOverlap).at(0);
  std::vector<std::string> reported;
  for (const char* key : {"kernel_ns", "copy_ns", "copy_and_kernel_ns", "concurrent_kernel_ns"}) {
    reported.push_back(report.text(std::string("/overlap/") + key));
  }
  EXPECT_EQ(reported, expected);
}

void Answers::expect_ranges_in(const Report& report) const {
  std::map<std::string, std::pair<int64_t, int64_t>> expected;  // Calls, and GPU time.
  for (const auto& [name, figures] : ranges()) expected[name].first = figures.calls;
  for (const auto& row : query(kGpuTimeInRanges)) expected[row[0]].second = std::stoll(row[1]);
  std::map<std::string, std::pair<int64_t, int64_t>> reported;
  for (const auto& [name, row] : report.ranges) {
    reported[name] = {row.figures.calls, row.gpu_ns.value_or(-1)};
  }
  EXPECT_THAT(reported, testing::ContainerEq(expected));
}

void Answers::expect_gpu_work_in(const Report& report) const {
  expect_gpu_rows_in(report);
  expect_overlap_in(report);
  expect_ranges_in(report);
  EXPECT_EQ(report.text("/complete"), "true");
  for (const char* key : {"shed", "dropped", "late", "unattributed", "missing_windows"}) {
    EXPECT_EQ(report.integer(std::string("/loss/") + key), 0) << key;
  }
}

// The tools' demanglers differ from ours, so their rows are found by their figures.
void Answers::expect_nvidias_rows_in(const Report& report) const {
  std::vector<Figures> expected;
  if (from_nvprof()) {
    for (const auto& row : nvprof_rows(beside(".summary.csv"), "GPU"))
      expected.push_back(row.second);
  } else {
    for (const std::string& line : split(beside(".kern_sum.csv"), '\n')) {
      const std::vector<std::string> cells = split(line, ',');
      if (line.starts_with("Time")) continue;
      expected.push_back(
          {std::stoll(cells[2]), std::stoll(cells[1]), std::stoll(cells[5]), std::stoll(cells[6])});
    }
  }
  std::vector<Figures> reported;
  for (const auto& [name, row] : report.gpu) {
    const bool in_kernel_summary = row.kind == "kernel" && !name.starts_with("made_up_graph_node");
    if (from_nvprof() || in_kernel_summary) reported.push_back(row.figures);
  }
  EXPECT_THAT(reported, testing::UnorderedElementsAreArray(expected));
}

void Answers::expect_nvprofs_text_from(const std::string& file) const {
  if (!from_nvprof()) return;
  const std::vector<std::string> expected = gpu_lines(beside(".summary.txt"));
  ASSERT_FALSE(expected.empty());
  EXPECT_EQ(gpu_lines(jetprof({"report", "--format", "nvprof", file}).out), expected);
}

std::map<std::string, Figures> Answers::api() const {
  if (from_nvprof()) {
    const auto rows = nvprof_rows(beside(".summary.csv"), "API");
    return {rows.begin(), rows.end()};
  }
  return by_name(query(
      std::string("SELECT iif(instr(name, '_v'), substr(name, 1, instr(name, '_v') - 1), name), ") +
      kFigures + " FROM calls GROUP BY 1;"));
}

std::map<std::string, Figures> Answers::ranges() const {
  return by_name(query(std::string("SELECT name, ") + kFigures + " FROM ranges GROUP BY name;"));
}

}  // namespace jetprof::test
