#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "aggregate/aggregator.h"
#include "input/text/json_objects.h"
#include "input/text/text_stream.h"
#include "input/trtexec/engine_results.h"
#include "input/trtexec/trtexec.h"
#include "model/error.h"
#include "text/json_text.h"
#include "text/names.h"
#include "text/words.h"

namespace jetprof {
namespace {

constexpr int64_t kLongestEngineNs = 1'000'000 * kSecondNs;

// `what` is like "layer 3".
int64_t member_ns(const JsonObject& object, const std::string& key, const std::string& label,
                  const std::string& what) {
  const std::optional<int64_t> ns = object.scaled(key, 6);
  if (ns && *ns >= 0 && *ns <= kLongestEngineNs) return *ns;
  throw Error(fmt::format("In {}, {} has no valid \"{}\"; give the file as trtexec wrote it.",
                          label, what, key));
}

// trtexec writes a layer's name as it is, even with quotes and backslashes.
std::string with_names_escaped(std::istream& text) {
  constexpr std::string_view kBefore = R"({ "name" : ")";
  constexpr std::string_view kAfter = R"(", "timeMs" : )";
  std::string json;
  for_each_line(text, [&](std::string_view line, bool) {
    const size_t start = line.find(kBefore) + kBefore.size();
    const size_t end = line.find(kAfter);
    if (contains(line, kBefore) && end != line.npos && start <= end && end == line.rfind(kAfter)) {
      json.append(line.substr(0, start - 1)).append(json_string(line.substr(start, end - start)));
      line.remove_prefix(end + 1);
    }
    json.append(line).append("\n");
  });
  return json;
}

void import_profile(std::istream& text, const std::string& label, const InputOptions& options,
                    RecordSink& sink) {
  std::string json = with_names_escaped(text);
  EngineResults results;
  uint64_t count = 0;
  const auto take = [&](std::string_view, const JsonObject& object) {
    if (object.number("count")) {
      count = object.count("count");
    } else if (results.layers.size() < kMaxSummaryRows) {
      const std::string what = fmt::format("layer {}", results.layers.size() + 1);
      SummaryRow& layer = results.layers.emplace_back();
      layer.name = object.text("name").substr(0, 4096);
      if (layer.name.empty())
        throw Error(
            fmt::format("In {}, {} has no name; give the file as trtexec wrote it.", label, what));
      layer.totals = without_extremes(0, member_ns(object, "timeMs", label, what));
      if (object.number("medianMs")) layer.median_ns = member_ns(object, "medianMs", label, what);
    }
  };
  read_json_objects([&] { return std::exchange(json, {}); }, label, take);
  if (count == 0 || results.layers.empty()) {
    throw Error(label +
                " has no \"count\" of inferences, or no layer; give the file that "
                "trtexec's --exportProfile wrote.");
  }
  for (SummaryRow& layer : results.layers) layer.totals.calls = count;
  TotalsRun run(kTrtexecSource);
  results.write(run, options, sink);
}

// Each inference, from the list that --exportTimes wrote, straight into the aggregator.
class InferenceFeeder {
 public:
  InferenceFeeder(std::string label, const InputOptions& options, RecordSink& sink)
      : label_(std::move(label)), sink_(sink), aggregator_(settings(options), sink) {
    sink.write(RunInfo{.id = imported_run_id(kTrtexecSource),
                       .source = std::string(kTrtexecSource),
                       .frame = frame_of(options)});
    sink.write(ProcessInfo{.id = 1,
                           .name = "trtexec",
                           .gpu_status = GpuStatus::kTracing,
                           .state = ProcessState::kExited});
    for (size_t stage = 0; stage < kStages; ++stage) {
      names_[stage] = aggregator_.name(stage == kCompute ? NameKind::kKernel : NameKind::kRange,
                                       kStageNames[stage]);
    }
  }

