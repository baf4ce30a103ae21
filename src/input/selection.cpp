#include "input/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "analysis/warm_up.h"
#include "model/error.h"
#include "model/units.h"
#include "text/quantities.h"
#include "text/text.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kMarksToName = 6;

// "90s", "1h30m", "5m 07s"
std::optional<int64_t> parse_length_ns(std::string_view text) {
  if (text == "0") return 0;
  if (text.empty()) return std::nullopt;
  int64_t sum_ns = 0;
  while (!text.empty()) {
    const size_t unit = text.find_first_not_of("0123456789.");
    const std::string_view part = text.substr(0, text.find_first_of(kDigits, unit));
    const auto ns = parse_duration_ns(part.substr(0, part.find_last_not_of(' ') + 1));
    if (!ns || *ns < 0 || *ns > kForeverNs - sum_ns) return std::nullopt;
    sum_ns += *ns;
    text.remove_prefix(part.size());
  }
  return sum_ns;
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool skip(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  bool number(size_t digits, int most, int& value) {
    if (std::min(rest_.find_first_not_of(kDigits), rest_.size()) < digits) return false;
    value = std::stoi(std::string(rest_.substr(0, digits)));
    rest_.remove_prefix(digits);
    return value <= most;
  }

 private:
  std::string_view rest_;
};

// Unix time for "2026-03-01T12:00", with or without seconds, a fraction and a zone.
std::optional<int64_t> parse_iso_ns(std::string_view text) {
  Scanner in(text);
  std::tm t{};
  if (!(in.number(4, 2200, t.tm_year) && in.skip("-") && in.number(2, 12, t.tm_mon) &&
        in.skip("-") && in.number(2, 31, t.tm_mday) &&
        (in.skip("T") || in.skip("t") || in.skip(" ")) && in.number(2, 23, t.tm_hour) &&
        in.skip(":") && in.number(2, 59, t.tm_min)) ||
      (in.skip(":") && !in.number(2, 60, t.tm_sec)) || t.tm_year < 1969) {
    return std::nullopt;
  }
  int64_t fraction_ns = 0;
  if (in.skip(".") || in.skip(",")) {
    int64_t place_ns = kSecondNs;
    for (int digit = 0; in.number(1, 9, digit);) fraction_ns += digit * (place_ns /= 10);
  }
  t.tm_year -= 1900;
  t.tm_mon -= 1;
  t.tm_isdst = -1;
  const int month = t.tm_mon;
  const bool local = in.done();
  int64_t seconds = local ? std::mktime(&t) : timegm(&t);
  if (month < 0 || t.tm_mon != month) return std::nullopt;  // February 30
  in.skip(" ");
  if (const int sign = in.skip("+") ? 1 : in.skip("-") ? -1 : 0) {
    int hours = 0;
    int minutes = 0;
    if (!in.number(2, 14, hours)) return std::nullopt;
    if ((in.skip(":") || !in.done()) && !in.number(2, 59, minutes)) return std::nullopt;
    seconds -= int64_t{sign} * (hours * 60 + minutes) * 60;
  } else if (!in.skip("Z") && !in.skip("z")) {
    in.skip("UTC");
  }
  return in.done() ? std::optional(seconds * kSecondNs + fraction_ns) : std::nullopt;
}

// A time between two runs is the start of the later one.
int64_t from_wall_time(std::string_view flag, int64_t wall_ns, const Profile& whole) {
  std::optional<int64_t> time_ns;
  for (const RunProfile& run : whole.runs) {
    int64_t into_ns = 0;
    if (!run.start_wall_ns || __builtin_sub_overflow(wall_ns, *run.start_wall_ns, &into_ns))
      continue;
    if (into_ns >= 0 && into_ns < run.span.duration_ns()) return run.span.from_ns + into_ns;
    if (into_ns >= 0) time_ns = run.span.to_ns;
    if (!time_ns) time_ns = run.span.from_ns;
  }
  if (time_ns) return *time_ns;
  throw Error(fmt::format(
      "{} has a date, but the input has no wall time; give a time from its start, such as 90s.",
      flag));
}

std::optional<int64_t> mark_after(const std::string& text, int64_t after_ns, const Profile& whole) {
  for (const Note& note : whole.notes) {
    if (note.kind == NoteKind::kMark && note.text == text && note.time_ns > after_ns)
      return note.time_ns;
  }
  // Of a window's many marks only the first few have their times kept.
  for (const ProfileRow& mark : whole.marks) {
    if (mark.title == text && mark.seen.from_ns > after_ns) return mark.seen.from_ns;
  }
  return std::nullopt;
}

int64_t resolve_time(std::string_view flag, const std::string& text, int64_t after_ns,
                     const Profile& whole) {
  const std::string_view bare = trimmed(text);
  const bool from_end = bare.starts_with('-');
  if (const auto ns = parse_length_ns(bare.substr(from_end || bare.starts_with('+') ? 1 : 0))) {
    return from_end ? std::max<int64_t>(0, whole.span.to_ns - *ns) : *ns;
  }
  if (const auto wall_ns = parse_iso_ns(bare)) return from_wall_time(flag, *wall_ns, whole);
  for (const int64_t bar_ns : {after_ns, int64_t{-1}}) {
    if (const auto ns = mark_after(text, bar_ns, whole)) return *ns;
  }
  std::set<std::string> marks;
  for (const Note& note : whole.notes) {
    if (note.kind == NoteKind::kMark && marks.size() < kMarksToName)
      marks.insert(printable(note.text));
  }
  throw Error(fmt::format(
      "{} '{}' is no time and no mark; give 90s, -10m, 2026-03-01T12:00:00 or a mark's name ({}).",
      flag, printable(text),
      marks.empty() ? "the input has none"
                    : fmt::format("such as '{}'", fmt::join(marks, "', '"))));
}

}  // namespace

TimeSpan resolve(const Selection& selection, const Profile& whole) {
  TimeSpan span{0, kForeverNs};
  if (whole.span.duration_ns() == 0) {
    if (selection.from.empty() && selection.to.empty()) return span;
    throw Error("The input has totals but no times, so --from and --to cannot be used on it.");
  }
  if (!selection.from.empty()) span.from_ns = resolve_time("--from", selection.from, -1, whole);
  if (!selection.to.empty()) {
    span.to_ns =
        resolve_time("--to", selection.to, selection.from.empty() ? -1 : span.from_ns, whole);
  }
  if (const auto warm_up = selection.steady ? find_warm_up(whole) : std::nullopt) {
    span.from_ns = std::max(span.from_ns, warm_up->span.to_ns);
  }
  if (span.duration_ns() == 0 || !span.overlaps(whole.span)) {
    const std::optional<int64_t> wall_ns = whole.runs.front().start_wall_ns;
    throw Error(
        fmt::format("The span from {} holds nothing; choose one within {}{}.", format_span(span),
                    format_span(whole.span),
                    wall_ns ? " (the run started " + format_wall_time(*wall_ns) + ")" : ""));
  }
  return span;
}

}  // namespace jetprof
