#include "top/top_screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "report/text/figures.h"
#include "report/text/page.h"
#include "report/text/style.h"
#include "text/columns.h"
#include "text/names.h"
#include "text/quantities.h"
#include "text/short_names.h"
#include "text/text.h"
#include "top/top_gauges.h"

namespace jetprof {
namespace {

constexpr size_t kLabelColumns = 10;
constexpr size_t kReadingColumns = 9;
constexpr size_t kTwoGaugeColumns = 64;
constexpr size_t kRowsForTables = 11;  // With the frame and the keys.

struct Piece {
  std::string text;  // Safe to print.
  std::string_view style;
};
using Line = std::vector<Piece>;

std::string padded(std::string_view text, size_t columns, bool on_right = false) {
  const std::string cut = cut_middle(text, columns);
  const std::string room(columns - std::min(columns, width_of(cut)), ' ');
  return on_right ? room + cut : cut + room;
}

std::string render(const Line& line, const TopLook& look) {
  std::string text;
  size_t room = look.columns;
  for (const Piece& piece : line) {
    if (room == 0) break;
    const std::string cut = cut_middle(piece.text, room);
    room -= std::min(room, width_of(cut));
    text += look.styled ? in_style(piece.style, cut) : cut;
  }
  return text.erase(text.find_last_not_of(' ') + 1);
}

bool contains_in_any_case(std::string_view text, std::string_view part) {
  const auto same = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  return part.empty() ||
         std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

std::string or_dash(const auto& figure) { return figure.known() ? in_cell(figure) : "-"; }

std::optional<double> measured(const ProcessReport& process, Metric metric) {
  const auto found =
      std::ranges::find(process.measurements, metric_kind(metric), &Measurement::kind);
  if (found == process.measurements.end()) return std::nullopt;
  return std::clamp(found->value, 0.0, 1e18);
}

class Screen {
 public:
  Screen(const RecentView& view, const TopState& state, const TopLook& look)
      : view_(view), report_(view.report), state_(state), look_(look) {}

  std::vector<Line> lines() {
    add_title();
    add_gauges();
    add_lists();
    if (report_.frame) add_frame(*report_.frame);
    for (const FrameReport& other : report_.other_frames) add_frame(other);
    add_loss();
    const size_t rows = look_.rows - (look_.keys && look_.rows > 1 ? 1 : 0);
    add_tables(rows - std::min(rows, lines_.size()));
    lines_.resize(rows);
    if (rows < look_.rows) add_keys();
    return std::move(lines_);
  }

 private:
  void add_title() {
    const DeviceInfo& device = report_.run.device;
    const std::string right = state_.paused      ? " PAUSED "
                              : !state_.attached ? " sensors only "
                                                 : fmt::format(" {} ", format_time(view_.time_ns));
    const size_t room = look_.columns - std::min(look_.columns, width_of(right));
    std::string left =
        printable(joined({" jetprof", device.name, device.board, device.power_mode}, "  "));
    if (width_of(left) > room) {
      left = printable(joined({" jetprof", device.name, device.power_mode}, "  "));
    }
    lines_.push_back({{padded(left, room) + right, ansi::kInverse}});
  }

  void add_gauges() {
    const size_t per_line = look_.columns >= kTwoGaugeColumns ? 2 : 1;
    const size_t columns = look_.columns / per_line;
    const size_t bars = columns - std::min(columns, kLabelColumns + kReadingColumns + 3);
    size_t placed = 0;
    for (const Gauge& gauge : top_gauges(view_)) {
      if (placed++ % per_line == 0) lines_.emplace_back();
      lines_.back().insert(lines_.back().end(),
                           {{" " + padded(printable(gauge.label), kLabelColumns), ansi::kDim},
                            {padded(printable(gauge.reading), kReadingColumns, true) + " ",
                             gauge.alarm ? ansi::kAlarm : ansi::kBold},
                            {gauge.bars(bars) + " ", gauge.alarm ? ansi::kAlarm : ansi::kCalm}});
    }
  }

  // A list is shown whole or not at all, and leaves a collector's tables their room.
  void add_lists() {
    const size_t kept_rows = state_.attached ? kRowsForTables : 4;
    for (const ReadingList& list : top_lists(view_)) {
      std::vector<Line> lines;
      size_t used = look_.columns;
      for (const std::string& reading : list.readings) {
        const std::string text = printable(reading);
        if (used + width_of(text) > look_.columns) {
          lines.push_back(
              {{" " + padded(lines.empty() ? list.label : "", kLabelColumns), ansi::kDim}});
          used = 1 + kLabelColumns;
        }
        lines.back().push_back({(lines.back().size() > 1 ? "  " : "") + text});
        used += width_of(text) + 2;
      }
      if (lines_.size() + lines.size() + kept_rows > look_.rows) continue;
      lines_.insert(lines_.end(), lines.begin(), lines.end());
    }
  }

  std::string rate(uint64_t calls) const {
    return format_number(ratio(calls, report_.span.duration_ns()) * kSecondNs);
  }
  std::string share(const Duration& time) const {
    return or_dash(Share(ratio(time.value, report_.span.duration_ns()), time));
  }

  void add_frame(const FrameReport& frame) {
    Line& line = lines_.emplace_back(Line{{" " + padded("Frame", kLabelColumns), ansi::kDim}});
    if (frame.count == 0) {
      line.push_back({fmt::format("no '{}' lately", printable(frame.typed))});
      return;
    }
    const Spread& timing = frame.time_taken();
    const std::string_view remark = frame.goes_by_latency()  ? " (latency)"
                                    : frame.is_range         ? ""
                                    : frame.goes_by_period() ? " (period)"
                                                             : " (that kernel)";
    const bool late = frame.deadline_ns && timing.p99.get() > frame.deadline_ns;
    line.insert(line.end(),
                {{padded(or_dash(frame.rate) + " fps", kReadingColumns, true), ansi::kBold},
                 {"  p50 ", ansi::kDim},
                 {or_dash(timing.p50), ansi::kBold},
                 {"  p99 ", ansi::kDim},
                 {or_dash(timing.p99), late ? ansi::kAlarm : ansi::kBold},
                 {"  max ", ansi::kDim},
                 {or_dash(timing.max), ansi::kBold},
                 {fmt::format("  {}{}", printable(frame.label()), remark), ansi::kDim}});
  }

  void add_loss() {
    const Loss& loss = report_.loss;
    const auto pending =
        std::ranges::find(report_.missing, Missing::Kind::kGpuPending, &Missing::kind);
    const std::string text = joined(
        {pending != report_.missing.end() && pending->span
             ? "GPU work since " + format_time(pending->span->from_ns) + " is pending in CUPTI"
             : "",
         report_.pauses.spans.empty() ? "" : "recording was off " + report_.pauses_in_words,
         report_.missing_windows > 0 ? plural(report_.missing_windows, "window") + " missing" : "",
         loss.dropped > 0 ? format_count(loss.dropped) + " events dropped" : "",
         loss.shed > 0 ? format_count(loss.shed) + " shed, so p50 and p99 are partial" : ""});
    if (!text.empty()) lines_.push_back({{" " + text, ansi::kAlarm}});
  }

  bool shows_gpu_inside(const ReportRow& row) const {
    return row.gpu.known() && !report_.gpu.empty();
  }

  std::vector<const ReportRow*> chosen(const std::vector<ReportRow>& all) const {
    std::vector<const ReportRow*> rows;
    for (const ReportRow& row : all) {
      if (row.calls > 0 && contains_in_any_case(row.title, state_.filter)) rows.push_back(&row);
    }
    if (state_.sort == TopSort::kName) {
      std::ranges::stable_sort(rows, {}, [](const ReportRow* row) {
        return row->name.kind == NameKind::kKernel ? split_signature(row->title).name
                                                   : std::string_view(row->title);
      });
    } else {
      std::ranges::stable_sort(rows, std::greater(), [&](const ReportRow* row) -> int64_t {
        if (state_.sort == TopSort::kCalls) return static_cast<int64_t>(row->calls);
        if (state_.sort == TopSort::kP99) return row->p99.value;
        if (state_.sort == TopSort::kMax) return row->max.value;
        return shows_gpu_inside(*row) ? row->gpu.value : row->total.value;
      });
    }
    return rows;
  }

  static std::string figures(const std::vector<std::string>& cells) {
    std::string text;
    for (const std::string& cell : cells) text += padded(cell, text.empty() ? 7 : 9, true);
    return text + "  ";
  }

  // A heading and its rows, or nothing.
  std::vector<Line> table(const std::vector<ReportRow>& all, std::string_view title) const {
    const std::vector<const ReportRow*> rows = chosen(all);
    if (rows.empty()) return {};
    const bool with_gpu = shows_gpu_inside(*rows[0]);
    const auto columns = [&](std::string gpu, std::vector<std::string> cells) {
      if (with_gpu) cells.insert(cells.begin(), std::move(gpu));
      return figures(cells);
    };
    const std::string heading =
        columns("GPU", {with_gpu ? "Open" : "Time", "Calls/s", "p50", "p99", "Max"});
    const size_t room = look_.columns - std::min(look_.columns, width_of(heading));
    std::vector<Line> lines = {
        {{heading, ansi::kDim}, {fmt::format("{} ({})", title, rows.size()), ansi::kBold}}};
    std::vector<NameCell> cells;
    for (size_t i = 0; i < std::min(rows.size(), look_.rows); ++i) {
      cells.push_back({&rows[i]->name, std::max<size_t>(room, 1)});
    }
    const std::vector<std::string> labels = short_names(cells);
    for (size_t i = 0; i < labels.size(); ++i) {
      const ReportRow& row = *rows[i];
      lines.push_back(
          {{columns(share(row.gpu), {share(row.total), rate(row.calls), or_dash(row.p50),
                                     or_dash(row.p99), or_dash(row.max)})},
           {labels[i]}});
    }
    return lines;
  }

  std::vector<Line> process_table() const {
    std::vector<ProcessReport> rows = report_.processes;
    // One that ended before top joined was never introduced.
    std::erase_if(rows, [](const ProcessReport& row) { return row.info.name.empty(); });
    std::erase_if(rows, [&](const ProcessReport& process) {
      return !contains_in_any_case(process.info.name, state_.filter);
    });
    if (rows.empty()) return {};
    std::ranges::stable_sort(rows, [&](const ProcessReport& a, const ProcessReport& b) {
      if (state_.sort == TopSort::kName) return a.info.name < b.info.name;
      if (state_.sort == TopSort::kCalls) return a.kernels > b.kernels;
      return a.gpu.value > b.gpu.value;
    });
    std::vector<Line> lines = {
        {{figures({"GPU", "Kernel/s", "API/s", "Range/s", "CPU", "Memory", "PID"}), ansi::kDim},
         {fmt::format("Processes ({})", rows.size()), ansi::kBold}}};
    for (const ProcessReport& p : rows) {
      const bool traced = p.gpu.known();
      const std::optional<double> cpu_ns = measured(p, Metric::kCpuTime);
      const std::optional<double> bytes = measured(p, Metric::kResidentMemory);
      lines.push_back(
          {{figures({share(p.gpu), traced ? rate(p.kernels) : "-", traced ? rate(p.api_calls) : "-",
                     rate(p.range_calls), cpu_ns ? share(std::llround(*cpu_ns)) : "-",
                     bytes ? format_bytes(*bytes) : "-", std::to_string(p.info.pid)})},
           {printable(p.info.name)},
           {p.info.state == ProcessState::kRunning ? "" : " (ended)", ansi::kDim}});
    }
    return lines;
  }

  std::string why_no_rows() const {
    if (!view_.has_summary) return "Waiting for the first second of data.";
    if (!state_.attached && !state_.refusal.empty()) return state_.refusal;
    if (!state_.attached) {
      return "No collector is running. For kernels, ranges and frames, start the program with "
             "`jetprof run`, or under `jetprof daemon`; top attaches by itself.";
    }
    if (!state_.filter.empty())
      return "No name holds '" + state_.filter + "'; Esc clears the filter.";
    const std::optional<NoGpuData>& why = report_.no_gpu_data;
    return why ? why->message : "Nothing of this kind ran lately.";
  }

  void add_tables(size_t room) {
    const auto wanted = [&](TopTable kind) {
      return state_.table == kind || (state_.table == TopTable::kAll && kind != TopTable::kApi);
    };
    std::vector<std::vector<Line>> tables;
    if (wanted(TopTable::kGpu)) tables.push_back(table(report_.gpu, "GPU work"));
    if (wanted(TopTable::kRanges)) tables.push_back(table(report_.ranges, "Ranges"));
    if (wanted(TopTable::kApi)) tables.push_back(table(report_.api, "API calls"));
    if (wanted(TopTable::kProcesses)) tables.push_back(process_table());
    std::erase_if(tables, [](const auto& each) { return each.empty(); });
    if (room > 2 * tables.size()) {
      lines_.emplace_back();
      --room;
    }
    if (tables.empty()) {
      for (const std::string& text :
           wrap(printable(why_no_rows()), std::max<size_t>(look_.columns, 3) - 2)) {
        lines_.push_back({{" " + text}});
      }
      return;
    }
    // Each gets a heading and a row, and then they take turns at the rows that are left.
    tables.resize(std::min(tables.size(), room / 2));
    std::vector<size_t> shown(tables.size(), 2);
    room -= 2 * tables.size();
    for (size_t round = 0; round < look_.rows; ++round) {
      for (size_t i = 0; i < tables.size() && room > 0; ++i) {
        if (shown[i] == tables[i].size()) continue;
        ++shown[i];
        --room;
      }
    }
    for (size_t i = 0; i < tables.size(); ++i) {
      std::copy_n(tables[i].begin(), shown[i], std::back_inserter(lines_));
    }
  }

  void add_keys() {
    Line& line = lines_.emplace_back();
    const auto key = [&](std::string_view name, const std::string& meaning) {
      line.insert(line.end(),
                  {{fmt::format(" {}", name), ansi::kBold}, {" " + meaning + " ", ansi::kDim}});
    };
    if (state_.typing) {
      line.push_back({" Filter: " + printable(state_.filter) + "_ "});
      key("Enter", "keep");
      key("Esc", "clear");
      return;
    }
    key("q", "quit");
    key("p", state_.paused ? "resume" : "pause");
    key("s", fmt::format("sort: {}", to_string(state_.sort)));
    key("Tab", fmt::format("show: {}", to_string(state_.table)));
    key("/", state_.filter.empty() ? "filter" : "filter: " + printable(state_.filter));
    if (state_.attached && report_.span.duration_ns() > 0) {
      line.push_back({" last " + format_time(report_.span.duration_ns()), ansi::kDim});
    }
  }

  const RecentView& view_;
  const Report& report_;
  const TopState& state_;
  const TopLook& look_;
  std::vector<Line> lines_;
};

}  // namespace

std::vector<std::string> top_screen(const RecentView& view, const TopState& state,
                                    const TopLook& look) {
  std::vector<std::string> lines;
  for (const Line& line : Screen(view, state, look).lines()) lines.push_back(render(line, look));
  return lines;
}

}  // namespace jetprof
