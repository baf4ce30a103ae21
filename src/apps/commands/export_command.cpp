#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "apps/commands/commands.h"
#include "apps/options/interval_flag.h"
#include "apps/options/reading_flags.h"
#include "apps/progress.h"
#include "apps/result_file.h"
#include "export/export.h"
#include "model/error.h"
#include "os/fd.h"
#include "os/file.h"
#include "text/quantities.h"
#include "text/text.h"

namespace jetprof {
namespace {

struct ExportRequest {
  std::string format, output_path;
  Arguments files;
  ReadingFlags reading;
  ExportOptions options;
};

bool parse_export(const Arguments& arguments, ExportRequest& request) {
  std::optional<int64_t> snapshot;
  std::string& format = request.format;
  ReadingFlags& reading = request.reading;
  Flags flags("jetprof export", "Writes runs for Perfetto, Foxglove, SQL or a spreadsheet.");
  flags.operands("FILE...", request.files, "Whatever `jetprof report` takes");
  flags.choice("--format", {"perfetto", "mcap", "sqlite", "csv"}, format,
               "perfetto is Trace Event JSON. The default follows OUT's ending");
  flags.text("-o,--output", "OUT", request.output_path, "The file to write");
  flags.integer("--snapshot", "N", 1, UINT32_MAX, snapshot,
                "Take the single events from this flight-recorder snapshot");
  flags.flag("--summaries", request.options.summaries,
             "Write only summaries, and no single events");
  flags.each(
      "--frame", "NAME", [&](const std::string& name) { reading.frames = {name}; },
      "The range, or kernel, that runs once per frame");
  flags.text("--from", "T", reading.selection.from, "Start at 90s, -10m, an ISO time or a mark");
  flags.text("--to", "T", reading.selection.to, "End there");
  add_interval_flag(flags, reading.input.interval_ns);
  if (!flags.parse(arguments)) return false;
  for (const auto& [ending, meant] : {std::pair(".json", "perfetto"),
                                      {".mcap", "mcap"},
                                      {".csv", "csv"},
                                      {".sqlite", "sqlite"},
                                      {".db", "sqlite"}}) {
    if (format.empty() && request.output_path.ends_with(ending)) format = meant;
  }
  if (request.files.empty() || request.output_path.empty() || format.empty()) {
    throw Error(
        "Give a format, a file and an output, as in `jetprof export --format perfetto run.jprof "
        "-o run.json`.");
  }
  if (snapshot && request.options.summaries)
    throw Error("Give --snapshot or --summaries, not both.");
  if (snapshot && !reading.selection.everything())
    throw Error("A snapshot has its own span; give --snapshot or --from and --to, not both.");
  if (snapshot && format == "mcap")
    throw Error("MCAP gets no single events; for a snapshot, use --format perfetto.");
  request.options.snapshot = static_cast<uint32_t>(snapshot.value_or(0));
  request.options.summaries |= format == "mcap";
  if (format == "perfetto") reading.profile.max_slots = kCounterPoints;
  return true;
}

// The report comes from the loader, as that of `jetprof report` does. The records are then read
// again, with nothing rolled up.
Exported write_export(const std::vector<InputRun>& sources, const ExportRequest& request,
                      const std::string& path) {
  ExportOptions options = request.options;
  InputOptions input = request.reading.input;
  input.frame = request.reading.frames.last;
  input.trace = !options.summaries;
  const bool is_perfetto = request.format == "perfetto";
  std::optional<Report> report;
  if (!is_perfetto || options.snapshot == 0)
    report = make_report(request.reading.load(sources, request.reading.frames));
  // Where the span is open, so is the export: the last window reaches past the end of the run.
  if (report && !request.reading.selection.from.empty())
    options.span.from_ns = report->span.from_ns;
  if (report && report->span.to_ns < report->runs.back().span.to_ns)
    options.span.to_ns = report->span.to_ns;

  Progress progress("Exporting");
  const double reading = is_perfetto ? 0.5 : 1;
  input.progress = [&](double done) { progress.show(reading * done); };
  options.progress = [&](double done) { progress.show(reading + (1 - reading) * done); };
  const ReadRun read = [&](RecordSink& sink, const ReadOptions& how) {
    for (const InputRun& source : sources) {
      if (how.coarse && source.is_capture) {
        read_capture_parts(source.paths, sink, how);
      } else {
        read_source(source, input, sink);
      }
    }
  };
  if (report && request.format == "sqlite") return export_sqlite(read, *report, options, path);
  if (report && request.format == "csv") return export_csv(read, *report, options, path);
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  const WriteText write = [&](std::string_view text) {
    if (!file || !write_all(file.get(), text))
      throw Error("Cannot write the export: " + errno_text() + ".");
  };
  if (!report) return export_snapshot(read, options, write);
  if (is_perfetto) return export_perfetto(read, *report, options, write);
  if (std::ranges::any_of(report->runs, [](const RunReport& run) { return !run.start_wall_ns; }))
    fmt::print(stderr, "jetprof: The input has no wall time, so its times count from 0.\n");
  return export_mcap(read, *report, options, write);
}

std::string describe(const Exported& result, const ExportOptions& options) {
  const std::string events = plural(result.events, "event");
  if (options.snapshot != 0) return fmt::format("the {} of snapshot {}", events, options.snapshot);
  if (result.events > 0) {
    if (result.events >= result.counted) return "all " + events;
    return fmt::format("{} of the run's {}; the rest were only counted, and are in the summaries",
                       events, format_count(result.counted));
  }
  if (options.summaries || result.counted == 0) return "summaries";
  if (result.snapshots.empty()) return "summaries only; `jetprof run --trace` keeps single events";
  return fmt::format("summaries only; the run has {}, as in --snapshot {}",
                     plural(result.snapshots.size(), "snapshot"), *result.snapshots.rbegin());
}

}  // namespace

int export_command(const Arguments& arguments) {
  ExportRequest request;
  if (!parse_export(arguments, request)) return 0;
  const std::vector<InputRun> sources = find_sources(request.files);
  if (request.options.snapshot != 0 && sources.size() > 1)
    throw Error("Each run numbers its own snapshots; name the files of one run.");
  for (const InputRun& source : sources) {
    for (const std::string& path : source.paths)
      ResultFile(request.output_path, path);  // It must be none of them.
  }
  ResultFile output(request.output_path, request.files[0]);
  const Exported result = write_export(sources, request, output.temporary_path());
  output.commit();
  fmt::print(stderr, "Wrote {}: {}.\n", printable(request.output_path),
             describe(result, request.options));
  return 0;
}

}  // namespace jetprof
