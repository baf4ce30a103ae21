#include "report/worst_frames.h"

#include <fmt/format.h>

#include <ctime>

#include "analysis/statistics.h"
#include "text/names.h"
#include "text/quantities.h"
#include "text/short_names.h"

namespace jetprof {
namespace {

constexpr double kMuchSlower = 1.5;
constexpr size_t kKernelColumns = 48;

std::optional<int64_t> wall_time_of(const Profile& profile, int64_t time_ns) {
  const RunProfile& run = profile.run_at(time_ns);
  if (!run.start_wall_ns) return std::nullopt;
  return wrapping_sum(*run.start_wall_ns, time_ns - run.span.from_ns);
}

std::string time_of_day(int64_t wall_ns) {
  const time_t seconds = wall_ns / kSecondNs;
  tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:02}:{:02}:{:02}.{} UTC", parts.tm_hour, parts.tm_min, parts.tm_sec,
                     std::abs(wall_ns % kSecondNs) / (kSecondNs / 10));
}

std::string cause_in_words(const WorstFrameReport& frame) {
  const std::string in = frame.where_name ? " in '" + frame.where_name->text + "'" : "";
  const std::string kernel =
      frame.kernel_name ? short_name(*frame.kernel_name, kKernelColumns) + " grew most" : "";
  const std::optional<int64_t> part_ns = frame.times.part(frame.cause);
  const int64_t usual_ns = frame.usual.part(frame.cause).value_or(0);
  if (frame.cause == FrameCause::kGpu &&
      part_ns.value_or(0) - usual_ns < (frame.times.latency_ns - frame.usual.latency_ns) / 4) {
    return " Its GPU work took longer" + (kernel.empty() ? "" : ": " + kernel) + ".";
  }
  if (!part_ns) return frame.where_name ? " It lost the time" + in + "." : "";
  static constexpr auto kVerbs = std::to_array<std::string_view>(
      {"", "waited for the GPU", "ran on a CPU", "waited for a CPU", "was blocked"});
  return fmt::format(" It {} for {}{}{}{}.", kVerbs[static_cast<size_t>(frame.cause)],
                     format_duration(*part_ns), in,
                     frame.usual.part(frame.cause) ? ", usually " + format_duration(usual_ns) : "",
                     kernel.empty() ? "" : "; " + kernel);
}

}  // namespace

std::string_view to_string(FrameCause cause) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"", "gpu", "cpu", "preempted", "blocked"});
  return kNames[static_cast<size_t>(cause)];
}

std::vector<WorstFrameReport> explain_worst_frames(const Profile& profile) {
  std::vector<WorstFrameReport> all;
  if (!profile.frame) return all;
  for (const NamedWorstFrame& named : profile.frame->worst) {
    WorstFrameReport& frame = all.emplace_back(WorstFrameReport{named});
    const int64_t latency_ns = frame.times.latency_ns;
    frame.wall_ns = wall_time_of(profile, frame.start_ns);
    if (frame.kernel_name) frame.kernel_title = title_of(*frame.kernel_name);
    frame.stands_out = latency_ns > profile.frame->deadline_ns.value_or(INT64_MAX) ||
                       ratio(latency_ns, frame.usual.latency_ns) > kMuchSlower;
    frame.sentence = fmt::format(
        "The frame at {}{} took {}, usually {}.{}", format_time(frame.start_ns),
        frame.wall_ns ? " (" + time_of_day(*frame.wall_ns) + ")" : "", format_duration(latency_ns),
        format_duration(frame.usual.latency_ns), cause_in_words(frame));
  }
  return all;
}

}  // namespace jetprof