  // A time has six digits, so late in a run only the durations are exact.
  void add(const JsonObject& times) {
    const std::string what = fmt::format("inference {}", ++count_);
    const auto ns = [&](const std::string& key) { return member_ns(times, key, label_, what); };
    // TensorRT 7 has "In" and "Out", and no enqueue times.
    const bool is_old = times.number("inMs").has_value();
    const int64_t in_ns = ns(is_old ? "inMs" : "h2dMs");
    const int64_t out_ns = ns(is_old ? "outMs" : "d2hMs");
    const int64_t in_start_ns = ns(is_old ? "startInMs" : "startH2dMs");
    const bool has_enqueue = times.number("startEnqMs").has_value();
    if (count_ == 1)
      origin_ns_ = std::min(in_start_ns, has_enqueue ? ns("startEnqMs") : kForeverNs);

    int64_t start_ns = std::max<int64_t>(ns("startComputeMs") - origin_ns_, 0);
    const int64_t rounding_ns = (start_ns + origin_ns_) / 50'000;
    if (start_ns < busy_until_ns_ && busy_until_ns_ - start_ns <= rounding_ns)
      start_ns = busy_until_ns_;
    close_until(start_ns - kReorderNs);
    const GpuEvent compute{start_ns, ns("computeMs"), 1, names_[kCompute]};
    busy_until_ns_ = start_ns + compute.duration_ns;
    const std::array open = {names_[kInference], names_[kEnqueue]};
    aggregator_.add(compute, OpenRanges(open).first(has_enqueue ? 2 : 1));
    add_range(kInference, start_ns - in_ns, in_ns + compute.duration_ns + out_ns);
    if (in_ns > 0) add_range(kCopyIn, in_start_ns - origin_ns_, in_ns);
    if (out_ns > 0) add_range(kCopyOut, busy_until_ns_, out_ns);
    if (has_enqueue) {
      add_range(kEnqueue, ns("startEnqMs") - origin_ns_, ns("endEnqMs") - ns("startEnqMs"));
    }
  }

  void finish() {
    if (count_ == 0) throw Error(label_ + " lists no inference; run trtexec again.");
    aggregator_.finish({.time_ns = end_ns_});
    sink_.write(RunEnd{end_ns_});
  }

 private:
  // The inferences of several streams are listed by the start of their copies.
  static constexpr int64_t kReorderNs = 2 * kSecondNs;

  static std::string frame_of(const InputOptions& options) {
    return options.frame.empty() ? std::string(kStageNames[kInference]) : options.frame;
  }
  static AggregatorOptions settings(const InputOptions& options) {
    return {.is_frame = name_matcher(frame_of(options), options.more_frames),
            .trace_events = options.trace ? UINT64_MAX : 0};
  }

  void close_until(int64_t time_ns) {
    if (time_ns <= 0) return;
    aggregator_.sweep_gpu_until(time_ns);
    const int64_t window_end_ns = aggregator_.window_end_ns(closed_ns_);
    if (time_ns < window_end_ns) return;
    aggregator_.close_windows({.time_ns = time_ns});
    closed_ns_ = time_ns;
  }

  void add_range(Stage stage, int64_t start_ns, int64_t duration_ns) {
    const bool is_copy = stage == kCopyIn || stage == kCopyOut;
    const RangeEvent range{.start_ns = std::max<int64_t>(start_ns, 0),
                           .duration_ns = std::max<int64_t>(duration_ns, 0),
                           .process = 1,
                           .name = names_[stage],
                           .thread = stage + 1U,
                           .parent = is_copy ? names_[kInference] : kNoName};
    aggregator_.add(range);
    end_ns_ = std::max({end_ns_, range.start_ns + range.duration_ns, busy_until_ns_});
  }

  std::string label_;
  RecordSink& sink_;
  Aggregator aggregator_;
  std::array<NameId, kStages> names_{};
  uint64_t count_ = 0;
  int64_t origin_ns_ = 0, busy_until_ns_ = 0, closed_ns_ = 0, end_ns_ = 0;
};

void import_times(std::istream& text, const std::string& label, const InputOptions& options,
                  RecordSink& sink) {
  InferenceFeeder feeder(label, options, sink);
  TextPieces pieces(text);
  read_json_objects([&] { return pieces.next(); }, label,
                    [&](std::string_view, const JsonObject& times) { feeder.add(times); });
  feeder.finish();
}

}  // namespace

const TextFormat kTrtexecProfile = {[](std::string_view head) {
                                      return contains(head, "\"timeMs\"") &&
                                             contains(head, "\"averageMs\"");
                                    },
                                    import_profile};

const TextFormat kTrtexecTimes = {
    [](std::string_view head) { return contains(head, "\"startComputeMs\""); }, import_times, 4096};

}  // namespace jetprof
