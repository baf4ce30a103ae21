#include "platform/tegrastats/tegrastats_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <type_traits>

#include "model/units.h"
#include "platform/profiles.h"
#include "platform/sysroot.h"
#include "text/words.h"

namespace jetprof {
namespace {

int64_t truncated(double value) { return static_cast<int64_t>(std::clamp(value, -1e15, 1e15)); }

}  // namespace

int64_t TegrastatsWriter::Cell::whole() const { return truncated(last); }

TegrastatsWriter::TegrastatsWriter(const SensorOptions& options, const Sampler& sampler)
    : sampler_(sampler) {
  const Sysroot root = open_sysroot(options);
  const Profiles profiles = Profiles::load(options.board_files);
  if (const BoardProfile* board = identify_board(root, profiles).profile) gpcs_ = board->gpcs;
  const std::string release = l4t_release(root);
  release_ = static_cast<int>(whole_number(release.substr(0, release.find('.'))).value_or(36));
}

template <typename... Parts>
void TegrastatsWriter::put(const Parts&... parts) {
  const auto put_one = [this]<typename Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, Cell>) {
      put(part.whole());
    } else if constexpr (std::is_arithmetic_v<Part>) {
      std::array<char, 32> digits;
      text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part).ptr);
    } else {
      text_ += part;
    }
  };
  (put_one(parts), ...);
}

void TegrastatsWriter::add_memory() {
  fields_.emplace_back([this, &used = cells_["ram.used"], &total = cells_["ram.total"],
                        &blocks = cells_["lfb.blocks"], &size = cells_["lfb.size"]] {
    if (!used) return;
    put(" RAM ", used, "/", total, "MB");
    if (size && size.last < 1024) put(" (lfb ", blocks, "x", size, "kB)");
    if (size && size.last >= 1024) put(" (lfb ", blocks, "x", size.whole() / 1024, "MB)");
  });
  fields_.emplace_back([this, &used = cells_["swap.used"], &total = cells_["swap.total"],
                        &cached = cells_["swap.cached"]] {
    if (!used || total.last == 0) return;
    put(" SWAP ", used, "/", total, "MB");
    if (cached) put(" (cached ", cached, "MB)");
  });
  fields_.emplace_back([this, &used = cells_["iram.used"], &total = cells_["iram.total"],
                        &largest = cells_["iram.lfb"]] {
    if (used && total) put(" IRAM ", used, "/", total, "kB");
    if (used && total && largest) put("(lfb ", largest, "kB)");
  });
}

void TegrastatsWriter::add_cores(const std::vector<SensorInfo>& sensors) {
  int64_t count = 0;
  for (const SensorInfo& sensor : sensors) {
    const auto core = number_between(sensor.name.substr(0, sensor.name.find('.')), "cpu");
    if (core && *core < 1024) count = std::max(count, *core + 1);
  }
  for (int64_t core = 0; core < count; ++core) {
    const std::string name = "cpu" + std::to_string(core);
    fields_.emplace_back([this, core, count, &load = cells_[name + ".load"],
                          &clock = cells_[name + ".clock"], &online = cells_["cores.online"]] {
      put(core == 0 ? " CPU [" : ",");
      // The kernel counts in hundredths of a second. When none has passed, the last load holds.
      if (load || clock || (online && online.whole() == count)) {
        put(load, "%");
      } else {
        put("off");
      }
      if (clock) put("@", clock);
      if (core == count - 1) put("]");
    });
  }
}

void TegrastatsWriter::add_emc_and_gpu() {
  fields_.emplace_back([this, &load = cells_["emc.load"], &clock = cells_["emc.clock"]] {
    if (clock && load) put(" EMC_FREQ ", load, "%@", clock);
    if (clock && !load) put(" EMC_FREQ @", clock);
  });
  std::vector<const Cell*> gpcs;
  for (int i = 0; i < gpcs_; ++i) gpcs.push_back(&cells_["gpc" + std::to_string(i) + ".clock"]);
  fields_.emplace_back([this, gpcs, &load = cells_["gpu.load"], &clock = cells_["gpu.clock"]] {
    // After a 0 the load is not read for a while, and scripts expect it on every line.
    // Thor, the one board with three GPCs, has none in its line.
    const bool has_load = gpcs.size() < 3 && (load || (load.count > 0 && load.last == 0));
    if (has_load || clock) put(" GR3D_FREQ ");
    if (has_load) put(load, "%");
    if (!clock) return;
    if (release_ < 35) return put("@", clock);
    for (const Cell* gpc : gpcs) put(gpc == gpcs[0] ? "@[" : ",", *gpc ? *gpc : clock);
    put("]");
  });
}

