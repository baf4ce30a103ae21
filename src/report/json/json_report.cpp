#include "report/json/json_report.h"

#include <algorithm>

#include "report/json/json_parts.h"

namespace jetprof {
namespace {

void put_totals(Json& json, const Totals& totals, bool is_estimated) {
  json["calls"] = totals.calls;
  if (is_estimated) json["estimated"] = true;
  if (totals.calls == 0 || totals.has_times()) json["total_ns"] = totals.total_ns;
  if (!totals.has_times()) return;
  json["min_ns"] = totals.min_ns;
  json["max_ns"] = totals.max_ns;
}

Json occupancy_json(const Occupancy& found) {
  return {{"percent", 100 * found.share},
          {"blocks_per_sm", found.blocks_per_sm},
          {"limited_by", found.limits},
          {"threads_per_block", found.shape.threads_per_block},
          {"registers_per_thread", found.shape.registers_per_thread},
          {"shared_bytes", found.shape.shared_bytes}};
}

Json inside_json(const Report& report, const ReportRow& range) {
  Json list = Json::array();
  for (const InsideShare& share : range.inside) {
    const ReportRow& row = report.row(share);
    put_totals(list.emplace_back(named(row.name, row.title, true)), share.totals,
               row.timed_calls.has_value());
  }
  return list;
}

Json rows_json(const Report& report, const std::vector<ReportRow>& rows, bool with_inside) {
  return list_of(rows, [&](const ReportRow& row) {
    Json json = named(row.name, row.title, false);
    put_row(json, row);
    put(json, "bytes", row.bytes);
    put(json, "pageable_calls", row.pageable_calls);
    put(json, "pageable_bytes", row.pageable_bytes);
    if (row.occupancy) json["occupancy"] = occupancy_json(*row.occupancy);
    if (row.counters) {
      json["measured_calls"] = row.counters->launches;
      put(json, "bound", std::string(to_string(row.counters->bound)));
    }
    if (row.gpu.known() || row.gpu_calls != 0) json["gpu_calls"] = row.gpu_calls;
    put(json, "allocated_bytes", row.allocated_bytes);
    put(json, "live_bytes", row.live_bytes);
    if (with_inside && row.name.kind == NameKind::kRange) json["inside"] = inside_json(report, row);
    return json;
  });
}

Json graph_json(const GraphReport& graph) {
  Json json = {{"name", valid_utf8(graph.name)}, {"calls", graph.calls.value}};
  put(json, "total_ns", graph.total, "partial");
  if (graph.nodes.empty()) return json;
  const auto part_json = [](const GraphPart& part) {
    Json item = named(part.name, part.title, false);
    item["share"] = part.share;
    return item;
  };
  json["nodes"] = list_of(graph.nodes, part_json);
  json["ranges"] = list_of(graph.ranges, part_json);
  return json;
}

void put_gpu_memory(Json& json, const MemoryProfile& holder) {
  Json& all = json["gpu_memory"];
  Json& item = holder.range
                   ? all["ranges"].emplace_back(named(*holder.range, holder.range->text, false))
               : holder.kind.empty() ? all
                                     : all["kinds"][valid_utf8(holder.kind)];
  item["allocated_bytes"] = holder.allocated_bytes;
  item["live_bytes"] = holder.live_bytes;
  item["peak_bytes"] = holder.peak_bytes;
}

Json process_json(const ProcessReport& process, const JsonOptions& options) {
  const ProcessInfo& info = process.info;
  Json json = {{"id", info.id}};
  if (info.pid != 0) json["pid"] = info.pid;
  put(json, "name", info.name);
  put(json, "gpu_ns", process.gpu, "gpu_partial");
  if (process.gpu.known() || process.gpu_calls != 0) json["gpu_calls"] = process.gpu_calls;
  if (info.agent_bytes != 0) json["agent_bytes"] = info.agent_bytes;
  if (info.cupti_bytes != 0) json["cupti_bytes"] = info.cupti_bytes;
  put_measurements(json, process.measurements);
  for (const MemoryProfile& holder : process.gpu_memory) put_gpu_memory(json, holder);
  if (!options.by_process) return json;
  const auto row_json = [](const ReportRow& row) {
    Json item = named(row.name, row.title, false);
    put_row(item, row);
    return item;
  };
  json["gpu"] = list_of(process.tables.gpu, row_json);
  json["api"] = list_of(process.tables.api, row_json);
  json["ranges"] = list_of(process.tables.ranges, row_json);
  return json;
}

Json overlap_json(const Overlap& overlap, Doubt doubt) {
  Json json = {{"kernel_ns", overlap.kernel_ns},
               {"copy_ns", overlap.copy_ns},
               {"copy_and_kernel_ns", overlap.copy_and_kernel_ns},
               {"concurrent_kernel_ns", overlap.concurrent_kernel_ns}};
  put(json, "busy_ns", Duration(overlap.busy_ns, doubt), "partial");
  return json;
}

void put_gpu_use(Json& json, const GpuUse& use) {
  if (!use.busy.known()) return;
  json["overlap"] = overlap_json(use.overlap, use.busy);
  json["gpus"] = list_of(use.gpus, [&](const GpuReport& gpu) {
    Json item = {{"index", gpu.index}};
    put(item, "name", gpu.name);
    item["overlap"] = overlap_json(gpu.overlap, use.busy);
    return item;
  });
}

Json streams_json(const Report& report) {
  Json list = Json::array();
  for (const ProcessReport& process : report.processes) {
    for (const OnGpu<StreamRow>& row : process.streams) {
      Json& json = list.emplace_back(Json{{"process", process.info.id}, {"gpu", row.gpu}});
      if (row.stream != kOtherStream) json["stream"] = row.stream;
      json["kind"] = to_string(row.kind);
      put_totals(json, row.totals, process.info.gpu_status == GpuStatus::kSampling);
    }
  }
  return list;
}

Json energy_json(const FrameEnergy& energy) {
  Json json = {{"rail", sensor_name(energy.source)},
               {"mean_mw", energy.mean_mw},
               {"measured_ns", energy.measured_ns},
               {"frames", energy.frames},
               {"scatter_mj", energy.scatter_mj}};
  if (energy.idle) {
    Json& idle = json["idle"] = {{"mw", energy.idle->mw}};
    if (energy.idle->span) put_span(idle, *energy.idle->span);
    put(idle, "gpu_mhz", energy.idle->gpu_mhz);
  }
  for (const EnergyPart& part : energy.parts) {
    json["parts"].push_back({{"condition", part.condition},
                             {"measured_ns", part.measured_ns},
                             {"energy_mj", part.mj_per_frame}});
  }
  return json;
}

Json frame_json(const FrameReport& frame) {
  Json json = {{"name", valid_utf8(frame.typed)}};
  put_frame(json, frame);
  if (frame.count == 0) return json;
  if (frame.energy) {
    put(json, "energy_above_idle_mj", frame.energy->above_idle_mj);
    json["energy"] = energy_json(*frame.energy);
  }
  put(json, "energy_refused", frame.energy_refusal);
  json["row"] = valid_utf8(frame.title);
  json["kind"] = to_string(frame.name.kind);
  put_spread(json, frame.duration);
  json.erase("calls");
  if (frame.period.calls != 0) put_spread(json["period"], frame.period);
  return json;
}

Json other_frame_json(const FrameReport& frame) {
  Json json = frame_json(frame);
  if (!frame.worst.empty()) json["worst_frames"] = list_of(frame.worst, worst_frame_json);
  return json;
}

void put_findings(Json& json, const Findings& findings) {
  json["findings"] = Json::array();
  for (const Finding& finding : findings.found) {
    Json& item = json["findings"].emplace_back(Json{{"kind", to_string(finding.kind)}});
    put_span(item, finding.span);
    item.update({{"evidence", finding.evidence}, {"advice", finding.advice}});
  }
  json["not_checked"] = Json::array();
  for (const NotChecked& each : findings.not_checked) {
    json["not_checked"].push_back({{"kind", to_string(each.kind)}, {"reason", each.reason}});
  }
}

Json runs_json(const Report& report) {
  Json list = Json::array();
  for (const RunReport& run : report.runs) {
    Json& json = list.emplace_back(Json::object());
    // An import makes up its id, and the same file should give the same report.
    if (is_live(run.info)) put(json, "id", run.info.id);
    put(json, "source", run.info.source);
    put(json, "command", run.info.command);
    put(json, "boot_id", run.info.device.boot_id);
    if (!run.info.tags.empty()) json["tags"] = run.info.tags;
    put(json, "start_wall_ns", run.start_wall_ns);
    put_span(json, run.span);
    json["ending"] = to_string(run.ending);
    if (run.end) put(json, "exit_status", run.end->exit_status);
    if (!run.last_readings.empty()) json["last_readings"] = run.last_readings;
  }
  return list;
}

void put_caveats(Json& json, const Report& report) {
  if (!json.contains("cost")) json["cost"] = Json::object();
  put(json["cost"], "cupti_overhead_ns", report.cost.cupti_overhead);
  if (const std::optional<NoGpuData>& why = report.no_gpu_data) {
    json["no_gpu_data"] = {{"reason", to_string(why->cause)}, {"message", why->message}};
  }
  json["missing"] = list_of(report.missing, [](const Missing& missing) {
    Json item = {{"description", missing.description}};
    if (missing.span) put_span(item, *missing.span);
    return item;
  });
  json["warnings"] = report.warnings;
}

}  // namespace

std::string json_report(const Report& report, const JsonOptions& options) {
  Json json = {{"schema", 1}};
  const bool timed = report.has_times();
  if (timed) {
    json["duration_ns"] = report.span.duration_ns();
    put_span(json, report.span);
  }
  json["answer"] = report.answer;
  json["complete"] = report.complete;
  json["device"] = device_json(report.run.device);
  put(json["device"], "gpu", report.gpu_names);
  json["gpu"] = rows_json(report, report.gpu, options.by_range);
  json["api"] = rows_json(report, report.api, options.by_range);
  json["ranges"] = rows_json(report, report.ranges, options.by_range);
  if (!report.graphs.empty()) json["graphs"] = list_of(report.graphs, graph_json);
  if (!report.gpu.empty() && timed) {
    put(json["no_range"], "gpu_ns", report.no_range.gpu, "gpu_partial");
    json["no_range"]["gpu_calls"] = report.no_range.gpu_calls;
  }
  if (report.inherited.calls != 0) {
    json["inherited"] = {{"gpu_ns", report.inherited.total_ns},
                         {"gpu_calls", report.inherited.calls}};
    if (report.timed_gpu_calls) json["inherited"]["gpu_estimated"] = true;
  }
  json["marks"] = Json::array();
  for (const ReportRow& mark : report.marks) {
    json["marks"].emplace_back(named(mark.name, mark.title, false))["calls"] = mark.calls;
  }
  for (const Snapshot& each : report.snapshots) {
    json["snapshots"].push_back({{"snapshot", each.number},
                                 {"trigger", valid_utf8(each.trigger)},
                                 {"time_ns", each.time_ns}});
  }
  json["sensors"] = Json::object();
  for (const auto& [name, sensor] : report.sensors)
    json["sensors"][valid_utf8(name)] = sensor_json(sensor);
  put_gpu_use(json, report.use);
  if (report.frame) {
    json["frame"] = frame_json(*report.frame);
    if (!report.frame->worst.empty())
      json["worst_frames"] = list_of(report.frame->worst, worst_frame_json);
    if (!report.other_frames.empty())
      json["other_frames"] = list_of(report.other_frames, other_frame_json);
  } else {
    put(json, "suggested_frame", report.suggested_frame);
  }
  if (const std::optional<WarmUp>& warm_up = report.warm_up) {
    Json& item = json["warm_up"] = {{"gpu_ns", warm_up->gpu.total_ns},
                                    {"setup_ns", warm_up->setup_ns},
                                    {"passing_kernels", warm_up->passing_kernels}};
    put_span(item, warm_up->span);
    if (report.timed_gpu_calls) item["gpu_estimated"] = true;
  }
  put_findings(json, report.findings);
  json["processes"] = list_of(
      report.processes, [&](const ProcessReport& each) { return process_json(each, options); });
  if (options.by_stream) json["streams"] = streams_json(report);
  json["runs"] = runs_json(report);
  put_run_figures(json, report);
  put_caveats(json, report);
  if (report.gate) json["gate"] = gate_json(*report.gate);
  return indented(json);
}

std::string json_devices(const std::vector<std::string>& reports) {
  Json json = {{"schema", 1}, {"devices", Json::array()}};
  for (const std::string& report : reports) json["devices"].push_back(Json::parse(report));
  return indented(json);
}

}  // namespace jetprof
