#include "capture/block.h"

#include <fmt/format.h>

#include <utility>

#include "capture/columns.h"
#include "capture/message.h"
#include "capture/tables.h"

namespace jetprof {
namespace {

constexpr uint32_t kSpanField = 1;
constexpr uint32_t kNamesField = 2;
constexpr uint32_t kRevisionField = 15;
constexpr uint64_t kMaxCount = uint64_t{1} << 60;

enum UsedNameColumn : ColumnNumber { kIdStep = 1, kKind = 2 };

struct StoredUsedNames {
  uint32_t count = 0;
  std::string_view columns;
};

}  // namespace

template <>
struct Fields<Span> {
  static void each(auto& field, auto& span) {
    field(1, span.first);
    field(2, span.blocks);
    field(3, span.windows_before);
    field(4, span.windows);
    field(5, span.from_ns);
    field(6, span.to_ns);
  }
};

template <>
struct Fields<Header> {
  static void each(auto& field, auto& header) {
    field(1, header.version);
    field(2, header.key);
    field(3, header.part);
    field(4, header.earlier);
  }
};

template <>
struct Fields<StoredUsedNames> {
  static void each(auto& field, auto& names) {
    field(1, names.count);
    field(2, names.columns);
  }
};

template <>
struct Fields<DeviceInfo> {
  static void each(auto& field, auto& device) {
    field(1, device.name);
    field(2, device.board);
    field(3, device.l4t);
    field(4, device.power_mode);
    field(5, device.boot_id);
  }
};

template <>
struct Fields<RunInfo> {
  static void each(auto& field, auto& run) {
    field(1, run.id);
    field(2, run.source);
    field(3, run.jetprof_version);
    field(4, run.command);
    field(5, run.device);
    field(6, run.start_wall_ns);
    field(7, run.collect);
    field(8, run.tags);
    field(9, run.frame);
    field(10, run.deadlines_ns);
    field(11, run.limits);
    field(65, run.more_frames);
  }
};

template <>
struct Fields<GpuInfo> {
  static void each(auto& field, auto& gpu) {
    field(1, gpu.name);
    field(2, gpu.compute_major);
    field(3, gpu.compute_minor);
    field(4, gpu.sm_count);
    field(5, gpu.warps_per_sm);
    field(6, gpu.blocks_per_sm);
    field(7, gpu.registers_per_sm);
    field(8, gpu.registers_per_block);
    field(9, gpu.shared_bytes_per_sm);
    field(10, gpu.index);
  }
};

template <>
struct Fields<GpuGap> {
  static void each(auto& field, auto& gap) {
    field(1, gap.from_ns);
    field(2, gap.to_ns);
  }
};

template <>
struct Fields<ProcessInfo> {
  static void each(auto& field, auto& process) {
    field(1, process.id);
    field(2, process.revision);
    field(3, process.pid);
    field(4, process.name);
    field(5, process.gpu_status);
    field(6, process.gpu_detail);
    field(7, process.cupti_version);
    field(8, process.gpus);
    field(9, process.state);
    field(10, process.start_ns);
    field(11, process.gpu_missing_from_ns);
    field(12, process.end_ns);
    field(13, process.agent_bytes);
    field(14, process.cupti_bytes);
    field(15, process.gpu_gaps);
  }
};

template <>
struct Fields<RunEnd> {
  static void each(auto& field, auto& end) {
    field(1, end.end_ns);
    field(2, end.exit_status);
  }
};

template <>
struct Fields<Damage> {
  static void each(auto& field, auto& damage) {
    field(1, damage.missing_windows);
    field(2, damage.description);
    field(3, damage.from_ns);
    field(4, damage.to_ns);
  }
};

namespace {

void check(const Span& span) {
  if (std::max({span.first, span.blocks, span.windows_before, span.windows}) > kMaxCount) {
    throw BadBlock("its number is out of range");
  }
}

void code_used_names(auto& columns, auto& names) {
  UsedName previous;
  for (auto& name : names) {
    columns.above(kIdStep, name.id, previous.id + uint64_t{1});
    columns.near(kKind, name.kind, previous.kind);
    previous = name;
  }
}

RunInfo decode_run(std::string_view body) {
  auto run = read_message<RunInfo>(body);
  if (run.collect < CollectLevel::kSensors || run.collect > CollectLevel::kLight) {
    run.collect = CollectLevel::kGpu;
  }
  return run;
}

// A later version may know more reasons and more ways to end.
ProcessInfo decode_process(std::string_view body) {
  auto process = read_message<ProcessInfo>(body);
  process.gpu_status = process.gpu_detail == kSamplingDetail
                           ? GpuStatus::kSampling
                           : known_status(static_cast<uint32_t>(process.gpu_status));
  process.state = std::min(process.state, ProcessState::kVanished);
  return process;
}

void cut(std::string& text) { text.resize(std::min(text.size(), kMaxTextBytes)); }

}  // namespace

void Span::extend_to(const Span& later) {
  blocks = later.end() - first;
  windows = std::max(later.windows_after(), windows_before) - windows_before;
  to_ns = later.to_ns;
}

Block parse_block(std::string_view bytes) {
  Block block{.bytes = bytes};
  read_fields(bytes.substr(kEnvelopeBytes), [&](FieldReader& field) {
    field(kSpanField, block.span);
    field(kNamesField, block.names);
    field(kRevisionField, block.revision);
    if (field.taken() || field.number() > static_cast<uint32_t>(BlockKind::kSynced)) return;
    block.kind = static_cast<BlockKind>(field.number());
    field(field.number(), block.body);
  });
  check(block.span);
  const bool needs_number = block.kind >= BlockKind::kSummary && block.kind <= BlockKind::kDamage;
  const bool may_have_number =
      needs_number || block.kind == BlockKind::kProcess || block.kind == BlockKind::kUnknown;
  if (block.numbered() ? !may_have_number || block.span.blocks != 1 : needs_number) {
    throw BadBlock("its number does not suit its kind");
  }
  return block;
}

std::vector<UsedName> used_names(const Block& block) {
  const auto stored = read_message<StoredUsedNames>(block.names);
  if (stored.count > 2 * kMaxBlockItems) throw BadBlock("it uses too many names");
  std::vector<UsedName> names(stored.count);
  ColumnsReader columns(stored.columns);
  code_used_names(columns, names);
  NameId previous = kNoName;
  for (const UsedName& name : names) {
    if (name.id <= std::exchange(previous, name.id)) throw BadBlock("its names are out of order");
  }
  return names;
}

Header decode_header(const Block& block) {
  auto header = read_message<Header>(block.body);
  if (header.version > kFormatVersion) {
    throw Error(fmt::format(
        "The capture has format version {} and this jetprof reads up to {}: upgrade jetprof.",
        header.version, kFormatVersion));
  }
  for (const Span& span : header.earlier) check(span);
  return header;
}

bool holds_record(BlockKind kind) { return kind >= BlockKind::kRun && kind <= BlockKind::kRollup; }

Record decode_record(const Block& block) {
  switch (block.kind) {
    case BlockKind::kRun:
      return decode_run(block.body);
    case BlockKind::kNames:
      return decode_names(block.body);
    case BlockKind::kProcess:
      return decode_process(block.body);
    case BlockKind::kSummary:
    case BlockKind::kRollup:
      return decode_summary(block.body, used_names(block));
    case BlockKind::kTrace:
      return decode_trace(block.body, used_names(block));
    case BlockKind::kEnd:
      return read_message<RunEnd>(block.body);
    case BlockKind::kDamage:
      return read_message<Damage>(block.body);
    default:
      throw BadBlock("it holds no record");
  }
}

std::string make_block(BlockKind kind, std::string_view body, const Span& span,
                       const std::vector<UsedName>& names) {
  MessageWriter message;
  if (span.blocks > 0) message(kSpanField, span);
  if (!names.empty()) {
    ColumnsWriter columns;
    code_used_names(columns, names);
    message(kNamesField, StoredUsedNames{static_cast<uint32_t>(names.size()), columns.finish()});
  }
  message.put(static_cast<uint32_t>(kind), body);
  if (kind == BlockKind::kSummary || kind == BlockKind::kRollup)
    message(kRevisionField, kSummaryRevision);
  return enveloped(message.take());
}

std::string make_block(const Header& header) {
  return make_block(BlockKind::kHeader, write_message(header));
}

std::string make_block(const RunInfo& run) {
  RunInfo stored = run;
  cut(stored.command);  // A command line may be longer than a block.
  std::string block = make_block(BlockKind::kRun, write_message(stored));
  if (block.size() > kMaxPayloadBytes) {
    throw Error("The run's description is larger than 1 MiB: use fewer or shorter tags.");
  }
  return block;
}

std::string make_block(const ProcessInfo& process, const Span& span) {
  ProcessInfo stored = process;
  cut(stored.name);
  cut(stored.gpu_detail);
  for (GpuInfo& gpu : stored.gpus) cut(gpu.name);
  return make_block(BlockKind::kProcess, write_message(stored), span);
}

std::string make_block(const RunEnd& end, const Span& span) {
  return make_block(BlockKind::kEnd, write_message(end), span);
}

std::string make_block(const Damage& damage, const Span& span) {
  Damage stored = damage;
  cut(stored.description);
  return make_block(BlockKind::kDamage, write_message(stored), span);
}

}  // namespace jetprof