void TegrastatsWriter::add_engine(const std::string& name, std::string label) {
  if (label == "VIC" && release_ < 36) label = "VIC_FREQ";
  const char* sign = release_ >= 38 && label.ends_with("_FREQ") ? " @" : " ";
  fields_.emplace_back([this, label, sign, &clock = cells_[name],
                        &load = cells_[name.substr(0, name.rfind('.')) + ".load"]] {
    if (!clock) return;
    if (clock.last == 0) {
      if (release_ >= 36) put(" ", label, " off");
    } else if (load) {
      put(" ", label, " ", load, "%@", clock);
    } else {
      put(" ", label, sign, clock);
    }
  });
}

void TegrastatsWriter::add_zone(const std::string& name, const std::string& label) {
  fields_.emplace_back([this, label, &zone = cells_[name]] {
    if (!zone && release_ == 35) put(" ", label, "@-256C");
    if (zone) put(" ", label, "@", zone.last, "C");
    if (zone && release_ >= 39) put("/", zone.peak, "C");
  });
}

void TegrastatsWriter::add_rail(const std::string& name, const std::string& label) {
  const char* unit = release_ >= 34 ? "mW" : "";
  fields_.emplace_back([this, label, unit, &rail = cells_[name]] {
    if (!rail) return;
    put(" ", label, " ", rail, unit, "/", truncated(rail.sum / static_cast<double>(rail.count)),
        unit);
    if (release_ >= 39) put("/", truncated(rail.peak), unit);
  });
}

void TegrastatsWriter::lay_out(const std::vector<SensorInfo>& sensors) {
  by_sensor_.clear();
  for (const SensorInfo& sensor : sensors) by_sensor_.push_back(&cells_[sensor.name]);
  fields_.clear();
  add_memory();
  add_cores(sensors);
  add_emc_and_gpu();
  const std::map<std::string, std::string> labels = sampler_.labels();
  const auto add_all = [&](auto is_wanted, auto add) {
    for (const SensorInfo& sensor : sensors) {
      const auto label = labels.find(sensor.name);
      if (label != labels.end() && is_wanted(sensor)) (this->*add)(sensor.name, label->second);
    }
  };
  const auto is_audio = [](const SensorInfo& sensor) { return sensor.name == "ape.clock"; };
  add_all([&](auto& s) { return s.unit == "MHz" && !is_audio(s); }, &TegrastatsWriter::add_engine);
  add_all(is_audio, &TegrastatsWriter::add_engine);
  add_all([](auto& s) { return s.name.starts_with("temp."); }, &TegrastatsWriter::add_zone);
  add_all([](auto& s) { return s.name.starts_with("power."); }, &TegrastatsWriter::add_rail);
}

std::string_view TegrastatsWriter::line(const Sample& sample,
                                        const std::vector<SensorInfo>& sensors, int64_t wall_ns) {
  if (by_sensor_.size() != sensors.size()) lay_out(sensors);
  for (Cell* cell : by_sensor_) cell->in_sample = false;
  for (const auto [sensor, value] : sample.readings) {
    Cell& cell = *by_sensor_[sensor];
    cell = {true, value, cell.sum + value, cell.count == 0 ? value : std::max(cell.peak, value),
            cell.count + 1};
  }
  text_.clear();
  if (release_ >= 34) {
    const time_t seconds = wall_ns / kSecondNs;
    tm local{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "%m-%d-%Y %H:%M:%S", localtime_r(&seconds, &local));
    text_ = stamp.data();
  }
  for (const auto& field : fields_) field();
  return trimmed(text_);
}

}  // namespace jetprof
