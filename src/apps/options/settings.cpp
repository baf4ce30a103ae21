#include "apps/options/settings.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>
#include <stdexcept>

#include "model/error.h"
#include "model/units.h"
#include "platform/xml.h"
#include "text/deadline.h"
#include "text/text.h"
#include "text/words.h"

namespace jetprof {
namespace {

// One kind of value, and where it goes.
struct Value {
  std::string meta;
  std::string expected;  // Follows "give".
  std::function<bool(Settings&, const std::string&)> take;
  bool is_path = false;  // In the file, it is relative to the file.
  bool repeats = false;
  // Set if a stronger source replaces the values, and does not add to them. Its variable holds one.
  void (*clear)(Settings&) = nullptr;
};

struct Setting {
  std::string name;
  Value value;
  std::string help;
  std::string flag = "--" + name;
};

// "64 MB" is "64MB", but "1 5s" stays wrong.
std::string without_spaces(std::string_view text) {
  const size_t unit = std::min(text.find_first_not_of("0123456789. "), text.size());
  return std::string(trimmed(text.substr(0, unit))).append(text.substr(unit));
}

Value text(std::string Settings::*member, const std::string& meta) {
  return {meta, "", [=](Settings& settings, const std::string& given) {
            settings.*member = given;
            return true;
          }};
}

// Its flag takes no value.
Value on_or_off(bool Settings::*member) {
  return {"", "true or false", [=](Settings& settings, const std::string& given) {
            const std::string word = lower_case(given);
            settings.*member = word == "true" || word == "1" || word == "yes" || word == "on";
            return settings.*member || word == "false" || word == "0" || word == "no" ||
                   word == "off";
          }};
}

Value path(std::string Settings::*member, const std::string& meta) {
  Value value = text(member, meta);
  value.is_path = true;
  return value;
}

// Only its shape. Whether the host exists is for the link to say, when it tries.
Value address(std::string Settings::*member, const std::string& meta) {
  const auto take = [=](Settings& settings, const std::string& given) {
    settings.*member = given;
    const size_t colon = given.rfind(':');
    const bool has_port = colon != std::string::npos &&
                          (given.find(':') == colon || (colon > 0 && given[colon - 1] == ']'));
    const int64_t port = has_port ? whole_number(given.substr(colon + 1)).value_or(-1) : 0;
    return given.find_first_of("/ \t\n") == std::string::npos && port >= 0 && port <= 65535;
  };
  return {meta, meta + ", with a port up to 65535", take};
}

Value duration(std::optional<int64_t> Settings::*member, const char* least, const char* most) {
  const auto take = [=](Settings& settings, const std::string& given) {
    const auto ns = settings.*member = parse_duration_ns(without_spaces(given));
    return ns && ns >= parse_duration_ns(least) && ns <= parse_duration_ns(most);
  };
  return {"TIME", fmt::format("a time with its unit, from {} to {}", least, most), take};
}

Value size(std::optional<uint64_t> Settings::*member, const char* least) {
  const auto take = [=](Settings& settings, const std::string& given) {
    settings.*member = parse_size_bytes(without_spaces(given));
    return settings.*member >= parse_size_bytes(least);
  };
  return {"SIZE", fmt::format("a size like 64MB, of at least {}", least), take};
}

Value rate(std::optional<uint64_t> Settings::*member) {
  const auto take = [=](Settings& settings, const std::string& given) {
    const std::string amount = given.substr(0, given.size() - (given.ends_with("/s") ? 2 : 0));
    return size(member, "1kB").take(settings, amount);
  };
  return {"SIZE/s", "a rate like 32kB/s, of at least 1kB/s", take};
}

bool take_sysroot(Settings& settings, const std::string& given) {
  settings.sensors.sysroot = given;
  return true;
}

bool take_board_file(Settings& settings, const std::string& given) {
  // The first file wins, and the strongest source is taken last.
  settings.sensors.board_files.insert(settings.sensors.board_files.begin(), given);
  return !given.empty();
}

bool take_collect(Settings& settings, const std::string& given) {
  settings.collect = parse_collect_level(lower_case(given));
  return settings.collect.has_value();
}

bool take_overhead(Settings& settings, const std::string& given) {
  settings.overhead_percent =
      decimal_number(trimmed(given.substr(0, given.size() - (given.ends_with('%') ? 1 : 0))));
  return settings.overhead_percent >= 0.01 && settings.overhead_percent <= 100;
}

bool take_deadline(Settings& settings, const std::string& given) {
  const std::optional<Deadline> deadline = parse_deadline(given);
  if (!deadline || deadline->name.empty()) return false;
  settings.deadlines_ns[deadline->name] = deadline->ns;
  return true;
}

Value frame_names() {
  const auto take = [](Settings& settings, const std::string& given) {
    settings.frames.add(given);
    return true;
  };
  return {"NAME", "", take, false, true, [](Settings& settings) { settings.frames = {}; }};
}

bool take_tag(Settings& settings, const std::string& given) {
  const size_t equals = given.find('=');
  const std::string key(trimmed(given.substr(0, equals)));
  if (equals == std::string::npos || key.empty()) return false;
  settings.tags[key] = trimmed(given.substr(equals + 1));
  return true;
}

const std::vector<Setting>& table() {
  using S = Settings;
  // clang-format off
  static const std::vector<Setting> all = {
      {"device", text(&S::device, "NAME"), "This device's name (host name and serial number)"},
      {"sysroot", {"DIR", "", take_sysroot, true}, "Where /sys, /proc, /etc and /var are read"},
      {"board-file", {"FILE", "an XML file", take_board_file, true, true},
       "Describes a further board, rail or sensor"},
      {"sensor-period", duration(&S::sensor_period_ns, "10ms", "2s"),
       "Between samples (100ms while a program is traced, else 1s)"},
      {"collect", {"LEVEL", "sensors, ranges, light, gpu or api", take_collect},
       "sensors, ranges, light, gpu or api: each sees more (gpu)"},
      {"overhead", {"PCT", "a percentage from 0.01 to 100", take_overhead},
       "What --collect light may take of the program's time (1)"},
      {"graph-detail", on_or_off(&S::graph_detail),
       "Gives the shares of a graph's nodes and ranges; needs CUPTI"},
      {"cupti", path(&S::cupti, "LIB"), "The libcupti to use"},
      {"frame", frame_names(), "The range or kernel that marks a frame; may be repeated"},
      {"deadline", {"NAME=TIME", "a range and a time, like infer=33ms", take_deadline, false, true},
       "A range that takes longer is a miss, and saves a snapshot"},
      {"tag", {"KEY=VALUE", "a key and a value, like build=42", take_tag, false, true},
       "Kept with the run"},
      {"window", duration(&S::window_ns, "10ms", "1h"), "The length of one summary (1s)"},
      {"budget", rate(&S::budget_bytes_per_s), "Windows lengthen to stay under this (32kB/s)"},

      {"send", address(&S::send, "HOST:PORT"), "Stream to this jetprof-recv"},
      {"token-file", path(&S::token_file, "FILE"), "Holds the shared secret, like JETPROF_TOKEN"},
      {"encrypt", on_or_off(&S::encrypt), "Stream only over TLS 1.3, keyed from the secret"},
      {"spool", path(&S::spool, "DIR"), "Keeps what the host has not yet stored"},
      {"spool-size", size(&S::spool_bytes, "1kB"), "Past this, the spool's oldest data goes"},
      {"backlog-rate", rate(&S::backlog_bytes_per_s), "The cap on catching up after an outage"},

      {"out", path(&S::out, "DIR"), "The folder for captures"},
      {"rotate-size", size(&S::rotate_bytes, "1kB"), "Start a new capture file at this size"},
      {"rotate-time", duration(&S::rotate_ns, "1s", "365d"), "Start a new capture file this often"},
      {"socket", path(&S::socket, "PATH"), "The daemon's socket"},
      {"group", text(&S::group, "NAME"), "Its members may attach to the daemon and control it"},

      {"listen", address(&S::listen, "ADDR:PORT"), "Where devices connect"},
      {"http", address(&S::http, "ADDR:PORT"), "Where the dashboard and /metrics are served"},
      {"read-token-file", path(&S::read_token_file, "FILE"),
       "Holds the read-only secret for the dashboard and /metrics"},
      {"recv-out", path(&S::recv_out, "DIR"), "The folder for captures", "--out"},
      {"retention", duration(&S::retention_ns, "1s", "3650d"), "Delete captures older than this"},
      {"retention-size", size(&S::retention_bytes, "1kB"), "Delete the oldest captures past this"},
  };
  // clang-format on
  return all;
}

const Setting* find_setting(const std::string& name) {
  const auto found = std::ranges::find(table(), name, &Setting::name);
  return found == table().end() ? nullptr : &*found;
}

void take_value(const Setting& setting, const std::string& source, const std::string& given,
                Settings& settings) {
  if (setting.value.take(settings, given)) return;
  throw Error(fmt::format("{} cannot be '{}'; give {}.", source, given, setting.value.expected));
}

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// Never the current folder: jetprof often runs as root, and the file can name a library to load.
std::string usual_file() {
  std::string folder = environment("XDG_CONFIG_HOME");
  if (folder.empty() && !environment("HOME").empty()) folder = environment("HOME") + "/.config";
  for (const std::string& parent : {folder, std::string("/etc")}) {
    std::string file = parent + "/jetprof/jetprof.xml";
    if (!parent.empty() && access(file.c_str(), F_OK) == 0) return file;
  }
  return {};
}

const Setting& setting_of(const XmlElement& element) {
  const Setting* setting = find_setting(element.name);
  if (setting == nullptr) {
    const auto guess = nearest_word(lower_case(element.name), setting_names());
    element.refuse(fmt::format("there is no setting <{}>; {}", element.name,
                               guess ? "did you mean <" + *guess + ">?"
                                     : std::string("the manual's settings page lists them.")));
  }
  if (element.text.empty() || !element.children.empty() || !element.attributes.empty()) {
    element.refuse(fmt::format("<{0}> must hold a value and nothing else; write <{0}>{1}</{0}>.",
                               element.name,
                               setting->value.meta.empty() ? "true" : setting->value.meta));
  }
  return *setting;
}

void apply_file(const std::vector<std::string>& wanted, Settings& settings) {
  const XmlElement root = read_xml(settings.file, "jetprof");
  root.allow_attributes({});
  const std::string folder = settings.file.substr(0, settings.file.rfind('/') + 1);
  Settings unused;
  std::set<std::string> seen;
  for (const XmlElement& element : root.children) {
    const Setting& setting = setting_of(element);
    if (!seen.insert(setting.name).second && !setting.value.repeats) {
      element.refuse(fmt::format("<{}> is set a second time; keep one of the two.", setting.name));
    }
    const bool is_relative = setting.value.is_path && !element.text.starts_with('/');
    take_value(setting, fmt::format("{}: <{}>", element.where, element.name),
               is_relative ? folder + element.text : element.text,
               std::ranges::count(wanted, setting.name) > 0 ? settings : unused);
  }
}

void apply_variable(const Setting& setting, Settings& settings) {
  std::string variable = "JETPROF_" + upper_case(setting.name);
  std::ranges::replace(variable, '-', '_');
  const std::string all = environment(variable);
  if (setting.value.clear != nullptr && !all.empty()) setting.value.clear(settings);
  const bool is_list = setting.value.repeats && setting.value.clear == nullptr;
  for (size_t start = 0; start < all.size();) {
    const size_t end = std::min(is_list ? all.find(',', start) : all.size(), all.size());
    take_value(setting, variable, all.substr(start, end - start), settings);
    start = end + 1;
  }
}

}  // namespace

SettingFlags::SettingFlags(Flags& flags, std::vector<std::string> names)
    : names_(std::move(names)) {
  for (const std::string& name : names_) {
    const Setting* setting = find_setting(name);
    if (setting == nullptr) throw std::logic_error("no setting is called " + name);
    const auto take = [this, name](const std::string& given) { given_.emplace_back(name, given); };
    if (setting->value.meta.empty()) {
      flags.flag(
          setting->flag, [take](bool on) { take(on ? "true" : "false"); }, setting->help);
    } else {
      flags.each(setting->flag, setting->value.meta, take, setting->help);
    }
  }
  flags.text("--config", "FILE", config_, "Read settings from this jetprof.xml");
}

Settings SettingFlags::read() const {
  Settings settings;
  settings.file = config_.empty() ? environment("JETPROF_CONFIG") : config_;
  if (settings.file.empty()) settings.file = usual_file();
  if (!settings.file.empty()) apply_file(names_, settings);
  // The secret itself is no setting, but as a variable it too beats the file.
  if (!environment("JETPROF_TOKEN").empty()) settings.token_file.clear();
  for (const std::string& name : names_) {
    const Setting& setting = *find_setting(name);
    apply_variable(setting, settings);
    if (setting.value.clear != nullptr && given(name)) setting.value.clear(settings);
  }
  for (const auto& [name, value] : given_) {
    const Setting& setting = *find_setting(name);
    take_value(setting, setting.flag, value, settings);
  }
  return settings;
}

bool SettingFlags::given(const std::string& name) const {
  return std::ranges::any_of(given_, [&](const auto& flag) { return flag.first == name; });
}

std::vector<std::string> setting_names() {
  std::vector<std::string> names;
  for (const Setting& setting : table()) names.push_back(setting.name);
  return names;
}

DeviceInfo device_info(const Settings& settings) {
  DeviceInfo device = identify_device(settings.sensors);
  if (!settings.device.empty()) device.name = settings.device;
  return device;
}

}  // namespace jetprof
