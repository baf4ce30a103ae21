#include "platform/find/discovery.h"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace jetprof {
namespace {

void find_user_sensors(Discovery& found) {
  for (const FileProfile& profile : found.board.profiles.files) {
    const File file = found.open(profile.name, {profile.path});
    if (!file || !found.is_free(profile.name)) continue;
    const uint32_t sensor = found.sensor(profile.name, profile.unit);
    found.add(profile.name, [=, scale = profile.scale](SensorOutput& out) {
      if (const auto value = file->number()) out.add(sensor, *value * scale);
    });
  }
}

}  // namespace

uint32_t SensorTable::index(const std::string& name, const std::string& unit) {
  const std::lock_guard lock(mutex_);
  const auto place = std::ranges::find(sensors_, name, &SensorInfo::name);
  const auto index = static_cast<uint32_t>(place - sensors_.begin());
  if (place == sensors_.end() && index < kMaxSensors) sensors_.push_back({name, unit});
  return index;
}

size_t SensorTable::size() const {
  const std::lock_guard lock(mutex_);
  return sensors_.size();
}

void SensorTable::update(std::vector<SensorInfo>& copy) const {
  const std::lock_guard lock(mutex_);
  while (copy.size() < sensors_.size()) copy.push_back(sensors_[copy.size()]);
}

void SensorOutput::add(uint32_t sensor, std::optional<double> value, double divisor) {
  if (value && sensor < kMaxSensors) readings.push_back({sensor, *value / divisor});
}

void SensorOutput::accumulate(uint32_t sensor, double value) {
  const auto earlier = std::ranges::find(readings, sensor, &Reading::sensor);
  if (earlier == readings.end()) return add(sensor, value);
  earlier->value += value;
}

Board::Board(const SensorOptions& options)
    : root(open_sysroot(options)),
      profiles(Profiles::load(options.board_files)),
      identity(identify_board(root, profiles)) {
  memory.power_mode = power_mode_id(root.text(kPowerModeStatus).value_or(""));
}

Discovery::Discovery(Board& searched) : board(searched) {
  hwmon_folders = list("/sys/class/hwmon");
  find_user_sensors(*this);  // First, so that they replace built-in ones of the same name.
  find_nvml(*this);
  find_memory(*this);
  find_processors(*this);
  find_engines(*this);
  find_thermal(*this);
  find_power(*this);
}

File Discovery::open(const std::string& sensor, const std::vector<std::string>& paths) {
  Probe probe{sensor, paths.empty() ? "" : paths[0], ENOENT};
  for (const std::string& path : paths) {
    watch.watch_file(board.root.locate(path));
    if (File file = board.root.open(path)) {
      probe = {sensor, path, 0, std::move(file)};
      break;
    }
    const int error = errno;
    if (probe.error == ENOENT && error != ENOENT) probe = {sensor, path, error};
  }
  probes.push_back(probe);
  return probe.file;
}

File Discovery::open_optional(const std::string& sensor, const std::vector<std::string>& paths) {
  File file = open(sensor, paths);
  const Probe& probe = probes.back();
  // Without root, a file in debugfs is refused whether it exists or not.
  if (!file && (probe.error == ENOENT || probe.path.starts_with(kDebugFs))) probes.pop_back();
  return file;
}

std::vector<std::string> Discovery::list(const std::string& folder, std::string_view prefix) {
  watch.watch_folder(board.root.locate(folder));
  return board.root.list(folder, prefix);
}

std::vector<std::string> Discovery::hwmon(std::string_view name) const {
  std::vector<std::string> folders;
  for (const std::string& folder : hwmon_folders) {
    if (board.root.text(folder + "/name") == name) folders.push_back(folder);
  }
  return folders;
}

uint32_t Discovery::sensor(const std::string& name, const std::string& unit) {
  if (!named_.insert(name).second) return kMaxSensors;
  ++unclaimed_;
  return board.sensors.index(name, unit);
}

void Discovery::add(std::string name, std::function<void(SensorOutput&)> read,
                    int64_t min_period_ns) {
  sources.push_back(
      {std::move(name), std::move(read), std::exchange(unclaimed_, 0), min_period_ns});
}

void Discovery::add_number(const std::string& name, const std::string& unit, const File& file,
                           double divisor, int64_t min_period_ns) {
  if (!file || !is_free(name)) return;
  const uint32_t index = sensor(name, unit);
  add(
      name, [=](SensorOutput& out) { out.add(index, file->number(), divisor); }, min_period_ns);
}

}  // namespace jetprof
