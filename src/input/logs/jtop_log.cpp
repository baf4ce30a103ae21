#include "input/logs/jtop_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "input/logs/sensor_log.h"
#include "input/text/table_layout.h"
#include "model/error.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr auto kJtopTitles = std::to_array<std::string_view>(
    {"time", "uptime", "cpu1", "cpu2", "ram", "swap", "emc", "gpu", "temp cpu", "temp gpu",
     "power tot", "power cur", "jetson clocks", "nvp model"});
constexpr auto kEnginePrefixes = std::to_array<std::string_view>(
    {"ape", "dla", "nvenc", "msenc", "nvdec", "nvjpg", "ofa", "pva", "vic"});

enum class Meaning : uint8_t { kNothing, kPlain, kTemperature, kShare, kEmcLoad, kEngine, kSwitch };

struct JtopColumn {
  Meaning meaning = Meaning::kNothing;
  std::string sensor;
  std::string_view unit;
};

JtopColumn meaning_of(const TableColumn& column) {
  const std::string title = column.title.substr(0, column.title.find(" %"));
  const std::string part =
      plain_name(trimmed(column.heading.substr(column.heading.find_first_of(" _") + 1)));
  if (const auto core = number_between(title, "cpu"); core > 0)
    return {Meaning::kPlain, fmt::format("cpu{}.load", core.value_or(1) - 1), "%"};
  if (title == "gpu" || title == "gpu1") return {Meaning::kPlain, "gpu.load", "%"};
  if (title == "emc") return {Meaning::kEmcLoad, "emc.load", "%"};
  if (title == "ram" || title == "swap") return {Meaning::kShare, title + ".share", "%"};
  if (title == "jetson clocks") return {Meaning::kSwitch, "clocks.pinned"};
  if (title == "fan" || title.starts_with("fan ")) return {Meaning::kPlain, "fan.pwm", "%"};
  if (title.starts_with("temp ")) return {Meaning::kTemperature, "temp." + lower_case(part), "°C"};
  if (title == "power tot" || title == "power cur") return {Meaning::kPlain, "power.total", "mW"};
  if (title.starts_with("power ") && title != "power avg")
    return {Meaning::kPlain, "power." + upper_case(part), "mW"};
  const auto starts_it = [&](std::string_view engine) { return title.starts_with(engine); };
  if (std::ranges::none_of(kEnginePrefixes, starts_it)) return {};
  return {Meaning::kEngine, plain_name(lower_case(column.heading)) + ".clock", "MHz"};
}

std::optional<TableLayout> jtop_header(std::string_view line) {
  std::optional<TableLayout> layout = TableLayout::from_header(line, kJtopTitles);
  const bool is_jtops = layout && !layout->is_aligned_text() &&
                        layout->find({"cpu1", "temp cpu", "temp gpu", "power tot", "power cur"});
  return is_jtops ? layout : std::nullopt;
}

class JtopReader {
 public:
  // Nothing for a line that is no row.
  std::optional<LogLine> read(const std::string& text) {
    if (std::optional<TableLayout> header = jtop_header(text)) {
      layout_ = std::move(header);
      columns_.clear();
      has_stamps_ = false;
      for (const TableColumn& column : layout_->columns) columns_.push_back(meaning_of(column));
      return std::nullopt;
    }
    if (!layout_) return std::nullopt;
    const std::string_view row = layout_->without_prefix(text);
    const std::vector<std::string> cells = layout_->cells(row);
    if (std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); }) < 3)
      return std::nullopt;
    if (cells.size() != columns_.size()) {
      throw Error(
          fmt::format("the row has {} cells, and the header {}", cells.size(), columns_.size()));
    }
    LogLine line;
    line.prefix = find_time_stamp(std::string_view(text).substr(0, text.size() - row.size()));
    if (const auto time = layout_->find({"time", "timestamp", "uptime"})) {
      line.stamp = find_time_stamp(cells[*time]);
      // As in a row of sums that a spreadsheet added.
      if (!line.stamp && has_stamps_) refuse_cell(cells[*time], "a time");
      has_stamps_ = line.stamp.has_value();
    }
    if (const auto mode = layout_->find({"nvp model"})) line.power_mode = plain_name(cells[*mode]);
    for (size_t i = 0; i < cells.size(); ++i) {
      const JtopColumn& column = columns_[i];
      const std::optional<double> value = value_of(column.meaning, cells[i]);
      if (value && std::ranges::count(line.fields, column.sensor, &TegrastatsField::name) == 0)
        line.fields.push_back({column.sensor, column.unit, *value});
    }
    return line;
  }

 private:
  std::optional<double> value_of(Meaning meaning, const std::string& cell) const {
    const std::string word = lower_case(cell);
    if (meaning == Meaning::kSwitch && (word == "on" || word == "off")) return word == "on" ? 1 : 0;
    if (meaning == Meaning::kEngine && word == "off") return 0;
    if (meaning == Meaning::kNothing || meaning == Meaning::kSwitch || word.empty() ||
        word == "off" || word == "none" || word == "nan") {
      return std::nullopt;
    }
    const std::optional<CellNumber> number = layout_->number(cell);
    if (!number || !number->suffix.empty() || std::abs(number->value) > 1e12)
      refuse_cell(cell, "a number");
    const double value = number->value;
    if (meaning == Meaning::kTemperature && value <= -256) return std::nullopt;
    // jtop writes 0 where it cannot read the load.
    if (meaning == Meaning::kEmcLoad && value == 0) return std::nullopt;
    // Before release 4 these were amounts, in a unit that the file does not name.
    if (meaning == Meaning::kShare) return value <= 1 ? std::optional(100 * value) : std::nullopt;
    // Since then an engine's clock is in kHz.
    return meaning == Meaning::kEngine && value > 10'000 ? value / 1000 : value;
  }

  std::optional<TableLayout> layout_;
  std::vector<JtopColumn> columns_;
  bool has_stamps_ = false;
};

std::vector<std::string> read_jtop(std::istream& log, const std::string& label,
                                   const std::function<void(LogLine)>& take) {
  JtopReader reader;
  bool has_rows = false;
  const std::string fault = read_table_lines(log, label, [&](const std::string& text) {
    std::optional<LogLine> line = reader.read(text);
    if (!line) return;
    has_rows = true;
    take(std::move(*line));
  });
  if (!has_rows) {
    throw Error(fault.empty() ? label + " has jtop's header but no row; log for longer."
                              : fault + "; give the file as its tool wrote it.");
  }
  if (fault.empty()) return {};
  return {"The last row was left out: " + fault + "."};
}

}  // namespace

const TextFormat kJtopLog = {
    [](std::string_view head) {
      return any_line(head, [](const std::string& line) { return jtop_header(line).has_value(); });
    },
    [](std::istream& log, const std::string& label, const InputOptions& options, RecordSink& sink) {
      import_sensor_log("jtop", read_jtop, log, label, options, sink);
    },
    UINT32_MAX, 2};

}  // namespace jetprof
