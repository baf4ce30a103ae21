#include "analysis/diff/limits.h"
#include "apps/commands/commands.h"
#include "apps/options/limit_flag.h"
#include "apps/options/reading_flags.h"
#include "apps/result_file.h"
#include "apps/run/collecting.h"
#include "model/error.h"
#include "report/json/json_report.h"
#include "report/text/junit.h"
#include "report/text/text_diff.h"
#include "text/text.h"
#include "web/page.h"

namespace jetprof {
namespace {

double parse_fail_over(const std::string& text) {
  for (const char* unit : {"", "%"}) {
    if (const auto percent = parse_amount(text, unit)) return *percent;
  }
  throw Error("--fail-over cannot be '" + printable(text) +
              "'; give a percentage such as 5 or 2.5.");
}

std::pair<double, double> parse_iterations(const std::string& text) {
  const size_t comma = text.find(',');
  const double a = parse_amount(text.substr(0, comma), "").value_or(0);
  const double b =
      comma == std::string::npos ? 0 : parse_amount(text.substr(comma + 1), "").value_or(0);
  if (a >= 1 && b >= 1) return {a, b};
  throw Error("--iterations cannot be '" + printable(text) +
              "'; give the count for each side, such as 100,500.");
}

}  // namespace

int diff_command(const Arguments& arguments) {
  std::string format = "text";
  Arguments files;
  ReadingFlags reading;
  std::string frame_a;
  std::string frame_b;
  std::optional<double> limit_percent;
  std::vector<Limit> limits;
  DiffOptions options;
  Flags flags("jetprof diff", "Says what changed from run A to run B.");
  flags.operands("A B", files, "Two files that `jetprof report` takes, or folders of captures");
  flags.choice("--format", {"text", "json", "html", "markdown", "junit"}, format, "The layout");
  reading.add_to(flags);
  flags.text("--frame-a", "NAME", frame_a, "The frame of A, if the two differ");
  flags.text("--frame-b", "NAME", frame_b, "The frame of B");
  flags.each(
      "--iterations", "A,B",
      [&](const std::string& text) { options.iterations = parse_iterations(text); },
      "How many passes each side ran, if nothing marks a frame");
  flags.each(
      "--fail-over", "PCT", [&](const std::string& text) { limit_percent = parse_fail_over(text); },
      "Exit with 1 if GPU time or frame time rose by more");
  flags.each(
      "--limit", "WHAT=PCT%",
      [&](const std::string& text) { limits.push_back(parse_limit(text, true)); },
      "Exit with 1 if p50, p99, rate, late, gpu, energy, range:NAME or memory got worse by more");
  if (!flags.parse(arguments)) return 0;
  if (files.size() != 2)
    throw Error("Name two runs, as in `jetprof diff before.jprof after.jprof`.");
  if (frame_a.empty()) frame_a = reading.frames.last;
  if (frame_b.empty()) frame_b = reading.frames.last;

  // Which process comes first may differ from run to run.
  reading.profile.counts_frames_of = [](ProcessId) { return true; };

  const Profile a = reading.load(find_sources({files[0]}), {frame_a});
  const Profile b = reading.load(find_sources({files[1]}), {frame_b});
  if (b.frame && !(frame_b.empty() ? b.run.more_frames : reading.frames.more).empty()) {
    say_on_stderr("A diff is per one frame, so it takes the last, " + b.frame->typed +
                  "; compare each other one with its own --frame.");
  }
  const auto has_frames = [](const Profile& profile) {
    return profile.frame && profile.frame->name;
  };
  if (!(frame_a + frame_b).empty() && !options.iterations && !(has_frames(a) && has_frames(b))) {
    throw Error(
        "Only one side has frames; give both --frame-a and --frame-b, or --iterations A,B.");
  }
  options.label_a = files[0];
  options.label_b = files[1];
  const Diff diff = diff_profiles(a, b, options);
  std::optional<Gate> gate =
      limit_percent ? std::optional(check_gate(diff, *limit_percent)) : std::nullopt;
  if (!gate && !limits.empty()) gate.emplace();
  for (const Limit& limit : limits) gate->add(check_limit(a, b, diff, limit));
  if (format == "html") {
    print_result(page_html(
        comparison_json({make_report(a), files[0]}, {make_report(b), files[1]}, diff, gate)));
  } else if (format == "json") {
    print_result(json_diff(diff, gate));
  } else {
    const std::string text = text_diff(diff, gate, reading.text_options(format));
    print_result(format == "junit" ? junit_xml("jetprof.diff", gate, text) : text);
  }
  return gate ? status_of(*gate) : 0;
}

}  // namespace jetprof
