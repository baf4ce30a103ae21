#include "report/json/view.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <unordered_map>
#include <utility>

#include "model/units.h"
#include "report/json/json_parts.h"
#include "text/names.h"
#include "text/short_names.h"

namespace jetprof {
namespace {

constexpr size_t kMaxRows = 2500;  // Of each table.
constexpr size_t kLabelColumns = 110;
constexpr size_t kChartedKernels = 5;
constexpr size_t kListedInside = 8;

template <typename T>
std::span<const T> first_rows(const std::vector<T>& rows, size_t count = kMaxRows) {
  return std::span(rows).first(std::min(count, rows.size()));
}

Json name_json(const Name& name, const std::string& title) {
  Json json = {{"name", printable(title)},
               {"label", short_name(name, kLabelColumns)},
               {"kind", to_string(name.kind)}};
  put(json, "domain", printable(name.domain));
  return json;
}

void put_histogram(Json& json, const Histogram& histogram) {
  std::vector<uint64_t> pairs;
  uint32_t bucket = histogram.first_bucket();
  for (const uint64_t count : histogram.counts()) {
    const auto middle_ns = static_cast<uint64_t>(Histogram::middle_of(bucket++));
    if (count > 0) pairs.insert(pairs.end(), {middle_ns, count});
  }
  if (!pairs.empty()) json["histogram"] = pairs;
}

void put_details(Json& json, const Report& report, const ReportRow& row) {
  if (const std::string typed = unambiguous_name(row.name);
      row.name.kind != NameKind::kApi && row.calls > 1 && typed == printable(typed)) {
    json["frame_name"] = typed;
  }
  if (row.bytes.is(Trust::kExact)) json["bytes"] = row.bytes.value;
  put(json, "allocated_bytes", row.allocated_bytes);
  put(json, "live_bytes", row.live_bytes);
  if (const std::optional<Occupancy>& found = row.occupancy) {
    json["occupancy"] = {{"share", found->share},
                         {"threads", found->shape.threads_per_block},
                         {"registers", found->shape.registers_per_thread},
                         {"limits", found->limits}};
  }
  if (row.counters) put(json, "verdict", std::string(in_words(row.counters->bound)));
  size_t listed = 0;
  for (const InsideShare& share : row.inside) {
    if (!is_gpu(share.kind) || ++listed > kListedInside) continue;
    json["inside"].push_back({{"label", short_name(report.row(share).name, kLabelColumns)},
                              {"calls", share.totals.calls},
                              {"total_ns", share.totals.total_ns}});
    if (!share.totals.has_times()) json["inside"].back().erase("total_ns");
  }
}

// `whole` is the frame in the whole run, which decides the measure.
Json page_frame_json(const FrameReport& frame, const FrameReport& whole) {
  const bool by_period = whole.goes_by_period();
  Json json = {{"name", frame.typed.ends_with('*') ? printable(frame.typed)
                                                   : short_name(frame.name, kLabelColumns)},
               {"is_range", frame.is_range},
               {"measure", by_period ? "period" : "duration"}};
  const Spread& timing = by_period ? frame.period : frame.duration;
  put_spread(json, timing);
  put_histogram(json, timing.histogram);
  put_frame(json, frame);
  if (whole.goes_by_latency() && frame.latency.calls != 0) {
    json["by_latency"] = true;
    put_histogram(json["latency"], frame.latency.histogram);
  }
  if (!frame.is_range && !by_period) json.erase("deadline_ns");
  put(json, "energy_refusal", frame.energy_refusal);
  if (frame.energy) put(json, "above_idle_mj", frame.energy->above_idle_mj);
  if (frame.energy && frame.energy->source == Sensor::kCardPower) json["energy_of_card"] = true;
  return json;
}

Json page_process_json(const ProcessReport& process) {
  Json json = {{"id", process.info.id},
               {"name", printable(process.info.name)},
               {"pid", process.info.pid},
               {"ranges", process.range_calls}};
  put(json, "gpu_ns", process.gpu, "gpu_partial");
  if (process.gpu.known())
    json.update({{"kernels", process.kernels}, {"api_calls", process.api_calls}});
  put_measurements(json, process.measurements);
  return json;
}

// What a span changes. `describe` starts a row's object, and gives null to leave the row out.
Json figures_json(const Report& report, const Report& whole,
                  const std::function<Json(const ReportRow&)>& describe) {
  Json json;
  put_span(json, report.span);
  for (const auto& [key, rows] : {std::pair("gpu", &report.gpu), std::pair("api", &report.api),
                                  std::pair("ranges", &report.ranges)}) {
    Json list = Json::array();
    for (const ReportRow& row : first_rows(*rows)) {
      Json item = describe(row);
      if (item.is_null()) continue;
      put_row(item, row);
      put_histogram(item, row.histogram);
      list.push_back(std::move(item));
    }
    json[key] = std::move(list);
  }
  json["processes"] = list_of(report.processes, page_process_json);
  json["sensors"] = Json::object();
  for (const auto& [name, sensor] : report.sensors) {
    Json& item = json["sensors"][printable(name)] = sensor_json(sensor);
    if (sensor.unit == "mW" && sensor.covered_ns > 0) item["integral"] = sensor.integral_value_s;
  }
  if (report.frame && report.frame->count > 0 && whole.frame) {
    json["frame"] = page_frame_json(*report.frame, *whole.frame);
  }
  return json;
}

// Slots have the distribution only of durations.
Json frame_series(const std::vector<Slot>& slots, const FrameReport& frame) {
  const auto series = [&](const std::function<std::optional<int64_t>(const Timing&)>& figure) {
    return list_of(slots, [&](const Slot& slot) {
      const Timing timing = frame.goes_by_period()    ? Timing{slot.frame_periods}
                            : frame.goes_by_latency() ? Timing{slot.frame_latencies}
                                                      : Timing{slot.frames, slot.frame_histogram};
      const std::optional<int64_t> ns = timing.totals.calls > 0 ? figure(timing) : std::nullopt;
      return ns ? Json(*ns) : Json();
    });
  };
  if (frame.goes_by_period() || frame.goes_by_latency()) {
    return {{"mean_ns", series([](const Timing& t) {
               return t.totals.total_ns / static_cast<int64_t>(t.totals.calls);
             })},
            {"max_ns", series([](const Timing& t) { return t.totals.max_ns; })}};
  }
  return {{"p50_ns", series([](const Timing& t) { return t.percentile_ns(0.5); })},
          {"p99_ns", series([](const Timing& t) { return t.percentile_ns(0.99); })}};
}

Json timeline_json(const Report& report) {
  const Timeline& timeline = report.timeline;
  const std::vector<Slot>& slots = timeline.slots;
  Json json = {{"from_ns", list_of(slots, [](const Slot& s) { return s.span.from_ns; })},
               {"to_ns", list_of(slots, [](const Slot& s) { return s.span.to_ns; })},
               {"covered_ns", list_of(slots, [](const Slot& s) { return s.covered_ns; })},
               {"pending", list_of(slots, [](const Slot& s) { return s.gpu_pending; })},
               {"sensors", Json::object()}};
  for (const auto& [name, series] : timeline.sensors) {
    json["sensors"][printable(name)] = list_of(series, [](const SensorStats& cell) {
      return cell.samples == 0 ? Json() : Json(std::round(cell.mean() * 100) / 100);
    });
  }
  if (report.frame && report.frame->count > 0) {
    json["frame"] = frame_series(slots, *report.frame);
  }
  if (report.gpu.empty()) return json;
  json["gpu_ns"] = list_of(slots, [](const Slot& s) { return s.gpu.total_ns; });
  json["gpu"] = list_of(first_rows(timeline.gpu, kChartedKernels), [](const RowSeries& row) {
    Json item = name_json(row.name, row.title);
    size_t slot = 0;
    item["total_ns"] = list_of(row.slots, [&](const Totals& totals) {
      return slot++ < row.first_slot ? Json() : Json(totals.total_ns);
    });
    return item;
  });
  return json;
}

Json page_run_json(const View& view) {
  const Report& report = view.report;
  const RunInfo& run = report.run;
  const RunReport& last = report.runs.back();
  Json json;
  put_span(json, {report.runs.front().span.from_ns, last.span.to_ns});
  json.update({{"id", printable(run.id)},
               {"source", printable(run.source)},
               {"online", view.online},
               {"ended", last.end.has_value()},
               {"device", Json::object()},
               {"tags", tags_json(run)},
               {"limits", Json::object()}});
  put(json, "label", printable(view.label));
  put(json, "command", printable(run.command));
  put(json["device"], "name", printable(run.device.name));
  put(json["device"], "board", printable(run.device.board));
  put(json["device"], "gpu", printable(report.gpu_names));
  put(json["device"], "l4t", printable(run.device.l4t));
  put(json["device"], "power_mode", printable(run.device.power_mode));
  for (const auto& [sensor, limit] : run.limits) json["limits"][printable(sensor)] = limit;
  if (const auto ns = report.runs.front().start_wall_ns) json["start_ms"] = *ns / kMillisecondNs;
  if (report.runs.size() > 1) json["runs"] = report.runs.size();
  if (last.end) put(json, "exit_status", last.end->exit_status);
  return json;
}

void put_page_caveats(Json& json, const Report& report, bool online) {
  json["complete"] = report.complete;
  json["warnings"] = list_of(report.warnings, printable);
  json["missing"] = Json::array();
  for (const Missing& missing : report.missing) {
    // That a live run has no end yet is no news.
    if (!online || missing.kind != Missing::Kind::kEnd)
      json["missing"].push_back(printable(missing.description));
  }
  if (report.no_gpu_data) json["no_gpu_data"] = printable(report.no_gpu_data->message);
  if (!report.pauses_in_words.empty()) json["recording_off"]["when"] = report.pauses_in_words;
  json["cupti_overhead_ns"] = report.cost.cupti_overhead.value;
  size_t left_out = 0;
  for (const auto* rows : {&report.gpu, &report.api, &report.ranges}) {
    left_out += rows->size() - first_rows(*rows).size();
  }
  json["rows_left_out"] = left_out;
}

Json slices_json(const View& view) {
  std::unordered_map<Name, size_t, NameHash> indexes;
  for (const auto* rows : {&view.report.gpu, &view.report.api, &view.report.ranges}) {
    size_t index = 0;
    for (const ReportRow& row : first_rows(*rows)) indexes[row.name] = index++;
  }
  const auto pair = [](const Ratio& ratio) { return Json::array({ratio.part, ratio.whole}); };
  return list_of(view.slices, [&](const ReportSlice& slice) {
    Json json = figures_json(slice.report, view.report, [&](const ReportRow& row) {
      const auto found = indexes.find(row.name);
      return found == indexes.end() ? Json() : Json{{"index", found->second}};
    });
    if (slice.report.gpu_total.is(Trust::kAtLeast)) json["gpu_partial"] = true;
    if (slice.report.use.busy.is(Trust::kAtLeast)) json["busy_partial"] = true;
    json["warnings"] = Json::array();
    for (size_t i = 0; i < view.report.warning_spans.size(); ++i) {
      if (view.report.warning_spans[i].overlaps(slice.report.span)) json["warnings"].push_back(i);
    }
    json["parts"] = {{"rate_hz", pair({slice.frame_rate.part * 1e9, slice.frame_rate.whole})},
                     {"frame_busy_share", pair(slice.busy_during_frames)},
                     {"gpu_busy_share", slice.busy ? pair(*slice.busy) : Json()}};
    return json;
  });
}

// What the page needs of the catalogue.
void put_kinds(Json& json, const Report& report) {
  for (const auto& [name, sensor] : report.sensors) {
    Json& item = json["sensors"][printable(name)];
    put(item, "role", std::string(sensor.kind->key));
    item["rank"] = std::ranges::find(sensor_kinds(), sensor.kind->pattern, &SensorKind::pattern) -
                   sensor_kinds().begin();
    put(item, "part", printable(sensor_part(name)));
  }
  static constexpr auto kUnits = std::to_array({"", "ns", "B", "B/s", "share", "Hz", "mJ", ""});
  static constexpr auto kStatistics = std::to_array({"sum", "mean", "max"});
  json["metric_kinds"] = Json::array();
  for (const MetricKind& kind : metric_kinds()) {
    if (kind.title.empty()) continue;
    json["metric_kinds"].push_back(
        {{"key", kind.key},
         {"title", kind.title},
         {"unit", kUnits[static_cast<size_t>(kind.unit)]},
         {"statistic", kStatistics[static_cast<size_t>(kind.statistic)]}});
  }
}

// Gives the objects in `list`, made from the first of `rows`, labels that tell them apart.
template <typename Row>
void relabel(Json& list, const std::vector<Row>& rows) {
  std::vector<NameCell> cells;
  for (const Row& row : first_rows(rows, list.size())) cells.push_back({&row.name, kLabelColumns});
  size_t i = 0;
  for (std::string& label : short_names(cells)) list[i++]["label"] = std::move(label);
}

void put_page_gate(Json& json, const std::optional<Gate>& gate) {
  if (!gate) return;
  json.update({{"gate", printable(gate->explanation)}, {"gate_result", to_string(gate->result)}});
}

void put_page_frames(Json& json, const Report& report) {
  for (const FrameReport* frame : report.frames()) {
    if (frame != &*report.frame) json["other_frames"].push_back(page_frame_json(*frame, *frame));
    for (const WorstFrameReport& worst : frame->worst) {
      Json& item = json["worst_frames"].emplace_back(worst_frame_json(worst));
      item["late"] = worst.times.latency_ns > frame->deadline_ns.value_or(INT64_MAX);
      item["is_main"] = frame == &*report.frame;
      if (!report.other_frames.empty()) item["frame"] = printable(frame->label());
    }
  }
}

Json whole_view(const View& view, bool with_rows) {
  const Report& report = view.report;
  Json json = {{"schema", 1}, {"run", page_run_json(view)}};
  json.update(figures_json(report, report, [&](const ReportRow& row) {
    if (!with_rows) return Json();
    Json item = name_json(row.name, row.title);
    put_details(item, report, row);
    return item;
  }));
  relabel(json["gpu"], report.gpu);
  json["graphs"] = list_of(first_rows(report.graphs), [](const GraphReport& graph) {
    Json item = {{"name", printable(graph.name)}, {"calls", graph.calls.value}};
    put(item, "total_ns", graph.total, "partial");
    return item;
  });
  if (const std::optional<std::string>& name = report.suggested_frame;
      name && *name == printable(*name)) {
    json["suggested_frame"] = *name;
  }
  const Findings& findings = report.findings;
  json["findings"] = list_of(findings.found, finding_json);
  json["not_checked"] = list_of(findings.not_checked, [](const NotChecked& each) {
    return Json{
        {"kind", to_string(each.kind)}, {"title", title_of(each.kind)}, {"reason", each.reason}};
  });
  json["marks"] = Json::array();
  for (const Note& note : report.notes) {
    if (note.kind != NoteKind::kMark) continue;
    json["marks"].push_back({{"time_ns", note.time_ns}, {"text", printable(note.text)}});
  }
  json["snapshots"] = list_of(report.snapshots, [](const Snapshot& each) {
    return Json{{"snapshot", each.number},
                {"trigger", printable(each.trigger)},
                {"time_ns", each.time_ns},
                {"events", each.events}};
  });
  put_page_frames(json, report);
  json["traced_events"] = report.traced_events;
  put_run_figures(json, report);
  if (const GpuUse& use = report.use; use.busy_share.known()) {
    json["busy_ns"] = std::llround(use.busy_share.value * static_cast<double>(use.observed_ns));
    json["observed_ns"] = use.observed_ns;
  }
  put_page_caveats(json, report, view.online);
  json["answer"] = list_of(report.answer, printable);
  put_kinds(json, report);
  put_page_gate(json, report.gate);
  json["timeline"] = timeline_json(report);
  if (!view.slices.empty()) json["slices"] = slices_json(view);
  return json;
}

Json with_change(Json json, const Change& change) {
  put(json, "a", change.a);
  put(json, "b", change.b);
  put(json, "share", change.share);
  json["verdict"] = to_string(change.verdict);
  return json;
}

}  // namespace

std::string view_json(const View& view) {
  std::string text = compact(whole_view(view, true));
  if (view.events.empty()) return text;
  // They are too many to go through a tree.
  text.resize(text.rfind('}'));
  const char* before = ",\"events\":{\"";
  for (const auto& [snapshot, json] : view.events)
    text.append(std::exchange(before, ",\"")).append(std::to_string(snapshot) + "\":").append(json);
  return text + "}}\n";
}

std::string comparison_json(const View& a, const View& b, const Diff& diff,
                            const std::optional<Gate>& gate) {
  const auto rows = [](const std::vector<RowChange>& changes) {
    Json list = list_of(first_rows(changes), [](const RowChange& row) {
      Json json = with_change(name_json(row.name, row.title), row);
      json.update({{"calls_a", row.totals_a.calls}, {"calls_b", row.totals_b.calls}});
      return json;
    });
    relabel(list, changes);
    return list;
  };
  const auto measure = [](const Measure& each) {
    return with_change({{"key", each.key}, {"title", printable(each.title)}, {"unit", each.unit}},
                       each);
  };
  Json json = {{"schema", 1},
               {"basis", to_string(diff.basis)},
               {"warnings", list_of(diff.warnings, printable)},
               {"measures", list_of(diff.measures, measure)},
               {"gpu", rows(diff.gpu)},
               {"ranges", rows(diff.ranges)},
               {"range_gpu", rows(diff.range_gpu)},
               {"api", rows(diff.api)},
               {"a", whole_view(a, false)},
               {"b", whole_view(b, false)}};
  put_page_gate(json, gate);
  return compact(json);
}

}  // namespace jetprof
