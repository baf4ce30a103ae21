#include <map>
#include <set>

#include "apps/commands/commands.h"
#include "apps/commands/history_report.h"
#include "apps/options/limit_flag.h"
#include "apps/options/reading_flags.h"
#include "apps/result_file.h"
#include "model/error.h"
#include "report/json/json_report.h"
#include "report/nvprof/nvprof_report.h"
#include "report/text/junit.h"
#include "text/text.h"
#include "web/page.h"

namespace jetprof {
namespace {

struct ReportRequest {
  std::string format = "text";
  std::set<std::string> by;
  Arguments files;
  ReadingFlags reading;
  std::vector<Limit> limits;
  HistoryFlags history;
  NvprofOptions nvprof;
  bool gpu_trace = false;
};

void add_grouping(std::string_view list, std::set<std::string>& by) {
  while (true) {
    const std::string word(list.substr(0, list.find(',')));
    if (word != "range" && word != "process" && word != "stream" && word != "device") {
      throw Error("--by cannot be '" + printable(word) +
                  "'; use range, process, stream or device.");
    }
    by.insert(word);
    if (word.size() == list.size()) return;
    list.remove_prefix(word.size() + 1);
  }
}

IdlePower parse_idle_power(const std::string& text) {
  if (const auto mw = parse_amount(text, "mW")) return {*mw};
  if (const auto watts = parse_amount(text, "W")) return {*watts * 1000};
  throw Error("--idle-power cannot be '" + printable(text) +
              "'; give a power such as 4.5W or 4500mW.");
}

bool parse(const Arguments& arguments, ReportRequest& request) {
  Flags flags("jetprof report", "Prints what a capture, or another tool's file, holds.");
  flags.operands("FILE...", request.files,
                 "Files, told by content, or folders of captures; - is standard input");
  flags.choice("--format", {"text", "nvprof", "csv", "json", "html", "markdown", "junit"},
               request.format, "The layout; csv is nvprof's");
  request.reading.add_to(flags);
  request.history.add_to(flags);
  ProfileOptions& profile = request.reading.profile;
  flags.each(
      "--by", "WHAT", [&](const std::string& list) { add_grouping(list, request.by); },
      "Break the work down by range, process, stream or device");
  flags.each(
      "--limit", "WHAT=VALUE",
      [&](const std::string& text) { request.limits.push_back(parse_limit(text, false)); },
      "Exit with 1 if p50, p99, rate, late, gpu, energy, range:NAME or memory is worse");
  flags.each(
      "--idle-power", "WATTS",
      [&](const std::string& text) { profile.idle = parse_idle_power(text); },
      "The module's idle power, such as 4.5W, if the run does not show it");
  flags.each(
      "-u,--units", "UNIT",
      [&](const std::string& text) { request.nvprof.units = parse_nvprof_units(text); },
      "For nvprof and csv: s, ms, us, ns, col or auto");
  flags.flag("--print-gpu-trace", request.gpu_trace, "List every GPU operation, as nvprof does");
  if (!flags.parse(arguments)) return false;

  if (request.files.empty())
    throw Error("Name a file or a folder, as in `jetprof report run.jprof`.");
  if (request.gpu_trace && request.format == "text") request.format = "nvprof";
  const bool as_nvprof = request.format == "nvprof" || request.format == "csv";
  if (as_nvprof && !request.by.empty())
    throw Error("nvprof's layout has no place for --by; use --format text or json.");
  if (!as_nvprof && (request.gpu_trace || request.nvprof.units != NvprofUnits::kAuto)) {
    throw Error(
        "--print-gpu-trace and --units belong to nvprof's layout; use --format nvprof or csv.");
  }
  if (request.format == "html" && !request.by.empty()) {
    throw Error("The HTML report has no place for --by; use --format text or json.");
  }
  if (as_nvprof && !request.limits.empty())
    throw Error("nvprof's layout has no place for --limit; use --format text, json or junit.");
  if (request.history.wanted() && !request.limits.empty())
    throw Error("--limit judges a report, not the history; leave one of the two out.");
  if (request.by.contains("device") && (!request.limits.empty() || request.format == "junit"))
    throw Error("--limit and JUnit judge one device; name its folder, without --by device.");
  request.nvprof.csv = request.format == "csv";
  profile.by_process = request.by.contains("process");
  request.reading.input.trace = request.gpu_trace;
  return true;
}

std::string render(const Report& report, const ReportRequest& request) {
  const std::set<std::string>& by = request.by;
  if (request.format == "json") {
    return json_report(report,
                       {by.contains("process"), by.contains("stream"), by.contains("range")});
  }
  if (request.format == "nvprof" || request.format == "csv")
    return nvprof_summary(report, request.nvprof);
  TextOptions options = request.reading.text_options(request.format);
  options.by_process = by.contains("process");
  options.by_stream = by.contains("stream");
  options.by_range = by.contains("range");
  options.by_device = by.contains("device");
  const std::string text = text_report(report, options);
  return request.format == "junit" ? junit_xml("jetprof.report", report.gate, text) : text;
}

View view_of(const std::vector<InputRun>& sources, const ReportRequest& request) {
  const ReadingFlags& reading = request.reading;
  Profile profile = reading.load(sources, reading.frames);
  if (request.format != "html") return {make_report(std::move(profile), request.limits)};
  InputOptions input = reading.input;
  input.frame = reading.frames.last;
  return saved_view(std::move(profile), sources, input, request.limits);
}

void print_gpu_trace(const std::vector<InputRun>& sources, const ReportRequest& request) {
  if (sources.size() != 1) throw Error("--print-gpu-trace lists one run; name only its files.");
  const Profile profile = request.reading.load(sources, request.reading.frames);
  NvprofTrace trace;
  read_source(sources[0], request.reading.input, trace);
  if (trace.size() == 0 && !profile.gpu.empty()) {
    throw Error(
        "The input has summaries but no single events; record them with `jetprof run --trace`.");
  }
  trace.print(request.nvprof, print_result,
              request.reading.selection.everything() ? TimeSpan{0, kForeverNs} : profile.span);
}

void print_devices(const std::vector<InputRun>& sources, ReportRequest& request) {
  std::map<std::string, std::vector<InputRun>> devices;
  for (const InputRun& source : sources) devices[source.device].push_back(source);
  request.reading.tolerate_no_frames = devices.size() > 1;
  std::vector<std::string> reports;
  for (const auto& [name, own] : devices) {
    reports.push_back(render(view_of(own, request).report, request));
    if (request.format != "json")
      print_result((reports.size() == 1 ? "" : "\n\n") + reports.back());
  }
  if (request.format == "json") print_result(json_devices(reports));
}

}  // namespace

int report_command(const Arguments& arguments) {
  ReportRequest request;
  if (!parse(arguments, request)) return 0;
  const std::vector<InputRun> sources = find_sources(request.files);
  View view;
  if (request.history.wanted()) {
    request.history.print(sources, request.reading, request.format);
  } else if (request.gpu_trace) {
    print_gpu_trace(sources, request);
  } else if (request.by.contains("device")) {
    print_devices(sources, request);
  } else {
    view = view_of(sources, request);
    print_result(request.format == "html" ? page_html(view_json(view))
                                          : render(view.report, request));
  }
  return view.report.gate ? status_of(*view.report.gate) : 0;
}

}  // namespace jetprof
