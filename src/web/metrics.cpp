// Prometheus's text format, version 0.0.4.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "text/columns.h"
#include "text/text.h"
#include "web/fleet.h"

namespace jetprof {
namespace {

constexpr size_t kLabelColumns = 200;
constexpr size_t kMaxTagLabels = 16;

// Prometheus wants base units.
double in_base_unit(double value, std::string_view unit) {
  if (unit == "mW" || unit == "mV") return value / 1e3;
  if (unit == "MHz") return value * 1e6;
  if (unit == "MB") return value * (1 << 20);
  return unit == "%" ? value / 100 : value;
}

double in_base_unit(double value, Unit unit) {
  return unit == Unit::kNanoseconds   ? value / 1e9
         : unit == Unit::kMillijoules ? value / 1e3
                                      : value;
}

// ",name=\"value\"". A long value is cut, and gets a hash (FNV-1a) that keeps it apart from others.
std::string label(std::string_view name, std::string_view value) {
  std::string text = printable(value);
  if (width_of(text) > kLabelColumns) {
    uint32_t hash = 2166136261;
    for (const char c : value) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619;
    text = fmt::format("{} #{:08x}", cut_middle(text, kLabelColumns - 10), hash);
  }
  std::string quoted;
  for (const char c : text) quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return fmt::format(",{}=\"{}\"", name, quoted);
}

// A label's name takes only letters, digits and '_', and must not come twice.
std::string tag_labels(const RunInfo& run) {
  std::set<std::string> names;
  std::string labels;
  for (const auto& [key, value] : run.tags) {
    std::string name = "tag_" + key.substr(0, kLabelColumns);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (names.size() < kMaxTagLabels && names.insert(name).second) labels += label(name, value);
  }
  return labels;
}

// It concerns the times, and not the counts.
bool is_of_sample(Doubt doubt) {
  return doubt.reason == Reason::kSampled || doubt.reason == Reason::kNotTimed;
}

double seconds(int64_t ns) { return static_cast<double>(ns) / 1e9; }

class Exposition {
 public:
  void add_device(const DeviceStatus& device) {
    const auto& [run, figures] = device.runs.front();
    labels_ = label("device", device.name).substr(1);
    const DeviceInfo& info = run.info.device;
    add("device_info", "What the device is.", 1,
        label("board", info.board) + label("l4t", info.l4t));
    add("device_online", "1 while the device is connected.", run.online ? 1 : 0);
    add("device_last_seen_timestamp_seconds", "When the receiver last heard from it.",
        seconds(run.last_seen_wall_ns));
    // A device that has gone has no present state.
    if (figures && run.online) add_state(figures->whole);
    for (const RunStatus& status : device.runs) {
      if (status.figures) add_findings(status.figures->whole, status.run.online);
    }
    const std::string device_label = labels_;
    for (const RunStatus& status : device.runs) {
      labels_ = device_label + label("run", status.run.info.id);
      add("run_info", "The run's tags.", 1, tag_labels(status.run.info));
      if (status.figures) add_sums(*status.figures, status.run.online);
    }
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : families_) all += lines;
    return all;
  }

 private:
  void add(std::string_view name, std::string_view help, double value,
           const std::string& more_labels = {}, std::string_view ending = {}) {
    std::string& lines = families_[name];
    if (lines.empty()) {
      const bool is_summary = name == "frame_duration_seconds";
      lines = fmt::format("# HELP jetprof_{0} {1}\n# TYPE jetprof_{0} {2}\n", name, help,
                          is_summary                 ? "summary"
                          : name.ends_with("_total") ? "counter"
                                                     : "gauge");
    }
    // Two names can print alike, and a series must not come twice.
    const auto [series, fresh] =
        series_.insert(fmt::format("jetprof_{}{}{{{}{}}}", name, ending, labels_, more_labels));
    if (fresh) lines += fmt::format("{} {}\n", *series, value);
  }

  // Nothing for an unknown figure. One that is not exact is named in figure_trust.
  template <Unit kUnit, typename Value>
  void add(std::string_view name, std::string_view help, const Figure<kUnit, Value>& figure,
           const std::string& more_labels = {}) {
    if (!figure.known()) return;
    add(name, help, in_base_unit(static_cast<double>(figure.value), kUnit), more_labels);
    if (figure.is(Trust::kExact)) return;
    add("figure_trust", "1 for each metric that is not exact.", 1,
        label("metric", "jetprof_" + std::string(name)) + label("trust", to_string(figure.trust)) +
            label("reason", to_string(figure.reason)));
  }

  void add(const Measurements& measurements, const std::string& labels) {
    for (const auto& [kind, value] : measurements) {
      add("measurement", "A figure of the report's `metrics`, in the unit that its name gives.",
          value, label("name", kind->key) + labels);
    }
  }

  void add_state(const Report& report) {
    for (const auto& [name, sensor] : report.sensors) {
      const SensorKind::Gauge& gauge = sensor.kind->gauge;
      if (!sensor.is_present || gauge.name.empty()) continue;
      const std::string_view part = gauge.label == "unit"
                                        ? std::string_view(name).substr(0, name.rfind('.'))
                                        : sensor_part(name);
      add(gauge.name, gauge.help, in_base_unit(sensor.last, sensor.kind->unit),
          gauge.label.empty() ? "" : label(gauge.label, part));
    }
    std::string_view mode = report.run.device.power_mode;
    for (const Note& note : report.notes) {
      if (note.kind == NoteKind::kPowerMode) mode = note.text;
    }
    if (!mode.empty()) add("power_mode", "1 for the mode that is set.", 1, label("mode", mode));
  }

