#include "analysis/notices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/coverage.h"
#include "analysis/frames.h"
#include "analysis/statistics.h"
#include "model/units.h"
#include "model/unprofiled.h"
#include "profile/region_notes.h"
#include "text/names.h"
#include "text/quantities.h"

namespace jetprof {
namespace {

using Cause = NoGpuData::Cause;

constexpr size_t kMaxProcessWarnings = 8;
constexpr double kMuchOutsideFrames = 0.25;
// CUPTI adds microseconds to a launch, so at this rate it costs a waiting GPU 1% or more.
constexpr double kManyOperationsPerSecond = 5000;
constexpr double kWaitingGpuShare = 0.7;
constexpr double kBriefOperationNs = 40 * kMicrosecondNs;

// Nothing if jetprof saw all the GPU work that the process did.
std::optional<NoGpuData> obstacle(const ProcessInfo& process) {
  if (is_unprofiled(process)) return NoGpuData{Cause::kFailed, process.gpu_detail + "."};
  const std::string detail = process.gpu_detail.empty() ? "" : " (" + process.gpu_detail + ")";
  const auto because = [&](Cause cause, std::string_view what, std::string_view fix) {
    return NoGpuData{cause, fmt::format("{}{}. {}", what, detail, fix)};
  };
  switch (process.gpu_status) {
    case GpuStatus::kNoCuda:
    case GpuStatus::kTracing:
    case GpuStatus::kSampling:
      return std::nullopt;
    case GpuStatus::kNotPreloaded:
      return because(
          Cause::kFailed, "The program's calls of the driver did not pass through jetprof",
          "Keep libjetprof-light.so in LD_PRELOAD: a script, sudo or Docker may have replaced it.");
    case GpuStatus::kNotAsked:
      return NoGpuData{Cause::kNotAsked, "GPU tracing was not asked for. Use --collect gpu."};
    case GpuStatus::kNoLibrary:
      return because(Cause::kNoLibcupti, "No libcupti could be loaded",
                     "Install the CUDA Toolkit's CUPTI package, name the library with --cupti, or "
                     "use --collect light.");
    case GpuStatus::kNeedsRoot:
      return because(Cause::kNeedsRoot, "CUPTI needs root on this device",
                     "Use `jetprof run --sudo`, which keeps your environment, or --collect light.");
    case GpuStatus::kOtherProfiler:
      return because(Cause::kOtherProfiler,
                     "Another profiler is attached, and CUPTI serves only one",
                     "Turn off nsys, nvprof or PyTorch's profiler, or use --collect light.");
    case GpuStatus::kNoDriver:
      return because(Cause::kNoDriver, "CUPTI found no CUDA driver, or one older than itself",
                     "`jetprof doctor` checks the installation. --collect light needs no CUPTI.");
    case GpuStatus::kFailed:
      break;
  }
  return because(Cause::kFailed, "Profiling failed to start",
                 "`jetprof doctor` checks the installation. --collect light needs no CUPTI.");
}

// If recording never came on in the profile's span.
std::optional<NoGpuData> never_recorded(const Profile& profile) {
  const auto because = [](std::string message) {
    return NoGpuData{Cause::kNotRecording, std::move(message)};
  };
  if (profile.pauses.spans.empty()) return std::nullopt;
  if (ended_within_delay(profile)) {
    return because("Recording never began: the run ended before its delay. Shorten --delay.");
  }
  if (const std::optional<std::string> program = program_never_recorded(profile)) {
    return because(fmt::format(
        "The region of {} never opened. Give --region the name of an NVTX range that the program "
        "enters; with --profile-from-start off, call cudaProfilerStart or `jetprof ctl start`.",
        *program));
  }
  if (profile.pauses.total_ns < profile.span.duration_ns()) return std::nullopt;
  return because(
      "Recording was off for all of this span. Choose another with --from and --to, or use "
      "`jetprof ctl start`.");
}

// Another tool's file does not show what the program did beyond what it holds.
std::optional<NoGpuData> absent_from_import(const Profile& profile) {
  const RunInfo& run = profile.run;
  if (run.source.empty() || is_live(run) || run.collect < CollectLevel::kGpu ||
      profile.gpu_observed()) {
    return std::nullopt;
  }
  for (const ProcessProfile& process : profile.processes) {
    if (process.info.gpu_status != GpuStatus::kFailed) continue;
    return NoGpuData{Cause::kFailed,
                     fmt::format("CUPTI failed. {} said: {}", run.source, process.info.gpu_detail)};
  }
  return NoGpuData{Cause::kMissing, profile.api.empty() ? "The file has no CUDA data."
                                                        : "The file has no table of GPU work."};
}

// Whether nothing else in the profile explains launches without kernels.
bool launches_vanished(const Profile& profile, const ProcessProfile& process) {
  if (process.launches == 0 || process.kernels != 0 || profile.gpu_sampled()) return false;
  if (absent_from_import(profile)) return false;
  // Kernels that still run at exit come without times, and are dropped.
  if (profile.gpu_pending_from_ns || process.info.gpu_missing_from_ns || profile.loss.dropped != 0)
    return false;
  // A program that outlives a collector is a process in each run.
  return std::ranges::none_of(profile.processes, [&](const ProcessProfile& other) {
    return other.kernels != 0 && other.info.pid != 0 && other.info.pid == process.info.pid;
  });
}

void warn_of_frame(const FrameProfile& frame, std::vector<Warning>& list) {
  if (!frame.name) {
    list.push_back(
        {fmt::format("No range or kernel is called '{}', so there are no frames.", frame.typed)});
  } else if (!frame.others.empty()) {
    list.push_back({fmt::format(
        "--frame '{}' fits several names. '{}' was counted; to choose another, give it in full: "
        "'{}'.",
        frame.typed, unambiguous_name(*frame.name), fmt::join(frame.others, "', '"))});
  }
  if (frame.uneven_roll_ups_ns != 0) {
    list.push_back({fmt::format("A large capture is read by the minute, so the frame rate and "
                                "energy leave out {} of minutes in which frames paused. A span of "
                                "up to two hours (--from, --to) is read by the second.",
                                format_duration(frame.uneven_roll_ups_ns)),
                    {}});
  }
}

}  // namespace

std::string_view to_string(NoGpuData::Cause cause) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"no_cuda", "no_work", "not_asked", "no_libcupti", "needs_root", "other_profiler",
       "no_driver", "failed", "no_program", "sensors_only", "not_recording", "pending", "missing"});
  return kNames[static_cast<size_t>(cause)];
}

