#include "agent/settings.h"

#include <cstdio>
#include <cstdlib>

#include "os/clock.h"
#include "ring/handover.h"
#include "ring/name_store.h"

namespace jetprof::agent {
namespace {

constexpr float kUsualOverheadShare = 0.01F;

const char* variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

int64_t number(const char* name) {
  int64_t value = 0;
  for (const char* digit = variable(name); *digit >= '0' && *digit <= '9'; ++digit) {
    if (value > INT64_MAX / 10 - 1) return 0;
    value = value * 10 + (*digit - '0');
  }
  return value;
}

}  // namespace

bool Settings::names_frame(std::string_view domain, std::string_view range) const {
  const auto fits = [range](std::string_view typed) {
    if (!typed.ends_with('*')) return range == typed;
    typed.remove_suffix(1);
    return range.starts_with(typed);
  };
  for (const char *line = frames.data(), *end = nullptr;
       (end = std::strchr(line, ring::kFrameSeparator)) != nullptr; line = end + 1) {
    const std::string_view typed(line, end);
    const bool has_domain = typed.starts_with(domain) && line[domain.size()] == ':';
    if (fits(typed) || (has_domain && fits({line + domain.size() + 1, end}))) return true;
  }
  return false;
}

Settings read_settings() {
  Settings settings{};
  std::snprintf(settings.socket.data(), settings.socket.size(), "%s",
                variable(ring::kSocketVariable));
  if (!settings.for_daemon()) {
    std::snprintf(settings.run_socket.data(), settings.run_socket.size(), "%s",
                  variable(ring::kRunSocketVariable));
    settings.run_network = static_cast<uint64_t>(number(ring::kRunNetworkVariable));
  }
  std::snprintf(settings.cupti.data(), settings.cupti.size(), "%s", variable(ring::kCuptiVariable));
  std::snprintf(settings.frames.data(), settings.frames.size(), "%s",
                variable(ring::kFramesVariable));
  settings.overhead_share = *variable(ring::kOverheadVariable) == '\0'
                                ? kUsualOverheadShare
                                : static_cast<float>(number(ring::kOverheadVariable)) / 1e6F;
  settings.level =
      parse_collect_level(variable(ring::kCollectVariable)).value_or(CollectLevel::kGpu);
  settings.ring_bytes = static_cast<uint64_t>(number(ring::kRingBytesVariable));
  if (!ring::is_valid_ring_size(settings.ring_bytes)) settings.ring_bytes = ring::kDefaultRingBytes;
  settings.graph_detail = number(ring::kGraphDetailVariable) == 1;
  settings.always_flush = number(ring::kFlushVariable) == 1;
  settings.handle_signals = number(ring::kNoHandlersVariable) != 1;
  const std::string_view api = variable(ring::kApiTraceVariable);
  settings.record_runtime_calls = api != "none" && api != "driver";
  settings.record_driver_calls = api != "none" && api != "runtime";
  settings.counters = static_cast<CounterSet>(number(ring::kCountersVariable)) & kEveryCounter;
  std::snprintf(settings.counter_kernels.data(), settings.counter_kernels.size(), "%s",
                variable(ring::kCounterKernelsVariable));
  settings.counter_launch = static_cast<uint64_t>(number(ring::kCounterLaunchVariable));

  std::string_view region = variable(ring::kRegionVariable);
  settings.profiler_calls_gate = region.starts_with("profiler");
  if (region == "profiler") settings.first_gate = ring::kOutsideRegion;
  if (constexpr std::string_view kRange = "range="; region.starts_with(kRange)) {
    region.remove_prefix(kRange.size());
    settings.region_range_hash = ring::hash_text(region);
    settings.first_gate = ring::kOutsideRegion;
  }
  if (monotonic_ns() < number(ring::kStartNsVariable)) settings.first_gate |= ring::kPaused;
  return settings;
}

}  // namespace jetprof::agent
