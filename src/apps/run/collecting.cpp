#include "apps/run/collecting.h"

#include <fmt/format.h>

#include <array>
#include <ctime>
#include <filesystem>
#include <random>

#include "apps/version.h"
#include "capture/capture_file.h"
#include "link/secret.h"
#include "model/error.h"
#include "os/file.h"
#include "store/archive.h"
#include "text/names.h"
#include "text/text.h"

namespace jetprof {
namespace {

constexpr int64_t kHostPatienceNs = 3 * kSecondNs;

// The time sorts runs; the random part tells apart those of boards that boot in 1970.
std::string new_run_id() {
  const time_t now = std::time(nullptr);
  tm utc{};
  gmtime_r(&now, &utc);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", &utc);
  return fmt::format("{}-{:08x}", stamp.data(), std::random_device()());
}

}  // namespace

std::vector<std::string> collecting_settings(const std::vector<std::string>& more) {
  std::vector<std::string> names = {"collect",       "overhead",     "graph-detail", "cupti",
                                    "frame",         "deadline",     "tag",          "send",
                                    "device",        "sysroot",      "board-file",   "token-file",
                                    "sensor-period", "window",       "budget",       "spool",
                                    "spool-size",    "backlog-rate", "encrypt"};
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

CollectorOptions collector_options(const Settings& settings, const std::string& source,
                                   const Sampler& sampler) {
  CollectorOptions options;
  options.run = {.id = new_run_id(),
                 .source = source,
                 .jetprof_version = std::string(version()),
                 .device = device_info(settings),
                 .collect = settings.collect.value_or(CollectLevel::kGpu),
                 .tags = settings.tags,
                 .frame = settings.frames.last,
                 .deadlines_ns = settings.deadlines_ns,
                 .limits = sampler.limits(),
                 .more_frames = settings.frames.more};
  options.aggregator.window_ns = settings.window_ns.value_or(options.aggregator.window_ns);
  if (!settings.frames.last.empty())
    options.aggregator.is_frame = name_matcher(settings.frames.last, settings.frames.more);
  options.budget_bytes_per_s = settings.budget_bytes_per_s.value_or(options.budget_bytes_per_s);
  options.sensor_period_ns = settings.sensor_period_ns;
  return options;
}

DeliveryOptions delivery_options(const Settings& settings) {
  DeliveryOptions options;
  options.send = settings.send;
  if (!settings.send.empty()) {
    options.token = read_token(settings.token_file);
    options.encrypt = settings.encrypt;
    options.spool_dir = settings.spool;
  }
  options.spool_cap_bytes = settings.spool_bytes.value_or(options.spool_cap_bytes);
  options.backlog_bytes_per_s = settings.backlog_bytes_per_s.value_or(options.backlog_bytes_per_s);
  return options;
}

DeliveryOptions passing_delivery_options(const Settings& settings) {
  DeliveryOptions options = delivery_options(settings);
  // One for each host, so that what was meant for one is not later sent to another.
  if (options.spool_dir.empty() && !options.send.empty()) {
    options.spool_dir = state_folder() + "/spool/" + safe_file_name(options.send);
  }
  return options;
}

void check_replaceable(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
  const std::optional<std::string> head = read_file(path, 4096);
  if (!head) {
    throw Error(fmt::format("{} exists and cannot be read: {}; remove it, or give -o another name.",
                            path, errno_text()));
  }
  if (head->empty() || looks_like_capture(*head)) return;
  throw Error(path + " exists and is not a capture; remove it, or give -o another name.");
}

std::string state_folder() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_STATE_HOME", "/jetprof"}, {"HOME", "/.local/state/jetprof"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && folder[0] == '/') return std::string(folder) + below;
  }
  return fmt::format("/var/tmp/jetprof-{}", getuid());
}

void say_on_stderr(const std::string& sentence) {
  write_all(STDERR_FILENO, "jetprof: " + printable(sentence) + "\n");
}

RunSinks::RunSinks(const DeliveryOptions& options, std::vector<RecordSink*> also, Say say)
    : delivery_(options), send_(options.send), also_(std::move(also)), say_(std::move(say)) {}

void RunSinks::write(const Record& record) {
  delivery_.write(record);
  for (RecordSink* sink : also_) sink->write(record);
  watchers_.write(record);
  // A connection that is only just being made is no trouble.
  const auto* summary = std::get_if<Summary>(&record);
  if (summary != nullptr && summary->time_ns >= kSecondNs) say_if_new(delivery_.status().error);
}

void RunSinks::say_if_new(const std::string& error) {
  if (error != told_error_ && !error.empty()) say_(error);
  told_error_ = error;
}

std::string RunSinks::status() const {
  const DeliveryStatus now = delivery_.status();
  std::string text;
  if (!now.capture_path.empty()) text += "capture    " + printable(now.capture_path) + "\n";
  if (!send_.empty()) {
    text += fmt::format("host       {}, {}, {} bytes to send\n", printable(send_),
                        now.connected ? "connected" : "not connected", now.backlog_bytes);
  }
  text += fmt::format("written    {} bytes, {} given up\n", now.encoded_bytes, now.dropped_bytes);
  if (!now.error.empty()) text += "trouble    " + printable(now.error) + "\n";
  return text;
}

void RunSinks::finish() {
  const DeliveryStatus last = delivery_.finish(kHostPatienceNs);
  if (last.dropped_bytes == 0) say_if_new(last.error);
  if (!last.capture_path.empty()) say_("The capture is " + last.capture_path);
  if (!last.left_behind.empty()) {
    say_(last.left_behind);
  } else if (!send_.empty() && last.error.empty() && last.dropped_bytes == 0) {
    say_("Everything was stored by " + send_ + ".");
  }
  if (last.dropped_bytes > 0) {
    say_(fmt::format("What was stored is incomplete: {:.1f} kB found no room. {}",
                     static_cast<double>(last.dropped_bytes) / 1000,
                     last.error.empty() ? "Free some space, or raise --spool-size." : last.error));
  }
}

}  // namespace jetprof
