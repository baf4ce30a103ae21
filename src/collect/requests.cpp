// The collector's answers to agents and to `jetprof ctl`.

#include <fmt/format.h>

#include <algorithm>

#include "collect/collector.h"
#include "model/error.h"
#include "model/unprofiled.h"
#include "ring/handover.h"
#include "text/text.h"

namespace jetprof {
namespace {

constexpr size_t kRememberedUnprofiled = 1024;

std::string_view gpu_words(const ProcessInfo& process) {
  switch (process.gpu_status) {
    case GpuStatus::kNoCuda:
      return "ranges; CUDA has not started";
    case GpuStatus::kTracing:
      return "ranges and GPU";
    case GpuStatus::kSampling:
      return "ranges and GPU, at the light level";
    case GpuStatus::kNotPreloaded:
      return "ranges only; LD_PRELOAD lacks jetprof's library";
    case GpuStatus::kNotAsked:
      return "ranges only, as asked";
    case GpuStatus::kNeedsRoot:
      return "ranges only; GPU tracing needs root, and --collect light does not";
    default:
      return "ranges only; CUPTI did not start";
  }
}

}  // namespace

bool Collector::take_requests() {
  std::vector<Request> requests = socket_.take_requests();
  for (Request& request : requests) {
    if (request.verb == ring::kAttachRequest) {
      attach(request);
    } else if (!request.permitted) {
      answer(request, false, "That run belongs to another user; ask as that user or as root.");
    } else if (request.verb == ring::kFailedRequest) {
      note_unprofiled(request.pid, request.argument, now_ns());
    } else if (request.verb == "watch") {
      answer(request, true, "");
      output_.add_watcher(std::move(request.connection),
                          [&](RecordSink& sink) { introduce(sink); });
    } else {
      try {
        answer(request, true, carry_out(request));
      } catch (const Error& error) {
        answer(request, false, error.what());
      }
    }
  }
  return !requests.empty();
}

void Collector::note_unprofiled(pid_t pid, const std::string& sentence, int64_t time_ns) {
  // An agent that no collector takes offers itself again each second.
  const size_t hash = std::hash<std::string>()(sentence);
  if (std::ranges::count(unprofiled_, hash) != 0) return;
  if (unprofiled_.size() == kRememberedUnprofiled) unprofiled_.pop_front();
  unprofiled_.push_back(hash);
  describe_untraced({.pid = static_cast<uint32_t>(pid),
                     .name = "unprofiled",
                     .gpu_status = GpuStatus::kFailed,
                     .gpu_detail = sentence,
                     .start_ns = time_ns});
}

void Collector::take_notes() {
  for (const NoteFolder::Unprofiled& note : socket_.notes().take()) {
    note_unprofiled(0, note.sentence, std::max<int64_t>(now_ns() - note.age_ns, 0));
  }
}

void Collector::attach(Request& request) {
  if (options_.run.collect == CollectLevel::kSensors) return;
  std::string label = fmt::format("process {}", request.pid);
  try {
    if (!request.permitted) {
      throw Error(fmt::format("it runs as user {} and is not part of this run", request.uid));
    }
    auto reader = std::make_unique<ring::SegmentReader>(request.attachment);
    label = label_of({.pid = reader->identity().pid, .name = reader->identity().name.data()});
    // Many short programs at once must not fill the places of those that have ended.
    if (processes_.all().size() == ProcessSet::kMaxProcesses) check(now_ns());
    processes_.attach(std::move(reader), now_ns(), request.pid);
    next_check_ns_ = 0;
    // A window keeps the rows of each process that it has seen, and a longer one saves no bytes.
    if (++attached_since_last_close_ > ProcessSet::kMaxProcesses) {
      aggregator_.cut_window_short(now_ns());
    }
  } catch (const std::exception& error) {
    note_unprofiled(request.pid, fmt::format("{}{}{}", label, kNotProfiled, error.what()),
                    now_ns());
  }
  // This copy shares the lock that tells when the process has ended.
  request.attachment.reset();
}

void Collector::set_paused(bool paused, bool open_regions) {
  resume_at_ns_.reset();
  processes_.set_paused(paused, open_regions);
  aggregator_.set_recording(now_ns(), 0, !paused);
  aggregator_.add(Note{now_ns(), paused ? NoteKind::kRegionStop : NoteKind::kRegionStart,
                       std::string(kCollectorNoteText)});
}

std::string Collector::carry_out(const Request& request) {
  if (request.verb == "status") {
    processes_.drain(now_ns());
    check(now_ns());
    return status();
  }
  if (request.verb == "start" || request.verb == "stop") {
    const bool start = request.verb == "start";
    set_paused(!start, start);
    // A program that comes later keeps a region of its own choosing, though not one of ours.
    const bool regions_are_ours =
        options_.owns_a_program ||
        options_.agent_variables.find(ring::kRegionVariable) != std::string::npos;
    if (start && !regions_are_ours) processes_.set_paused(false);
    processes_.wait_for_agents();
    return start ? "Recording.\n" : "Stopped. Sensors are still read.\n";
  }
  if (request.verb == "variables") return options_.agent_variables;
  if (request.verb == "mark") {
    const int64_t time_ns = now_ns();
    aggregator_.add(Note{time_ns, NoteKind::kMark, request.argument});
    return fmt::format("Marked at {:.3f} s.\n", static_cast<double>(time_ns) / 1e9);
  }
  if (request.verb == "snapshot") {
    if (!recorder_.would_trigger(FlightRecorder::Cause::kAsked, now_ns())) {
      throw Error("A snapshot was taken less than a second ago; try again.");
    }
    processes_.wait_for_agents();
    const std::string why = request.argument.empty() ? "ctl snapshot" : request.argument;
    const std::optional<uint32_t> number =
        recorder_.trigger(FlightRecorder::Cause::kAsked, why, now_ns());
    if (!number) throw Error("No program has had any events yet, so there is nothing to save.");
    return fmt::format("Snapshot {} is being saved to the capture.\n", *number);
  }
  throw Error("This collector does not know that request; it may be an older jetprof.");
}

std::string Collector::status() const {
  std::string text = fmt::format(
      "state      {}\nrun        {} ({}, pid {}), up {:.0f} s\ndevice     {}\nsocket     {}\n{}"
      "snapshots  {}\nprograms   {}\n",
      processes_.paused() ? "stopped" : "recording", options_.run.id, options_.run.source, getpid(),
      static_cast<double>(now_ns()) / 1e9, printable(options_.run.device.name),
      printable(socket_.name()), output_.status(), recorder_.snapshots(), processes_.all().size());
  for (const AttachedProcess* process : processes_.all()) {
    text += fmt::format("  {}: {} events; {}\n", printable(label_of(process->info())),
                        process->events(), gpu_words(process->info()));
  }
  return text;
}

void Collector::introduce(RecordSink& sink) const {
  sink.write(options_.run);
  aggregator_.write_names(sink);
  for (const AttachedProcess* process : processes_.all()) sink.write(process->info());
}

}  // namespace jetprof
