#include "report/answer.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/text/figures.h"
#include "report/text/page.h"
#include "text/quantities.h"
#include "text/short_names.h"

namespace jetprof {
namespace {

constexpr size_t kAnswerNameColumns = 48;
constexpr size_t kComparedNames = 12;

// It tells the row apart from the largest GPU rows.
std::string name_in_answer(const Report& report, const ReportRow& row) {
  std::vector<NameCell> cells = {{&row.name, kAnswerNameColumns}};
  for (size_t i = 0; i < std::min(report.gpu.size(), kComparedNames); ++i) {
    if (&report.gpu[i] != &row) cells.push_back({&report.gpu[i].name, kAnswerNameColumns});
  }
  return short_names(cells)[0];
}

// The row of a frame that is one range.
const ReportRow* row_of_frame(const Report& report, const FrameReport& frame) {
  const auto row = std::ranges::find(report.ranges, frame.name, &ReportRow::name);
  return row != report.ranges.end() && row->calls == frame.count ? &*row : nullptr;
}

const InsideShare* largest_inside(const ReportRow* range, bool (*is_wanted)(NameKind)) {
  if (range == nullptr) return nullptr;
  const auto found = std::ranges::find_if(range->inside, is_wanted, &InsideShare::kind);
  return found == range->inside.end() ? nullptr : &*found;
}

std::string pace_sentence(const FrameReport& frame) {
  std::string text = plural(frame.count, "frame") + " ran";
  if (frame.rate.known()) text += ", at " + in_words(frame.rate) + " a second";
  const Spread& timing = frame.time_taken();
  if (frame.is_range && timing.p50.known()) {
    text += fmt::format("; one usually took {}, and the longest {}", in_words(timing.p50),
                        in_words(timing.max));
  }
  const Count& late = frame.late_frames.known() ? frame.late_frames : frame.deadline_misses;
  if (late.get() > 0U) text += ", with " + in_words(late) + " late";
  return text + ".";
}

std::string frame_time_sentence(const Report& report, const FrameReport& frame) {
  const ReportRow* row = row_of_frame(report, frame);
  std::vector<std::string> parts;
  if (frame.gpu.get() > 0) parts.push_back("has " + in_words(frame.gpu) + " of GPU work");
  for (const auto is_wanted : {+[](NameKind kind) { return kind == NameKind::kRange; },
                               +[](NameKind kind) { return kind == NameKind::kApi; }}) {
    const InsideShare* share = largest_inside(row, is_wanted);
    // A frame that lacks a pop holds the next ones.
    if (share == nullptr || &report.row(*share) == row ||
        report.row(*share).name.text == kOtherName)
      continue;
    parts.push_back(fmt::format(
        "spends {} in {}, its longest {}",
        in_words(MeanDuration(ratio(share->totals.total_ns, row->calls), report.row(*share).total)),
        name_in_answer(report, report.row(*share)),
        share->kind == NameKind::kRange ? "inner range" : "CUDA call"));
    break;
  }
  return parts.empty() ? "" : "On average a frame " + joined(parts, ", and ") + ".";
}

std::string whole_run_sentence(const Report& report) {
  if (!report.gpu.empty() && report.gpu_total.known()) {
    return fmt::format(
        "The GPU did {} of work{}.", in_words(report.gpu_total),
        report.has_times() ? " in " + format_duration(report.span.duration_ns()) : "");
  }
  if (!report.ranges.empty() && report.ranges[0].calls != 0) {
    return fmt::format("The longest range is {}, with {} in {}.",
                       name_in_answer(report, report.ranges[0]), in_words(report.ranges[0].total),
                       plural(report.ranges[0].calls, "call"));
  }
  if (!report.energy.known()) return {};
  return fmt::format("The module drew {} on average.",
                     format_reading(ratio(report.energy.value, report.energy_ns) * 1e9, "mW"));
}

// What ends or stops frames comes before what slows them.
const Finding* gravest_finding(const std::vector<Finding>& found) {
  const auto gravity = [](const Finding& finding) {
    return finding.kind == FindingKind::kProgramDied     ? 3
           : finding.kind == FindingKind::kFramesStalled ? 2
           : finding.kind == FindingKind::kLaunchBound   ? 0
                                                         : 1;
  };
  return found.empty() ? nullptr : &*std::ranges::max_element(found, {}, gravity);
}

std::string advice_sentence(const Report& report, const FrameReport* frame) {
  if (const Finding* finding = gravest_finding(report.findings.found)) {
    return fmt::format("Look first at the finding \"{}\", from {}.", finding->title,
                       format_span(finding->span));
  }
  if (frame != nullptr && frame->is_range) {
    if (frame->gpu.trust > Trust::kEstimated) return {};
    if (2 * frame->gpu.value < frame->duration.mean.value)
      return "Most of a frame is not GPU work, so look first at its CPU side.";
    const ReportRow* row = row_of_frame(report, *frame);
    const InsideShare* share = largest_inside(row, is_gpu);
    if (share == nullptr) return {};
    return fmt::format("Look first at {}, which is {} of that GPU work.",
                       name_in_answer(report, report.row(*share)),
                       in_words(Share(ratio(share->totals.total_ns, row->gpu.value), frame->gpu)));
  }
  return {};
}

}  // namespace

std::vector<std::string> answer_of(const Report& report) {
  const std::vector<const FrameReport*> frames = report.frames();
  const FrameReport* frame = frames.empty() ? nullptr : frames[0];
  std::vector<std::string> sentences = {
      frame != nullptr ? pace_sentence(*frame) : whole_run_sentence(report),
      frame != nullptr ? frame_time_sentence(report, *frame) : ""};
  const std::string advice = advice_sentence(report, frame);
  if (!report.gpu.empty() && report.gpu[0].share.known() &&
      (frame == nullptr || (!frame->is_range && advice.empty()))) {
    sentences.push_back(fmt::format("The largest part of the GPU's work is {}, with {}.",
                                    name_in_answer(report, report.gpu[0]),
                                    in_words(report.gpu[0].share)));
  }
  if (frame != nullptr && !report.other_frames.empty()) {
    sentences.clear();
    for (const FrameReport* each : frames)
      sentences.push_back("Of " + each->label() + ", " + pace_sentence(*each));
    if (report.findings.found.empty()) return sentences;
  }
  sentences.push_back(advice);
  std::erase(sentences, "");
  return sentences;
}

}  // namespace jetprof
