#include "report/text/text_report.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "report/text/report_sections.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

constexpr size_t kMaxMarks = 8;

std::string span_line(const Report& report) {
  if (!report.has_times() || report.runs.empty()) return {};
  const RunReport& first = report.runs.front();
  const RunReport& last = report.runs.back();
  std::string length = format_duration(report.span.duration_ns());
  if (report.span != TimeSpan{0, last.span.to_ns}) length += " (" + format_span(report.span) + ")";
  if (report.runs.size() > 1) length += fmt::format(" of {} runs, end to end", report.runs.size());
  std::vector<std::string> parts = {length};
  if (first.start_wall_ns) parts.push_back("started " + format_wall_time(*first.start_wall_ns));
  if (report.runs.size() == 1 && last.end && last.end->exit_status.value_or(0) != 0) {
    parts.push_back(fmt::format("exit status {}", *last.end->exit_status));
  }
  if (!report.complete) parts.emplace_back("incomplete");
  return joined(parts, " · ");
}

std::string snapshot_line(const std::vector<Snapshot>& snapshots) {
  std::vector<std::string> parts;
  if (snapshots.size() > kMaxMarks) parts.emplace_back("…");
  for (const Snapshot& each : std::span(snapshots).last(std::min(snapshots.size(), kMaxMarks))) {
    parts.push_back(
        fmt::format("{} at {}: {}", each.number, format_time(each.time_ns), each.trigger));
  }
  return joined(parts, " · ");
}

void add_header(Page& page, const Report& report) {
  const RunInfo& run = report.run;
  const bool imported = !run.source.empty() && !is_live(run);
  page.heading(
      "jetprof",
      joined({run.command.substr(0, 400), imported ? "imported from " + run.source : ""}, " · "));
  if (!report.answer.empty()) page.paragraph(joined(report.answer, " "));
  page.fact("Device", device_line(run.device));
  page.fact("GPU", report.gpu_names);
  page.fact("Time", span_line(report));
  if (!report.pauses_in_words.empty())
    page.fact("Recording",
              "off " + report.pauses_in_words + "; that time counts as neither busy nor idle");
  std::vector<std::string> tags;
  for (const auto& [key, value] : run.tags) tags.push_back(fmt::format("{}={}", key, value));
  page.fact("Tags", joined(tags));
  std::vector<std::string> marks;
  for (const Note& note : report.notes) {
    if (note.kind != NoteKind::kMark || marks.size() > kMaxMarks) continue;
    const bool from_nvtx = std::ranges::any_of(
        report.marks, [&](const ReportRow& mark) { return mark.title == note.text; });
    if (from_nvtx) continue;
    marks.push_back(marks.size() == kMaxMarks ? "…"
                                              : note.text + " at " + format_time(note.time_ns));
  }
  page.fact("Marks", joined(marks));
  page.fact("Snapshots", snapshot_line(report.snapshots));
  for (const Missing& missing : report.missing) page.warning(missing.description);
  for (const std::string& sentence : report.warnings) page.warning(sentence);
}

std::string added_memory(const Report& report) {
  uint64_t agent_bytes = 0;
  uint64_t cupti_bytes = 0;
  for (const ProcessReport& process : report.processes) {
    agent_bytes = std::max(agent_bytes, process.info.agent_bytes);
    cupti_bytes = std::max(cupti_bytes, process.info.cupti_bytes);
  }
  if (agent_bytes == 0) return {};
  const bool one = report.processes.size() == 1;
  std::string text =
      fmt::format("Its agent added {}{} to {} program", one ? "" : "up to ",
                  format_bytes(static_cast<double>(agent_bytes)), one ? "the" : "each");
  if (cupti_bytes != 0) {
    text += fmt::format(", and libcupti at least {} more; `jetprof doctor --gpu-test` measures all",
                        format_bytes(static_cast<double>(cupti_bytes)));
  } else if (report.cost.cupti_overhead.known()) {
    text += "; libcupti's own memory was not measured";
  }
  return text + ".";
}

