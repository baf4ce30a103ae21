#include "input/events/importer.h"

#include <algorithm>
#include <limits>

#include "aggregate/aggregator.h"
#include "input/events/attribution.h"
#include "text/names.h"

namespace jetprof {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

std::vector<NameId> define_names(const Recording& recording, Aggregator& aggregator) {
  std::vector<NameId> ids = {kNoName};
  for (const Name& name : std::span(recording.names).subspan(1)) {
    ids.push_back(aggregator.name(name.kind, name.text, name.domain));
  }
  return ids;
}

// Gives the aggregator the events in the order of their starts, a window at a time.
class Feeder {
 public:
  Feeder(const Recording& recording, Aggregator& aggregator)
      : recording_(recording),
        aggregator_(aggregator),
        ids_(define_names(recording, aggregator)),
        attribution_(recording, ids_) {}

  // Adds what starts before `end_ns`, and returns the start of the next event, or kNever.
  int64_t add_until(int64_t end_ns) {
    end_ns_ = end_ns;
    next_ns_ = kNever;
    for (; gpu_ < recording_.gpu.size() && due(recording_.gpu[gpu_]); ++gpu_) {
      const GpuEvent& event = recording_.gpu[gpu_];
      // Sweeping as we go keeps a busy second from overflowing the reorder buffer.
      aggregator_.sweep_gpu_until(event.start_ns);
      aggregator_.add(renamed(event), attribution_.at_launch(event));
    }
    aggregator_.sweep_gpu_until(std::min(end_ns, recording_.end_ns));
    for (; api_ < recording_.api.size() && due(recording_.api[api_]); ++api_) {
      aggregator_.add(renamed(recording_.api[api_]), attribution_.at_call(api_));
    }
    for (; range_ < recording_.ranges.size() && due(recording_.ranges[range_].event); ++range_) {
      if (!recording_.ranges[range_].finished) continue;
      RangeEvent event = renamed(recording_.ranges[range_].event);
      event.parent = attribution_.parent(range_);
      aggregator_.add(event);
    }
    for (; cost_ < recording_.overhead.size() && due(recording_.overhead[cost_]); ++cost_) {
      const RecordedOverhead& cost = recording_.overhead[cost_];
      aggregator_.add_cupti_overhead(cost.start_ns, cost.process, cost.duration_ns);
    }
    return next_ns_;
  }

 private:
  template <typename Event>
  bool due(const Event& event) {
    if (event.start_ns < end_ns_) return true;
    next_ns_ = std::min(next_ns_, event.start_ns);
    return false;
  }
  template <typename Event>
  Event renamed(Event event) const {
    event.name = ids_[event.name];
    return event;
  }

  const Recording& recording_;
  Aggregator& aggregator_;
  const std::vector<NameId> ids_;
  const Attribution attribution_;
  size_t gpu_ = 0, api_ = 0, range_ = 0, cost_ = 0;
  int64_t end_ns_ = 0, next_ns_ = kNever;
};

}  // namespace

void import_recording(const Recording& recording, const InputOptions& options, RecordSink& sink) {
  RunInfo run = recording.run;
  run.id = imported_run_id(run.source);
  run.frame = options.frame;
  run.more_frames = options.more_frames;
  sink.write(run);
  for (const ProcessInfo& process : recording.processes) sink.write(process);

  AggregatorOptions settings;
  if (!options.frame.empty()) {
    settings.is_frame = name_matcher(options.frame, options.more_frames);
  }
  if (options.trace) settings.trace_events = std::numeric_limits<uint64_t>::max();
  Aggregator aggregator(settings, sink);
  for (const ProcessInfo& process : recording.processes) {
    const uint64_t dropped = recording.dropped[process.id - 1];
    if (dropped > 0) aggregator.add_loss(0, process.id, {.dropped = dropped});
  }
  for (const std::string& sentence : recording.warnings)
    aggregator.add(Note{0, NoteKind::kWarning, sentence});

  Feeder feeder(recording, aggregator);
  for (int64_t next_ns = 0; next_ns != kNever;) {
    const int64_t end_ns = aggregator.window_end_ns(next_ns);
    next_ns = feeder.add_until(end_ns);
    if (end_ns >= recording.end_ns) continue;
    aggregator.close_windows({.time_ns = end_ns});
    if (options.progress) {
      options.progress(static_cast<double>(end_ns) / static_cast<double>(recording.end_ns));
    }
  }
  aggregator.finish({.time_ns = recording.end_ns});
  sink.write(RunEnd{.end_ns = recording.end_ns});
}

}  // namespace jetprof
