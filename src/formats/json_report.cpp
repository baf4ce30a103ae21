#include "formats/json_report.h"

#include "analysis/notices.h"
#include "formats/json_writer.h"

namespace jetprof {
namespace {

void put_totals(Json& json, const Totals& totals) {
  json["calls"] = totals.calls;
  json["total_ns"] = totals.total_ns;
  if (totals.calls == 0) return;
  json["min_ns"] = totals.min_ns;
  json["max_ns"] = totals.max_ns;
}

void put_timing(Json& json, const Timing& timing) {
  put_totals(json, timing.totals);
  put(json, "p50_ns", timing.percentile_ns(0.5));
  put(json, "p99_ns", timing.percentile_ns(0.99));
  if (json.contains("p50_ns") && timing.partial()) json["partial"] = true;
}

Json named(const ProfileRow& row) {
  Json json = {{"name", valid_utf8(row.title)}};
  put(json, "domain", row.name.domain);
  return json;
}

Json rows_json(const Profile& profile, const std::vector<ProfileRow>& rows) {
  const bool gpu_known = gpu_time_known(profile);
  Json list = Json::array();
  for (const ProfileRow& row : rows) {
    Json json = named(row);
    if (is_gpu(row.name.kind)) json["kind"] = to_string(row.name.kind);
    put_timing(json, row);
    if (row.name.kind == NameKind::kRange && gpu_known) json["gpu_ns"] = row.gpu_ns;
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

std::string json_report(const Profile& profile) {
  Json json = {{"schema", 1}};
  if (profile.span.duration_ns() > 0) json["duration_ns"] = profile.span.duration_ns();
  json["complete"] = profile.complete;
  Json& device = json["device"] = Json::object();
  put(device, "name", profile.run.device.name);
  put(device, "board", profile.run.device.board);
  put(device, "l4t", profile.run.device.l4t);
  put(device, "power_mode", profile.run.device.power_mode);
  json["gpu"] = rows_json(profile, profile.gpu);
  json["api"] = rows_json(profile, profile.api);
  json["ranges"] = rows_json(profile, profile.ranges);
  Json& sensors = json["sensors"] = Json::object();
  for (const auto& [name, s] : profile.sensors) {
    sensors[valid_utf8(name)] = {{"unit", s.unit},
                                 {"samples", s.samples},
                                 {"min", s.min},
                                 {"mean", s.mean()},
                                 {"max", s.max}};
  }
  if (profile.gpu_observed() && profile.span.duration_ns() > 0) {
    const Overlap& o = profile.overlap;
    json["overlap"] = {{"kernel_ns", o.kernel_ns},
                       {"copy_ns", o.copy_ns},
                       {"copy_and_kernel_ns", o.copy_and_kernel_ns},
                       {"concurrent_kernel_ns", o.concurrent_kernel_ns},
                       {"busy_ns", o.busy_ns}};
  }
  json["findings"] = Json::array();
  json["loss"] = {{"shed", profile.loss.shed},
                  {"dropped", profile.loss.dropped},
                  {"late", profile.loss.late},
                  {"unattributed", profile.loss.unattributed},
                  {"missing_windows", profile.missing_windows}};
  if (const auto why = why_no_gpu_data(profile)) {
    json["no_gpu_data"] = {{"reason", why->reason}, {"message", why->message}};
  }
  Json& missing = json["missing"] = Json::array();
  for (const Missing& each : profile.missing) {
    Json& item = missing.emplace_back(Json{{"description", each.description}});
    if (each.span) item.update({{"from_ns", each.span->from_ns}, {"to_ns", each.span->to_ns}});
  }
  json["warnings"] = warnings(profile);
  return dump(json);
}

}  // namespace jetprof