  // A program's death ends its run, and so must outlast that.
  void add_findings(const Report& report, bool online) {
    for (const Finding& finding : report.findings.found) {
      if (!online && finding.kind != FindingKind::kProgramDied) continue;
      add("finding_open", "1 for each kind of finding that still lasts.", 1,
          label("kind", to_string(finding.kind)));
    }
  }

  void add_rows(const Report& run) {
    for (const ReportRow& row : run.gpu) {
      const std::string labels =
          label("kind", to_string(row.name.kind)) + label("kernel", row.title);
      add("kernel_seconds_total", "GPU time of the largest rows.", row.total, labels);
      add("kernel_calls_total", "Calls of the largest GPU rows.", row.calls, labels);
      add(row.measurements, labels);
    }
    for (const ReportRow& row : run.ranges) {
      const std::string labels = label("domain", row.name.domain) + label("range", row.title);
      add("range_seconds_total", "Time in the largest ranges.", row.total, labels);
      add("range_calls_total", "Calls of the largest ranges.", row.calls, labels);
      if (run.gpu_total.known())
        add("range_gpu_seconds_total", "GPU time launched inside the largest ranges.", row.gpu,
            labels);
      add(row.measurements, labels);
    }
    size_t listed = 0;
    for (const ProcessReport& process : run.processes) {
      if (process.info.end_ns || ++listed > RunFigures::kListedRows) continue;
      add(process.measurements, label("process", label_of(process.info)));
    }
  }

  void add_sums(const RunFigures& figures, bool online) {
    const Report& run = figures.whole;
    add("run_seconds_total", "How long the run has lasted.", seconds(run.span.duration_ns()));
    add("recording_off_seconds_total", "Time in which recording was off.", run.recording_off);
    add("energy_joules_total", "Energy of the module.", run.energy);
    add("gpu_busy_seconds_total", "Time in which the GPU ran anything.", run.use.busy);
    add("gpu_seconds_total", "Summed time of all GPU work.", run.gpu_total);
    add("gpu_operations_total", "Kernels, copies, memsets and graph launches.",
        Count(run.gpu_calls, is_of_sample(run.gpu_total) ? Doubt() : Doubt(run.gpu_total)));
    add_rows(run);
    const std::string run_labels = labels_;
    for (const FrameReport* frame : run.frames()) {
      const auto now = std::ranges::find_if(figures.frames_now, [&](const FrameReport& each) {
        return each.typed == frame->typed && each.process_id == frame->process_id;
      });
      if (frame != &*run.frame) labels_ += label("frame", frame->label());
      add_frames(*frame, online && now != figures.frames_now.end() ? &*now : nullptr);
      labels_ = run_labels;
    }
    for (const auto& [reason, count] :
         {std::pair("shed", run.loss.shed), std::pair("dropped", run.loss.dropped),
          std::pair("late", run.loss.late), std::pair("unattributed", run.loss.unattributed)}) {
      add("loss_events_total", "Events that are missing from some figures.", count,
          label("reason", reason));
    }
    add("missing_windows", "Windows that have not arrived.", run.missing_windows);
    if (run.cost.collector) {
      add("collector_cpu_seconds_total", "jetprof's own CPU time on the device.",
          seconds(run.cost.collector->cpu_ns));
    }
  }

  void add_frames(const FrameReport& frame, const FrameReport* now) {
    add("frames_total", "Frames.", frame.count);
    add("frame_rate_hertz", "The run's frame rate, while frames ran.", frame.rate);
    if (frame.energy)
      add("frame_energy_joules", "The run's energy per frame.", Energy(frame.energy->mj_per_frame));
    add("frame_deadline_misses_total", "Frames past their deadline.", frame.deadline_misses);
    add("frames_late_total", "Frames whose GPU work ended past their deadline.", frame.late_frames);
    const std::string_view name = "frame_duration_seconds";
    const std::string_view help = "Frame time. The quantiles are of the last 30 seconds.";
    const auto timing_of = [&](const FrameReport& each) -> const Spread& {
      return frame.is_range ? each.duration : each.period;
    };
    if (now != nullptr) {
      add(name, help, timing_of(*now).p50, label("quantile", "0.5"));
      add(name, help, timing_of(*now).p99, label("quantile", "0.99"));
    }
    add(name, help, seconds(timing_of(frame).total.value), "", "_sum");
    add(name, help, timing_of(frame).calls, "", "_count");
  }

  std::string labels_;
  std::map<std::string_view, std::string> families_;  // The keys are literals.
  std::set<std::string> series_;
};

}  // namespace

std::string metrics_text(const std::vector<DeviceStatus>& devices) {
  Exposition exposition;
  for (const DeviceStatus& device : devices) exposition.add_device(device);
  return fmt::format(
             "# HELP jetprof_devices Devices that this receiver has runs of.\n"
             "# TYPE jetprof_devices gauge\njetprof_devices {}\n",
             devices.size()) +
         exposition.text();
}

}  // namespace jetprof
