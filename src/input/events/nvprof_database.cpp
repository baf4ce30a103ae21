// nvprof writes a file per process, with a table per kind of CUPTI record. Times are Unix times.

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

#include "input/events/callback_names.h"
#include "input/events/cupti_rows.h"

namespace jetprof {
namespace {

constexpr ProcessId kProcess = 1;
const char* const kTablePrefix = "CUPTI_ACTIVITY_KIND_";

// Values of CUpti_ActivityFlag and CUpti_ActivityObjectKind.
constexpr int64_t kInstantFlag = 1, kStartFlag = 2, kEndFlag = 4;
constexpr int64_t kProcessObject = 1, kThreadObject = 2;

// An objectId holds the pid, then the thread id.
uint32_t object_field(const DatabaseRow& row, size_t index) {
  const std::string_view id = row.bytes("objectId");
  uint32_t value = 0;
  if (id.size() >= (index + 1) * sizeof value) {
    std::memcpy(&value, id.data() + index * sizeof value, sizeof value);
  }
  return value;
}

class NvprofReader {
 public:
  explicit NvprofReader(const Database& database)
      : database_(database), builder_(database, "StringTable", "_id_") {}

  Recording read() {
    builder_.run().source = "nvprof";
    read_process();
    read_gpu();
    read_api("RUNTIME", CallbackDomain::kRuntime);
    read_api("DRIVER", CallbackDomain::kDriver);
    read_markers();
    each("OVERHEAD", [&](const DatabaseRow& row) {
      const int64_t kind = row.number("overheadKind") >> 16;  // Flush, instrumentation, resource.
      if (kind >= 1 && kind <= 3) builder_.add_overhead(kProcess, times_of(row));
    });
    return builder_.finish(std::numeric_limits<int64_t>::max(), 0);
  }

 private:
  struct Marker {
    int64_t time_ns, flags, id;
    bool on_thread;
    uint32_t thread;
    std::string_view text, domain;
  };

  void each(const char* kind, const std::function<void(const DatabaseRow&)>& take) const {
    database_.each(std::string(kTablePrefix) + kind, take);
  }

  std::string_view string(const DatabaseRow& row, const char* column) const {
    const int64_t id = row.number(column);
    return id == 0 ? std::string_view() : builder_.string(id);  // String 0 is "-- null --".
  }

  void read_process() {
    ProcessInfo& process = builder_.process(0);
    each("NAME", [&](const DatabaseRow& row) {
      if (row.number("objectKind") != kProcessObject) return;
      const std::string_view command = string(row, "name");
      const std::string_view program = command.substr(0, command.find(' '));
      builder_.run().command = command;
      process.name = program.substr(program.rfind('/') + 1);
      process.pid = object_field(row, 0);
    });
    each("DEVICE", [&](const DatabaseRow& row) {
      if (process.gpus.size() <= UINT8_MAX)
        process.gpus.push_back(cupti_device(row, string(row, "name")));
    });
  }

  void read_gpu() {
    for (const char* kind : {"KERNEL", "CONCURRENT_KERNEL", "CDP_KERNEL"}) {
      each(kind, [&](const DatabaseRow& row) {
        builder_.add_kernel(row, kProcess, string(row, "name"));
      });
    }
    for (const char* kind : {"MEMCPY", "MEMCPY2"}) {
      each(kind, [&](const DatabaseRow& row) {
        builder_.add_memcpy(row, kProcess, memcpy_name(row.u32("copyKind")),
                            cupti_memory_kind(row.number("srcKind")),
                            cupti_memory_kind(row.number("dstKind")));
      });
    }
    each("MEMSET", [&](const DatabaseRow& row) {
      builder_.add_memset(row, kProcess, cupti_memory_kind(row.number("memoryKind")));
    });
    each("GRAPH_TRACE", [&](const DatabaseRow& row) { builder_.add_graph(row, kProcess); });
  }

  void read_api(const char* kind, CallbackDomain domain) {
    ProcessInfo& process = builder_.process(0);
    each(kind, [&](const DatabaseRow& row) {
      if (process.pid == 0) process.pid = row.u32("processId");
      builder_.add_api(row, kProcess, row.u32("threadId"), callback_name(domain, row.u32("cbid")));
    });
  }

  std::vector<Marker> markers_by_time() const {
    std::vector<Marker> markers;
    each("MARKER", [&](const DatabaseRow& row) {
      markers.push_back({row.number("timestamp"), row.number("flags"), row.number("id"),
                         row.number("objectKind") == kThreadObject, object_field(row, 1),
                         string(row, "name"), string(row, "domain")});
    });
    std::stable_sort(markers.begin(), markers.end(),
                     [](const Marker& a, const Marker& b) { return a.time_ns < b.time_ns; });
    return markers;
  }

  void add(NameKind kind, const Marker& start, const Marker* end, bool pushed) {
    const RangeEvent event{.process = kProcess,
                           .name = builder_.name(kind, start.text, start.domain),
                           .thread = start.thread};
    builder_.add_range(
        {.event = event, .pushed = pushed, .end_thread = end != nullptr ? end->thread : 0},
        start.time_ns, end != nullptr ? std::optional(end->time_ns) : std::nullopt);
  }

  // The file does not say which calls made a range: one that nests on its thread counts as pushed.
  void read_markers() {
    const std::vector<Marker> markers = markers_by_time();
    std::map<int64_t, const Marker*> open;
    std::map<std::pair<uint32_t, std::string_view>, std::vector<int64_t>> stacks;
    for (const Marker& marker : markers) {
      if ((marker.flags & kInstantFlag) != 0) {
        add(NameKind::kMark, marker, &marker, false);
      } else if ((marker.flags & kStartFlag) != 0) {
        open[marker.id] = &marker;
        if (marker.on_thread) stacks[{marker.thread, marker.domain}].push_back(marker.id);
      } else if (const auto found = open.find(marker.id);
                 (marker.flags & kEndFlag) != 0 && found != open.end()) {
        const Marker& start = *found->second;
        std::vector<int64_t>& stack = stacks[{start.thread, start.domain}];
        const bool innermost = !stack.empty() && stack.back() == start.id;
        add(NameKind::kRange, start, &marker, innermost && marker.thread == start.thread);
        if (innermost) {
          stack.pop_back();  // Ranges that are never ended make the stack too long to search.
        } else {
          std::erase(stack, start.id);
        }
        open.erase(found);
      }
    }
    for (const auto& [id, start] : open) add(NameKind::kRange, *start, nullptr, false);
  }

  const Database& database_;
  CuptiRows builder_;
};

}  // namespace

Recording read_nvprof_database(const Database& database) { return NvprofReader(database).read(); }

}  // namespace jetprof
