// RAM, swap, the largest free block, IRAM, and GPU memory per process.

#include <unistd.h>

#include "platform/find/discovery.h"
#include "text/words.h"

namespace jetprof {
namespace {

// The driver walks every allocation, of all heaps, under its locks to print one heap's table.
constexpr int64_t kNvmapPeriodNs = kSecondNs;

// A line of /proc/meminfo: "MemFree:  123 kB".
std::optional<int64_t> meminfo_kb(std::string_view meminfo, std::string_view key) {
  while (!meminfo.empty()) {
    std::string_view line = next_line(meminfo);
    if (!line.starts_with(key)) continue;
    line.remove_prefix(key.size());
    const auto kb = whole_number(next_word(line));
    return kb >= 0 && kb < (int64_t{1} << 50) ? kb : std::nullopt;
  }
  return std::nullopt;
}

std::optional<double> whole_mb(std::optional<int64_t> kb) {
  if (!kb || *kb < 0) return std::nullopt;
  return *kb >> 10;
}

void find_ram(Discovery& found) {
  const File file = found.open("ram.used", {"/proc/meminfo"});
  if (!file) return;
  const uint32_t ram_used = found.sensor("ram.used", "MB");
  const uint32_t ram_total = found.sensor("ram.total", "MB");
  const uint32_t swap_used = found.sensor("swap.used", "MB");
  const uint32_t swap_total = found.sensor("swap.total", "MB");
  const uint32_t swap_cached = found.sensor("swap.cached", "MB");
  found.add("ram.used", [=](SensorOutput& out) {
    std::array<char, 4096> buffer;
    const std::string_view text = file->text(buffer).value_or("");
    const auto kb = [&](std::string_view key) { return meminfo_kb(text, key); };
    const auto total = kb("MemTotal:");
    if (const auto free = kb("MemFree:"); total && free) {
      const int64_t cache = kb("Buffers:").value_or(0) + kb("Cached:").value_or(0);
      out.add(ram_used, whole_mb(*total - *free - cache));
    }
    out.add(ram_total, whole_mb(total));
    const auto swap = kb("SwapTotal:");
    if (const auto free = kb("SwapFree:"); swap && free) {
      out.add(swap_used, whole_mb(*swap - *free));
      out.add(swap_total, whole_mb(swap));
      out.add(swap_cached, whole_mb(kb("SwapCached:")));
    }
  });
}

// A line of /proc/buddyinfo is "Node 0, zone Normal" and the free blocks of 1, 2, 4... pages.
void find_free_blocks(Discovery& found) {
  const File file = found.open("lfb.size", {"/proc/buddyinfo"});
  if (!file) return;
  const uint32_t blocks = found.sensor("lfb.blocks", "");
  const uint32_t size = found.sensor("lfb.size", "kB");
  const auto page_kb = static_cast<size_t>(sysconf(_SC_PAGESIZE)) / 1024;
  const auto read = [=](SensorOutput& out) {
    constexpr size_t kLargestKb = 4096;
    std::array<char, 4096> buffer;
    std::array<double, 16> counts{};
    for (std::string_view text = file->text(buffer).value_or(""); !text.empty();) {
      std::string_view line = next_line(text);
      for (int word = 0; word < 4; ++word) next_word(line);
      for (size_t order = 0; order < counts.size(); ++order) {
        counts[order] += static_cast<double>(whole_number(next_word(line)).value_or(0));
      }
    }
    // With 64 kB pages there are larger blocks; each counts as several of 4 MB.
    for (size_t order = counts.size(); order-- > 0;) {
      if (order > 0 && (page_kb << order) > kLargestKb) {
        counts[order - 1] += 2 * counts[order];
      } else if (counts[order] > 0) {
        out.add(blocks, counts[order]);
        out.add(size, page_kb << order);
        return;
      }
    }
  };
  found.add("lfb.size", read, kSlowPeriodNs);
}

struct Client {
  std::string_view process;  // Empty in the last row, the total.
  double kb = 0;
};

// A row of nvmap's table is "CLIENT PROCESS PID SIZE", and the process's name may hold spaces.
std::optional<Client> parse_client(std::string_view line) {
  const std::string_view first = next_word(line);
  const auto take_last = [&line] {
    line = trimmed(line);
    const std::string_view word = line.substr(line.rfind(' ') + 1);
    line.remove_suffix(word.size());
    return word;
  };
  const auto kb = number_between(take_last(), "", "K");
  if (!kb) return std::nullopt;
  if (first == "total") return Client{{}, static_cast<double>(*kb)};
  if (!whole_number(take_last()) || trimmed(line).empty()) return std::nullopt;
  return Client{trimmed(line), static_cast<double>(*kb)};
}

void find_iram(Discovery& found) {
  const std::string folder = std::string(kDebugFs) + "/nvmap/iram";
  const File size = found.open_optional("iram.total", {folder + "/size"});
  const File clients = size ? found.open("iram.used", {folder + "/clients"}) : nullptr;
  if (!clients) return;
  const uint32_t used = found.sensor("iram.used", "kB");
  const uint32_t total = found.sensor("iram.total", "kB");
  const uint32_t largest_free = found.sensor("iram.lfb", "kB");
  const auto read = [=](SensorOutput& out) {
    std::array<char, 4096> buffer;
    const auto bytes = size->number();
    out.add(total, bytes, 1024);
    for (std::string_view text = clients->table(buffer).value_or(""); !text.empty();) {
      const auto client = parse_client(next_line(text));
      if (!client || !client->process.empty()) continue;
      out.add(used, client->kb);
      if (client->kb == 0) out.add(largest_free, bytes, 1024);  // Otherwise it is not known.
      return;
    }
  };
  found.add("iram.used", read, kNvmapPeriodNs);
}

void find_gpu_memory(Discovery& found) {
  if (!found.is_free("gpu.memory")) return;
  const File file = found.open("gpu.memory", {std::string(kDebugFs) + "/nvmap/iovmm/clients"});
  if (!file) return;
  const uint32_t total = found.sensor("gpu.memory", "MB");
  const auto read = [=, &board = found.board](SensorOutput& out) {
    std::array<char, 32768> buffer;
    for (std::string_view text = file->table(buffer).value_or(""); !text.empty();) {
      const auto client = parse_client(next_line(text));
      // On Thor CUDA bypasses nvmap, and a process that holds gigabytes shows 0K.
      if (!client || client->kb == 0) continue;
      const uint32_t sensor =
          client->process.empty() ? total : gpu_memory_sensor(board, client->process);
      out.accumulate(sensor, client->kb / 1024);
    }
  };
  found.add("gpu.memory", read, kNvmapPeriodNs);
  found.sources.back().max_readings += kMaxGpuProcesses + 1;
}

}  // namespace

// Sensors are named after the program, not its pid, so that restarts do not use up the names.
uint32_t gpu_memory_sensor(Board& board, std::string_view process) {
  auto& known = board.memory.gpu_processes;
  for (const auto& [name, sensor] : known) {
    if (name == process) return sensor;
  }
  if (known.size() > kMaxGpuProcesses) return known.back().second;
  const std::string name =
      known.size() < kMaxGpuProcesses ? plain_name(process) : std::string(kOtherName);
  known.emplace_back(process, board.sensors.index("gpu.memory." + name, "MB"));
  return known.back().second;
}

void find_memory(Discovery& found) {
  find_ram(found);
  find_free_blocks(found);
  find_iram(found);
  find_gpu_memory(found);
}

}  // namespace jetprof
