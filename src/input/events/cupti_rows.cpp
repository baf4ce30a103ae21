#include "input/events/cupti_rows.h"

#include "model/error.h"

namespace jetprof {

CuptiRows::CuptiRows(const Database& database, const std::string& strings, const char* id_column)
    : RecordingBuilder(database.label()) {
  database.each(strings, [&](const DatabaseRow& row) {
    strings_.emplace(row.number(id_column), row.bytes("value"));
  });
}

std::string_view CuptiRows::string(std::optional<int64_t> id) const {
  const auto found = id ? strings_.find(*id) : strings_.end();
  return found == strings_.end() ? std::string_view() : found->second;
}

void CuptiRows::add_gpu(const DatabaseRow& row, GpuEvent event, std::string_view text) {
  event.correlation = row.u32("correlationId");
  event.stream = row.u32("streamId");
  event.context = row.u32("contextId");
  const int64_t device_id = row.number("deviceId");
  const auto own = gpu_indexes_.find({event.process, device_id});
  event.device = own != gpu_indexes_.end() ? own->second : static_cast<GpuIndex>(device_id);
  event.bytes = static_cast<uint64_t>(row.number("bytes"));
  add(event, text, times_of(row));
}

void CuptiRows::add_kernel(const DatabaseRow& row, ProcessId process, std::string_view text) {
  const auto u16 = [&](const char* column) { return static_cast<uint16_t>(row.number(column)); };
  const LaunchShape shape = {row.u32("gridX"),
                             row.u32("gridY"),
                             row.u32("gridZ"),
                             u16("blockX"),
                             u16("blockY"),
                             u16("blockZ"),
                             u16("registersPerThread"),
                             row.u32("staticSharedMemory"),
                             row.u32("dynamicSharedMemory")};
  add_gpu(row, {.process = process, .kind = NameKind::kKernel, .shape = shape}, text);
}

void CuptiRows::add_memcpy(const DatabaseRow& row, ProcessId process, std::string_view text,
                           MemoryKind source, MemoryKind destination) {
  add_gpu(
      row,
      {.process = process, .kind = NameKind::kMemcpy, .source = source, .destination = destination},
      text);
}

void CuptiRows::add_memset(const DatabaseRow& row, ProcessId process, MemoryKind memory) {
  add_gpu(row, {.process = process, .kind = NameKind::kMemset, .source = memory}, kMemsetName);
}

void CuptiRows::add_graph(const DatabaseRow& row, ProcessId process) {
  add_gpu(row, {.process = process, .kind = NameKind::kGraph}, kGraphName);
}

void CuptiRows::add_api(const DatabaseRow& row, ProcessId process, uint32_t thread,
                        std::string_view text) {
  add(ApiEvent{.process = process, .thread = thread, .correlation = row.u32("correlationId")}, text,
      times_of(row));
}

MemoryKind cupti_memory_kind(int64_t value) {
  const bool known = value > 0 && value <= static_cast<int64_t>(MemoryKind::kManagedStatic);
  return known ? static_cast<MemoryKind>(value) : MemoryKind::kUnknown;
}

GpuInfo cupti_device(const DatabaseRow& row, std::string_view name) {
  return {.name = std::string(name),
          .compute_major = row.u32("computeCapabilityMajor"),
          .compute_minor = row.u32("computeCapabilityMinor"),
          .sm_count = row.u32("numMultiprocessors"),
          .warps_per_sm = row.u32("maxWarpsPerMultiprocessor"),
          .blocks_per_sm = row.u32("maxBlocksPerMultiprocessor"),
          .registers_per_sm = row.u32("maxRegistersPerMultiprocessor"),
          .registers_per_block = row.u32("maxRegistersPerBlock"),
          .shared_bytes_per_sm = row.u32("maxSharedMemoryPerMultiprocessor"),
          .index = static_cast<GpuIndex>(row.number("id"))};
}

Recording read_database(const Database& database) {
  if (database.has("StringTable")) return read_nvprof_database(database);
  if (database.has("StringIds")) return read_nsys_database(database);
  throw Error(database.label() +
              " is a SQLite database, but not nvprof's or nsys's; give a file from `nvprof -o` or "
              "`nsys export --type sqlite`.");
}

Recording read_database(const std::string& path, const std::string& label) {
  return read_database(Database(path, label));
}

}  // namespace jetprof
