// The sections of the text report that answer a question.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "report/text/report_sections.h"
#include "text/names.h"
#include "text/quantities.h"
#include "text/short_names.h"

namespace jetprof {
namespace {

constexpr size_t kOccupancyRows = 5;
constexpr size_t kWorstFramesShown = 3;

std::string spread_in_words(const Spread& spread) {
  const auto part = [](const std::string& label, const Duration& figure) {
    return figure.known() ? label + in_words(figure) : "";
  };
  return joined({part("p50 ", spread.p50), part("p99 ", spread.p99), part("max ", spread.max)});
}

// As it must be typed to a shell.
std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == ':' || c == '.' || c == '/';
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

void add_energy(Page& page, const FrameEnergy& energy) {
  page.fact("Energy",
            fmt::format("{} ± {} per frame, at {} over {} ({}, not calibrated)",
                        format_energy(energy.mj_per_frame), format_energy(energy.scatter_mj),
                        format_reading(energy.mean_mw, "mW"), format_duration(energy.measured_ns),
                        energy.source == Sensor::kCardPower ? "the graphics card alone"
                                                            : sensor_name(energy.source)));
  for (const EnergyPart& part : energy.parts) {
    page.fact("", fmt::format("{} over {}: {}", format_energy(part.mj_per_frame),
                              format_duration(part.measured_ns), part.condition));
  }
  if (!energy.idle) {
    return page.fact("Above idle", "unknown: the board was never idle (give --idle-power)");
  }
  const IdlePower& idle = *energy.idle;
  page.fact("Above idle",
            fmt::format("{}; idle is {}{}{}",
                        energy.above_idle_mj ? format_energy(*energy.above_idle_mj) + " per frame"
                                             : "less than the sensor can tell",
                        format_reading(idle.mw, "mW"),
                        idle.span ? " from " + format_span(*idle.span) : ", as given",
                        idle.gpu_mhz ? ", GPU at " + format_reading(*idle.gpu_mhz, "MHz") : ""));
}

void add_one_frame(Page& page, const FrameReport& frame) {
  page.heading("Frames",
               fmt::format("{} of {} {}{}", format_count(frame.count), to_string(frame.name.kind),
                           frame.typed.ends_with('*') ? frame.typed : short_name(frame.name, 48),
                           frame.rate.known() ? ", " + in_words(frame.rate) + " per second" : ""));
  page.fact("Process", frame.process);
  page.fact(frame.is_range ? "Duration" : "That kernel", spread_in_words(frame.duration));
  if (const Spread& latency = frame.latency; latency.calls != 0) {
    page.fact(
        "Latency",
        spread_in_words(latency) + ", to the end of the GPU work" +
            (latency.calls < frame.count ? "; known for " + plural(latency.calls, "frame") : ""));
  }
  page.fact("Period", spread_in_words(frame.period));
  if (frame.deadline_ns && frame.deadline_misses.known()) {
    page.fact("Deadline",
              fmt::format("{}{} over {} ({})", words_of(frame.deadline_misses),
                          plural(frame.deadline_misses.value, "frame"),
                          format_duration(*frame.deadline_ns), plain(frame.missed_share)));
  } else if (frame.deadline_ns) {
    page.fact("Deadline",
              "not checked: a kernel's periods are kept only if --frame is given when collecting");
  }
  if (frame.late_frames.value > frame.deadline_misses.value) {
    page.fact("", fmt::format("{}{} with the GPU work", words_of(frame.late_frames),
                              plural(frame.late_frames.value, "frame")));
  }
  for (size_t i = 0;
       i < std::min(frame.worst.size(), kWorstFramesShown) && frame.worst[i].stands_out; ++i) {
    page.fact(i == 0 ? "Worst" : "", frame.worst[i].sentence);
  }
  if (frame.gpu.known()) page.fact("GPU time", with_error(frame.gpu) + " per frame");
  if (frame.energy) add_energy(page, *frame.energy);
  page.fact("Shared", frame.energy_sharing);
  page.fact("No energy", frame.energy_refusal);
}

// "HtoD" for "[CUDA memcpy HtoD]". A name with no direction stays whole.
std::string_view direction_of(std::string_view title) {
  constexpr std::string_view kPrefix = "[CUDA memcpy ";
  if (!title.starts_with(kPrefix) || !title.ends_with(']')) return title;
  return title.substr(kPrefix.size(), title.size() - kPrefix.size() - 1);
}

void add_copies(Page& page, const Report& report) {
  std::string_view label = "Copies";
  for (const ReportRow& row : report.gpu) {
    if (!row.pageable_calls.known()) continue;
    std::string text = fmt::format("{} {}", direction_of(row.title), in_words(row.bytes));
    if (row.throughput.known()) text += " at " + in_words(row.throughput);
    if (row.pageable_calls.value != 0) {
      text += fmt::format("; {} of {} use pageable memory ({})", in_words(row.pageable_calls),
                          format_count(row.calls), plain(row.pageable_bytes));
    }
    page.fact(std::exchange(label, {}), text);
  }
}

void add_occupancy(Page& page, const Report& report, const TextOptions& options) {
  const size_t most = options.rows == TextOptions().rows ? kOccupancyRows : options.rows;
  Table table({"Occupancy", "Limited by", "Threads", "Regs", "Shared", "Kernel"});
  size_t shown = 0;
  for (const ReportRow& row : report.gpu) {
    const std::optional<Occupancy>& found = row.occupancy;
    if (!found || shown++ >= most) continue;
    std::string limit(found->limits.front());
    limit = limit == "warps" || limit == "blocks" ? "block size"
            : limit == "shared_memory"            ? "shared memory"
                                                  : limit;
    table.row({fmt::format("{:.0f}%", 100 * found->share), found->share == 1 ? "" : limit,
               std::to_string(found->shape.threads_per_block),
               std::to_string(found->shape.registers_per_thread),
               format_bytes(found->shape.shared_bytes)},
              row.name);
  }
  page.table(table);
}

std::string busy_in_words(const Report& report) {
  using Basis = BusyDuringFrames::Basis;
  const GpuUse& use = report.use;
  const std::string busy = use.busy.known()
                               ? "busy for " + in_words(use.busy)
                               : "busy time and overlap are unknown at --collect light";
  if (report.frame && report.frame->busy_share.known()) {
    const Basis basis = report.frame->busy_basis;
    return fmt::format(
        "{}{} {} of {}", busy, basis == Basis::kAllWork ? "," : "; the frames' work takes",
        in_words(report.frame->busy_share),
        basis == Basis::kOverDurations ? "their duration" : "the time while frames ran");
  }
  if (!use.busy_share.known()) return busy;
  return fmt::format(
      "{}, {} of the time{}", busy, in_words(use.busy_share),
      use.observed_ns < report.span.duration_ns() ? " for which GPU data is complete" : "");
}

void add_gpus(Page& page, const GpuUse& use) {
  if (use.gpus.size() < 2) return;
  Table table({"Busy", "Kernels", "Two at once", "Copying", "Beside a kernel", "GPU"});
  const auto cell = [&](int64_t ns) { return in_cell(Duration(ns, use.busy)); };
  for (const auto& [index, name, overlap] : use.gpus) {
    table.row({cell(overlap.busy_ns), cell(overlap.kernel_ns), cell(overlap.concurrent_kernel_ns),
               cell(overlap.copy_ns), cell(overlap.copy_and_kernel_ns)},
              joined({std::to_string(index), name}, " "));
  }
  page.table(table);
}

}  // namespace

void add_findings(Page& page, const Findings& findings) {
  const size_t checked = kFindingKinds - findings.not_checked.size();
  if (checked == 0) return;
  page.heading("Findings",
               findings.found.empty()
                   ? fmt::format("none; {} of {} causes could be checked", checked, kFindingKinds)
                   : "");
  for (size_t i = 0; i < findings.found.size(); ++i) {
    const Finding& finding = findings.found[i];
    page.warning(fmt::format("{}, {} ({})", finding.title, format_span(finding.span),
                             to_string(finding.kind)));
    page.paragraph(finding.evidence, "  ");
    const auto first = std::ranges::find(findings.found, finding.advice, &Finding::advice);
    if (&*first == &finding) page.paragraph(finding.advice, "  Try: ");
  }
}

void add_not_checked(Page& page, const Findings& findings) {
  std::vector<std::string> skipped;
  for (const NotChecked& each : findings.not_checked) {
    skipped.push_back(fmt::format("{} ({})", to_string(each.kind), each.reason));
  }
  page.fact("Not checked", joined(skipped));
}

void add_gate(Page& page, const std::optional<Gate>& gate) {
  if (!gate) return;
  const bool only_fail_over = gate->limit_percent && gate->checks.size() == 1;
  page.heading(fmt::format("Gate {}", to_string(gate->result)),
               only_fail_over ? gate->explanation : "");
  if (only_fail_over) return;
  for (const Gate::Check& check : gate->checks)
    page.fact(to_string(check.result), check.explanation);
}

void add_frames(Page& page, const Report& report) {
  if (report.suggested_frame && report.has_times() && report.frames().empty()) {
    page.heading("Frames", "For rate, latency and energy per frame, add --frame " +
                               shell_word(*report.suggested_frame));
  }
  for (const FrameReport* frame : report.frames()) add_one_frame(page, *frame);
}

void add_warm_up(Page& page, const Report& report) {
  const std::optional<WarmUp>& warm_up = report.warm_up;
  if (!warm_up) return;
  page.heading("Warm-up",
               format_span(warm_up->span) + "; the tables include it, and --steady leaves it out");
  if (report.gpu_calls != 0) {
    page.fact("GPU time",
              fmt::format("{}{} in warm-up, {} after it", report.timed_gpu_calls ? "about " : "",
                          format_duration(warm_up->gpu.total_ns),
                          format_duration(report.gpu_total.value - warm_up->gpu.total_ns)));
  }
  if (warm_up->setup_ns != 0)
    page.fact("Set-up", format_duration(warm_up->setup_ns) +
                            " creating contexts, loading code and allocating");
  if (warm_up->passing_kernels != 0) {
    page.fact("Kernels", fmt::format("{} ran only during warm-up, {} in all",
                                     plural(warm_up->passing_kernels, "kernel"),
                                     format_duration(warm_up->passing.total_ns)));
  }
  if (warm_up->frames != 0) page.fact("Frames", format_count(warm_up->frames));
}

void add_gpu_use(Page& page, const Report& report, const TextOptions& options) {
  const Overlap& overlap = report.use.overlap;
  if (report.gpu.empty() || !report.has_times()) return;
  page.heading("GPU use", busy_in_words(report));
  if (overlap.kernel_ns != 0) {
    page.fact(
        "Kernels",
        fmt::format("{}, of which {} with two or more at once", format_duration(overlap.kernel_ns),
                    format_percent(ratio(overlap.concurrent_kernel_ns, overlap.kernel_ns))));
  }
  if (overlap.copy_ns != 0) {
    page.fact("Copying",
              fmt::format("{}, of which {} beside a kernel", format_duration(overlap.copy_ns),
                          format_percent(ratio(overlap.copy_and_kernel_ns, overlap.copy_ns))));
  }
  add_copies(page, report);
  add_gpus(page, report.use);
  add_occupancy(page, report, options);
}

}  // namespace jetprof