std::optional<NoGpuData> why_no_gpu_data(const Profile& profile) {
  if (!profile.gpu.empty()) return std::nullopt;
  if (auto found = absent_from_import(profile)) return found;
  for (const ProcessProfile& process : profile.processes) {
    if (auto found = obstacle(process.info); found && profile.was_alive(process.info)) return found;
  }
  if (sees_gpu(profile.run.collect)) {
    if (auto found = never_recorded(profile)) return found;
  }
  if (profile.gpu_observed() || !profile.api.empty()) {
    // Before the first window there is no span to hold it against.
    const TimeSpan span = profile.span.duration_ns() > 0 ? profile.span : TimeSpan{-1, kForeverNs};
    if (profile.lacks_gpu_work_in(span)) {
      return NoGpuData{Cause::kPending, profile.gpu_sampled()
                                            ? "The first GPU work was still being timed."
                                            : "CUPTI had not handed over any GPU work."};
    }
    return NoGpuData{Cause::kNoWork,
                     "CUDA was traced, but no kernel, copy or memset was recorded."};
  }
  if (profile.run.collect == CollectLevel::kSensors || profile.run.source == "tegrastats") {
    return NoGpuData{Cause::kSensorsOnly, "Only the sensors were recorded."};
  }
  if (profile.run.collect == CollectLevel::kRanges) {
    return obstacle({.gpu_status = GpuStatus::kNotAsked});
  }
  if (profile.processes.empty() && profile.missing_windows != 0) {
    return NoGpuData{Cause::kMissing, "GPU work may be in the missing windows."};
  }
  if (profile.processes.empty() && profile.run.source == "daemon") {
    return NoGpuData{
        Cause::kNoProgram,
        "No program attached. Start one with the variables that `jetprof env` prints."};
  }
  return NoGpuData{Cause::kNoCuda,
                   "There was no CUDA in the program: it never started the driver."};
}

bool gpu_time_known(const Profile& profile) {
  const std::optional<NoGpuData> why = why_no_gpu_data(profile);
  return !why || why->cause == Cause::kNoCuda || why->cause == Cause::kNoWork;
}

