#include "platform/tegrastats_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <optional>

#include "model/units.h"
#include "platform/profiles.h"
#include "platform/sysroot.h"
#include "platform/words.h"

namespace jetprof {

class TegrastatsWriter::Values {
 public:
  Values(const Sample& sample, const std::vector<SensorInfo>& sensors) {
    for (const Reading& reading : sample.readings)
      all_[sensors[reading.sensor].name] = reading.value;
  }

  bool has(const std::string& name) const { return all_.contains(name); }
  double exact(const std::string& name) const { return all_.at(name); }
  // tegrastats cuts the decimals off.
  int64_t whole(const std::string& name) const {
    return static_cast<int64_t>(std::clamp(exact(name), -1e15, 1e15));
  }

  // "7%@114", "7%" or "@114"
  std::string activity(const std::string& part) const {
    return (has(part + ".load") ? fmt::format("{}%", whole(part + ".load")) : "") +
           (has(part + ".clock") ? fmt::format("@{}", whole(part + ".clock")) : "");
  }

  std::string memory() const {
    std::string text;
    if (has("ram.used")) text += fmt::format(" RAM {}/{}MB", whole("ram.used"), whole("ram.total"));
    if (has("ram.used") && has("lfb.size")) {
      const int64_t kb = whole("lfb.size");
      text += fmt::format(" (lfb {}x{}{}B)", whole("lfb.blocks"), kb < 1024 ? kb : kb / 1024,
                          kb < 1024 ? 'k' : 'M');
    }
    if (has("swap.used") && whole("swap.total") > 0) {
      text += fmt::format(" SWAP {}/{}MB", whole("swap.used"), whole("swap.total"));
      if (has("swap.cached")) text += fmt::format(" (cached {}MB)", whole("swap.cached"));
    }
    if (has("iram.used") && has("iram.total")) {
      text += fmt::format(" IRAM {}/{}kB", whole("iram.used"), whole("iram.total"));
      if (has("iram.lfb")) text += fmt::format("(lfb {}kB)", whole("iram.lfb"));
    }
    return text;
  }

 private:
  std::map<std::string_view, double> all_;
};

TegrastatsWriter::TegrastatsWriter(const SensorOptions& options) {
  const Sysroot root = open_sysroot(options);
  const Profiles profiles = Profiles::load(options.board_files);
  if (const BoardProfile* board = identify_board(root, profiles).profile) gpcs_ = board->gpcs;
  const std::string release = l4t_release(root);
  release_ = static_cast<int>(whole_number(release.substr(0, release.find('.'))).value_or(36));
}

const TegrastatsWriter::History& TegrastatsWriter::remember(const std::string& name, double value) {
  History& history = history_[name];
  history.peak = history.count++ == 0 ? value : std::max(history.peak, value);
  history.sum += value;
  history.last = value;
  return history;
}

std::string TegrastatsWriter::cores(const Values& values, const std::vector<SensorInfo>& sensors) {
  int64_t count = 0;
  for (const SensorInfo& sensor : sensors) {
    const std::string_view part = std::string_view(sensor.name).substr(0, sensor.name.find('.'));
    if (const auto core = number_between(part, "cpu"); core && *core < 1024) {
      count = std::max(count, *core + 1);
    }
  }
  std::vector<std::string> entries;
  for (int64_t core = 0; core < count; ++core) {
    const std::string load = fmt::format("cpu{}.load", core);
    const std::string clock = fmt::format("cpu{}.clock", core);
    if (values.has(load)) remember(load, values.exact(load));
    // The kernel counts in hundredths of a second. When none has passed, the last load still holds.
    const bool all_online = values.has("cores.online") && values.whole("cores.online") == count;
    if (!values.has(load) && !values.has(clock) && !all_online) {
      entries.emplace_back("off");
      continue;
    }
    entries.push_back(fmt::format("{}%", static_cast<int64_t>(history_[load].last)));
    if (values.has(clock)) entries.back() += fmt::format("@{}", values.whole(clock));
  }
  return entries.empty() ? "" : fmt::format(" CPU [{}]", fmt::join(entries, ","));
}

std::string TegrastatsWriter::gpu(const Values& values) const {
  std::string text = values.activity("gpu");
  if (text.empty()) return text;
  if (release_ >= 35 && values.has("gpu.clock")) {
    std::vector<int64_t> clocks;
    for (int gpc = 0; gpc < gpcs_; ++gpc) {
      const std::string name = fmt::format("gpc{}.clock", gpc);
      clocks.push_back(values.whole(values.has(name) ? name : "gpu.clock"));
    }
    text = fmt::format("{}@[{}]", text.substr(0, text.find('@')), fmt::join(clocks, ","));
  }
  return " GR3D_FREQ " + text;
}

std::string TegrastatsWriter::engine(const Values& values, const std::string& name,
                                     std::string label) const {
  if (!values.has(name)) return {};
  if (values.exact(name) == 0) return release_ >= 36 ? fmt::format(" {} off", label) : "";
  if (label == "VIC" && release_ < 36) label = "VIC_FREQ";
  const std::string part = name.substr(0, name.rfind('.'));
  if (values.has(part + ".load") || (release_ >= 38 && label.ends_with("_FREQ"))) {
    return fmt::format(" {} {}", label, values.activity(part));
  }
  return fmt::format(" {} {}", label, values.whole(name));
}

std::string TegrastatsWriter::zone(const Values& values, const std::string& name,
                                   const std::string& label) {
  if (!values.has(name)) return release_ == 35 ? fmt::format(" {}@-256C", label) : "";
  const History& history = remember(name, values.exact(name));
  return fmt::format(" {}@{}C", label, history.last) +
         (release_ >= 39 ? fmt::format("/{}C", history.peak) : "");
}

std::string TegrastatsWriter::rail(const Values& values, const std::string& name,
                                   const std::string& label) {
  if (!values.has(name)) return {};
  const History& history = remember(name, static_cast<double>(values.whole(name)));
  const char* unit = release_ >= 34 ? "mW" : "";
  const double mean = std::trunc(history.sum / static_cast<double>(history.count));
  return fmt::format(" {} {:.0f}{}/{:.0f}{}", label, history.last, unit, mean, unit) +
         (release_ >= 39 ? fmt::format("/{:.0f}mW", history.peak) : "");
}

std::string TegrastatsWriter::line(const Sample& sample, const std::vector<SensorInfo>& sensors,
                                   const std::map<std::string, std::string>& labels,
                                   int64_t wall_ns) {
  const Values values(sample, sensors);
  std::string text;
  if (release_ >= 34) {
    const time_t seconds = wall_ns / kSecondNs;
    tm local{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), " %m-%d-%Y %H:%M:%S", localtime_r(&seconds, &local));
    text = stamp.data();
  }
  text += values.memory() + cores(values, sensors);
  if (values.has("emc.clock")) text += " EMC_FREQ " + values.activity("emc");
  text += gpu(values);
  std::string audio;
  std::string zones;
  std::string rails;
  for (const SensorInfo& sensor : sensors) {
    const auto label = labels.find(sensor.name);
    if (label == labels.end()) continue;
    if (sensor.name.starts_with("temp.")) {
      zones += zone(values, sensor.name, label->second);
    } else if (sensor.name.starts_with("power.")) {
      rails += rail(values, sensor.name, label->second);
    } else {
      (label->second == "APE" ? audio : text) += engine(values, sensor.name, label->second);
    }
  }
  return std::string(trimmed(text + audio + zones + rails));
}

}  // namespace jetprof
