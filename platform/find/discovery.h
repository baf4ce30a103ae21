#pragma once

// One search of the board for its sensors. Each find_* function opens the files of one subject and
// adds Sources, which the sampler calls from then on. A search reads names and labels but never a
// sensor, so it does not block. It is repeated when the tree changes.

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/sample.h"
#include "model/units.h"
#include "platform/board.h"
#include "platform/profiles.h"
#include "platform/sysroot.h"

namespace jetprof {

inline constexpr size_t kMaxSensors = 512;
inline constexpr size_t kMaxCores = 64;
inline constexpr size_t kMaxGpuProcesses = 32;
// For what seldom changes. Some of it costs a message to the BPMP coprocessor.
inline constexpr int64_t kSlowPeriodNs = 500 * kMillisecondNs;
inline constexpr const char* kDebugFs = "/sys/kernel/debug";

// The names that a sampler has used. It only grows. Thread-safe.
class SensorTable {
 public:
  // kMaxSensors when the table is full.
  uint32_t index(const std::string& name, const std::string& unit);
  size_t size() const;
  // Appends the entries that `copy` lacks.
  void update(std::vector<SensorInfo>& copy) const;

 private:
  mutable std::mutex mutex_;
  std::vector<SensorInfo> sensors_;
};

// What one call of a Source found.
struct SensorOutput {
  void add(uint32_t sensor, std::optional<double> value, double divisor = 1);
  // For a sensor that several rows of a table count towards.
  void accumulate(uint32_t sensor, double value);

  std::vector<Reading> readings;
  std::vector<Note> notes;  // The sampler sets their times.
};

// Files that are read together: if one blocks, they leave a gap together. `read` must not
// allocate in the usual case, and is never called by two threads at once.
struct Source {
  std::string name;  // Unique, and the same in the next search.
  std::function<void(SensorOutput&)> read;
  size_t max_readings = 0;
  int64_t min_period_ns = 0;  // Samples in between repeat its last readings.
  bool may_block = false;     // That is usual, and gets no warning.
};

// A sensor that is the sum of others, and is missing when any of them is.
struct Sum {
  uint32_t sensor = 0;
  std::vector<uint32_t> parts;
};

// A file that a search wanted, for `jetprof doctor`.
struct Probe {
  std::string sensor;
  std::string path;
  int error = 0;  // Why it could not be opened.
  File file;
};

// What Sources remember from one search to the next. Each part belongs to one Source.
struct SourceMemory {
  struct Ticks {
    int64_t busy = 0, idle = 0;
  };
  struct GpuLoad {
    std::optional<bool> was_idle;
    int64_t next_read_ns = 0;
    std::optional<double> repeated;  // Until then.
  };
  struct Tachometer {
    int64_t pause_ns = 0;
    int64_t next_read_ns = 0;
  };
  std::array<std::optional<Ticks>, kMaxCores> core_ticks;
  GpuLoad gpu_load;
  Tachometer tachometer;
  std::optional<int64_t> power_mode;
  std::vector<std::pair<std::string, uint32_t>> gpu_processes;  // Name and sensor.
};

class Nvml;

// Outlives every search and every Source.
struct Board {
  explicit Board(const SensorOptions& options);

  Sysroot root;
  Profiles profiles;
  BoardIdentity identity;
  SensorTable sensors;
  SourceMemory memory;
  bool tried_nvml = false;
  std::shared_ptr<Nvml> nvml;
};

class Discovery {
 public:
  explicit Discovery(Board& searched);

  // The first of `paths` that opens, or null. Either way they are watched, and noted for `doctor`.
  File open(const std::string& sensor, const std::vector<std::string>& paths);
  // The same for a file that most boards lack: its absence is not worth a word.
  File open_optional(const std::string& sensor, const std::vector<std::string>& paths);
  // Sysroot::list, of a folder in which devices may appear later.
  std::vector<std::string> list(const std::string& folder, std::string_view prefix = {});
  // The folders in /sys/class/hwmon of the driver called `name`.
  std::vector<std::string> hwmon(std::string_view name) const;

  // False if this search has already given out the name.
  bool is_free(const std::string& name) const { return !named_.contains(name); }
  uint32_t sensor(const std::string& name, const std::string& unit);
  // The Source of the sensors named since the last call.
  void add(std::string name, std::function<void(SensorOutput&)> read, int64_t min_period_ns = 0);
  // A sensor that is the file's number over `divisor`. Does nothing without a file.
  void add_number(const std::string& name, const std::string& unit, const File& file,
                  double divisor, int64_t min_period_ns = 0);

  Board& board;
  std::vector<Source> sources;
  std::vector<Sum> sums;
  std::vector<Probe> probes;
  std::map<std::string, double> limits;
  std::map<std::string, std::string> labels;  // tegrastats' spelling, by sensor name.
  std::vector<std::string> hwmon_folders;
  TreeWatch watch;

 private:
  std::set<std::string> named_;
  size_t unclaimed_ = 0;
};

// The sensor gpu.memory.<program>. Only for the Source of gpu.memory.
uint32_t gpu_memory_sensor(Board& board, std::string_view process);

void find_nvml(Discovery& found);
// In the order of a tegrastats line.
void find_memory(Discovery& found);
void find_processors(Discovery& found);
void find_engines(Discovery& found);
void find_thermal(Discovery& found);
void find_power(Discovery& found);

}  // namespace jetprof