std::optional<TimeSpan> span_of_many_brief_operations(const Profile& profile) {
  uint64_t operations = 0;
  TimeSpan span{kForeverNs, 0};
  for (const Slot& slot : profile.timeline.slots) {
    const bool many = ratio(slot.gpu.calls, slot.covered_ns) * 1e9 >= kManyOperationsPerSecond;
    const double busy = ratio(slot.gpu.total_ns, slot.covered_ns);
    // A slot in which the work starts or ends looks idle, so the operations must be brief too.
    const bool brief = mean_ns(slot.gpu) < kBriefOperationNs;
    if (!many || !brief || busy >= kWaitingGpuShare) continue;
    operations += slot.gpu.calls;
    span = {std::min(span.from_ns, slot.span.from_ns), slot.span.to_ns};
  }
  return 2 * operations > profile.gpu_totals().calls ? std::optional(span) : std::nullopt;
}

std::vector<Warning> timed_warnings(const Profile& profile) {
  std::vector<Warning> list;
  for (const ProcessProfile& process : profile.processes) {
    if (list.size() >= kMaxProcessWarnings) break;
    const ProcessInfo& info = process.info;
    if (is_unprofiled(info)) continue;  // It is in Profile::missing.
    const TimeSpan life{info.start_ns, info.end_ns.value_or(kForeverNs)};
    const std::optional<NoGpuData> blocked = obstacle(info);
    if (blocked && !profile.gpu.empty() && profile.was_alive(info)) {
      list.push_back({label_of(info) + " has no GPU data. " + blocked->message, life});
    }
    if (!blocked && launches_vanished(profile, process)) {
      list.push_back(
          {fmt::format("{} made {} but no kernel was recorded: the launches failed, or CUPTI "
                       "cannot trace this GPU. `jetprof doctor --gpu-test` tells which.",
                       label_of(info), plural(process.launches, "launch")),
           life});
    }
  }
  if (profile.frame) warn_of_frame(*profile.frame, list);
  for (const FrameProfile& other : profile.other_frames) warn_of_frame(other, list);
  if (profile.frame && profile.frame->lanes.size() > 1 && !profile.frame->counts_first_lane) {
    list.push_back(
        {fmt::format("{} processes ran '{}' at the same time. Their frames are counted together.",
                     profile.frame->lanes.size(), profile.frame->typed)});
  } else if (const double share = gpu_share_outside_frames(profile).value_or(0);
             share >= kMuchOutsideFrames && profile.other_frames.empty()) {
    list.push_back({fmt::format("{} of the GPU time while frames ran is in no frame: it was "
                                "launched between frames, or by another thread or process. Open "
                                "the frame's range where that work is launched.",
                                format_percent(share)),
                    {}});
  }
  if (const std::optional<TimeSpan> span = span_of_many_brief_operations(profile);
      span && is_live(profile.run) && !profile.gpu_sampled()) {
    list.push_back(
        {"The GPU mostly waits for launches, and tracing itself slows such a program: CUPTI adds "
         "CPU time to every launch. Kernel times hold. For true frame times, use --collect light.",
         *span});
  }
  if (const double untimed = sum_of(profile.metrics, Metric::kUntimedCalls).sum; untimed >= 1) {
    list.push_back(
        {fmt::format("{} counted but never timed, so no GPU time holds them: work that never "
                     "ended, that may overlap the kernel before it, or that was too rare. "
                     "--collect gpu times all.",
                     plural(static_cast<uint64_t>(std::min(untimed, 1e18)), "GPU operation") +
                         (untimed < 2 ? " was" : " were")),
         {}});
  }
  size_t backlogs = 0;
  for (const Note& note : profile.notes) {
    const TimeSpan moment{note.time_ns, note.time_ns + 1};
    if (note.kind == NoteKind::kWarning) {
      const TimeSpan rest{note.time_ns, profile.run_at(note.time_ns).span.to_ns};
      list.push_back({note.text, note.momentary ? moment : rest});
    }
    if (note.kind != NoteKind::kBacklog || ++backlogs > kMaxProcessWarnings) continue;
    list.push_back({fmt::format("{} ran while no collector did. That work is in the totals at {}, "
                                "as shed events, and in no frame rate or energy.",
                                note.text, format_time(note.time_ns)),
                    moment});
  }
  return list;
}

std::vector<std::string> warnings(const Profile& profile) {
  std::vector<std::string> sentences;
  for (Warning& warning : timed_warnings(profile)) sentences.push_back(std::move(warning.text));
  return sentences;
}

}  // namespace jetprof
