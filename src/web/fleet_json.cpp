#include "model/units.h"
#include "report/json/json_parts.h"
#include "web/fleet.h"
#include "web/history.h"

namespace jetprof {
namespace {

Json status_json(const DeviceStatus& device) {
  const auto& [run, figures] = device.runs.front();
  Json json = {{"name", device.name},
               {"online", run.online},
               {"last_seen_ms", run.last_seen_wall_ns / kMillisecondNs},
               {"run", run.key},
               {"runs", device.stored_runs}};
  put(json, "board", printable(run.info.device.board));
  if (!figures) return json;
  std::optional<double> hottest;
  for (const auto& [name, sensor] : figures->whole.sensors) {
    if (!sensor.is_present) continue;
    if (sensor.kind->role == Sensor::kModulePower) json["power_mw"] = sensor.last;
    if (sensor.kind->role == Sensor::kTemperature)
      hottest = std::max(hottest.value_or(sensor.last), sensor.last);
  }
  put(json, "temperature_c", hottest);
  if (!figures->frames_now.empty()) {
    const FrameReport* frame = figures->frames_now.data();
    put(json, "frame_rate_hz", frame->rate);
    if (frame->is_range || frame->goes_by_period()) put(json, "frame_p99_ns", frame->timing().p99);
  }
  json["findings"] = Json::array();
  for (const RunStatus& status : device.runs) {
    if (!status.figures) continue;
    for (const Finding& finding : status.figures->whole.findings.found)
      json["findings"].push_back(finding_json(finding));
  }
  return json;
}

Json stored_run_json(const StoredRun* run) {
  Json json = {
      {"run", run->key},       {"id", run->info.id.empty() ? run->key : printable(run->info.id)},
      {"device", run->device}, {"source", printable(run->info.source)},
      {"online", run->online}, {"last_seen_ms", run->last_seen_wall_ns / kMillisecondNs},
      {"bytes", run->bytes()}, {"tags", tags_json(run->info)}};
  put(json, "command", printable(run->info.command));
  return json;
}

Json history_line_json(const HistoryLine& line) {
  Json json = {{"runs", line.runs}, {"seen_ns", line.seen_ns}};
  put(json, "name", printable(line.name));
  for (size_t i = 0; i < kTroubleKeys.size(); ++i)
    put(json, kTroubleKeys[i].data(), line.counts[i]);
  if (json.contains("throttled")) json["throttled_ns"] = line.throttled_ns;
  put(json, "frame_p50_ns", line.frames.p50);
  put(json, "frame_p99_ns", line.frames.p99);
  if (line.frames.p99.is(Trust::kPartial)) json["partial"] = true;
  if (const std::optional<Incident>& latest = line.latest) {
    json["latest"] = {{"what", latest->what},
                      {"time_ms", latest->span.from_ns / kMillisecondNs},
                      {"run", printable(latest->run)}};
  }
  return json;
}

Json history_group_json(const HistoryGroup& group) {
  Json json = history_line_json(group.all);
  if (group.value) json["value"] = printable(*group.value);
  json["devices"] = list_of(group.devices, history_line_json);
  return json;
}

}  // namespace

std::string history_json(const FleetHistory& history) {
  Json json = {{"schema", 1},
               {"groups", list_of(history.groups, history_group_json)},
               {"pending_runs", history.pending_runs},
               {"warnings", list_of(history.warnings, printable)}};
  put(json, "tag", printable(history.tag));
  return compact(json);
}

std::string devices_json(const std::vector<DeviceStatus>& devices, int64_t now_wall_ns) {
  return compact({{"schema", 1},
                  {"now_ms", now_wall_ns / kMillisecondNs},
                  {"devices", list_of(devices, status_json)}});
}

std::string runs_json(const std::vector<const StoredRun*>& runs, size_t total) {
  return compact({{"schema", 1}, {"total", total}, {"runs", list_of(runs, stored_run_json)}});
}

}  // namespace jetprof