std::string cost_line(const Report& report) {
  std::vector<std::string> parts;
  if (const std::optional<OwnCost>& own = report.cost.collector) {
    const Share& share = report.cost.core_share;
    parts.push_back(fmt::format(
        "jetprof used {} of CPU{} and {} of memory, and wrote {}.", format_duration(own->cpu_ns),
        share.known() ? fmt::format(" ({:.2f}% of a core)", 100 * share.value) : "",
        format_bytes(static_cast<double>(own->peak_rss_bytes)),
        format_bytes(static_cast<double>(own->output_bytes))));
  }
  if (const CostReport& cost = report.cost; cost.light_share.known()) {
    parts.push_back(
        fmt::format("The light level took {} inside the program, {:.2f}% of its time in frames, "
                    "launches and waits.",
                    plain(cost.light_time), 100 * cost.light_share.value));
  }
  parts.push_back(added_memory(report));
  if (report.cost.cupti_overhead.known()) {
    parts.push_back("CUPTI's overhead records come to " + plain(report.cost.cupti_overhead) + ".");
  }
  const std::string line = joined(parts, " ");
  return line.empty() ? "Not recorded by the source." : line;
}

std::string loss_line(const Report& report) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, std::string_view noun, std::string_view meaning) {
    if (count != 0) parts.push_back(fmt::format("{} {}.", plural(count, noun), meaning));
  };
  const Loss& loss = report.loss;
  add(loss.shed, "event",
      "shed, under load or with no collector: each row's calls, total, min and max are exact; "
      "figures marked ~ are partial; busy time and the GPU time of ranges, and of a frame that is "
      "one, are lower bounds");
  add(loss.dropped, "record", "dropped, and in no figure");
  add(loss.late, "GPU operation", "too late for the busy and overlap times");
  add(loss.unattributed, "GPU operation", "unattributed: the launch is unknown, so is the range");
  add(report.missing_windows, "window", "missing");
  if (parts.empty()) return report.complete ? "None." : "None, apart from what is named above.";
  return joined(parts, " ");
}

}  // namespace

std::string device_line(const DeviceInfo& device) {
  return joined({device.name, device.board, device.l4t.empty() ? "" : "L4T " + device.l4t,
                 device.power_mode.empty() ? "" : "power mode " + device.power_mode},
                " · ");
}

TextOptions text_options_for(int fd) {
  TextOptions options;
  if (isatty(fd) == 0) return options;
  const auto variable = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  };
  options.color = variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  if (winsize size{}; ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) {
    options.columns = std::clamp<size_t>(size.ws_col, 80, 160);
  }
  return options;
}

std::string text_report(const Report& report, const TextOptions& options) {
  Page page(options.columns, options.color, options.markdown);
  add_header(page, report);
  if (options.markdown) add_gate(page, report.gate);
  add_runs(page, report, options);
  add_findings(page, report.findings);
  add_frames(page, report);
  add_warm_up(page, report);
  add_gpu_table(page, report, options);
  add_gpu_use(page, report, options);
  add_graphs(page, report, options);
  add_counters(page, report, options);
  if (options.by_stream) add_stream_table(page, report);
  add_range_tree(page, report, options);
  add_gpu_memory(page, report, options);
  add_api_table(page, report, options);
  add_process_tables(page, report, options);
  add_sensors(page, report);
  page.heading("Limits of this profile");
  page.fact("Overhead", cost_line(report));
  page.fact("Loss", loss_line(report));
  if (report.timed_gpu_calls) {
    page.fact("Estimates", fmt::format("Counts are exact. GPU times come from {} of {}, and "
                                       "include the turns of other programs on the GPU.",
                                       format_count(*report.timed_gpu_calls),
                                       plural(report.gpu_calls, "GPU operation")));
  }
  add_not_checked(page, report.findings);
  if (!options.markdown) add_gate(page, report.gate);
  return page.take();
}

}  // namespace jetprof
