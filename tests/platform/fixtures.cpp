#include "fixtures.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "os/clock.h"
#include "platform/tegrastats/tegrastats_parser.h"
#include "support/record_log.h"
#include "text/words.h"

namespace jetprof::test {
namespace {

struct Faults {
  struct Behaviour {
    int error = 0;
    int64_t delay_ns = 0;
    int reads = 0;
  };

  std::mutex mutex;
  std::condition_variable removed;
  std::map<ino_t, Behaviour> by_file;
};

// Never destroyed: a sampler leaves a stuck thread behind.
Faults& faults() {
  static auto* const all = new Faults;
  return *all;
}

int play_fault(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return 0;
  if ((status.st_mode & S_ISVTX) != 0) return ESPIPE;  // How the rig marks debugfs's attributes.
  Faults& all = faults();
  std::unique_lock lock(all.mutex);
  const auto found = all.by_file.find(status.st_ino);
  if (found == all.by_file.end()) return 0;
  ++found->second.reads;
  const Faults::Behaviour fault = found->second;
  all.removed.wait_for(lock, std::chrono::nanoseconds(fault.delay_ns),
                       [&] { return !all.by_file.contains(status.st_ino); });
  return fault.error;
}

}  // namespace

extern "C" ssize_t __real_pread(int fd, void* buffer, size_t size, off_t offset);

extern "C" ssize_t __wrap_pread(int fd, void* buffer, size_t size, off_t offset) {
  const int error = play_fault(fd);
  if (error == 0) return __real_pread(fd, buffer, size, offset);
  errno = error;
  return -1;
}

// What _FORTIFY_SOURCE makes of pread.
extern "C" ssize_t __wrap___pread_chk(int fd, void* buffer, size_t size, off_t offset, size_t) {
  return __wrap_pread(fd, buffer, size, offset);
}

Fault::Fault(const Tree& tree, const std::string& path, int error, int64_t delay_ns) {
  struct stat status {};
  if (stat((tree.folder() + path).c_str(), &status) != 0) throw std::runtime_error("no " + path);
  file_ = status.st_ino;
  const std::lock_guard lock(faults().mutex);
  faults().by_file[file_] = {error, delay_ns};
}

Fault::~Fault() {
  const std::lock_guard lock(faults().mutex);
  faults().by_file.erase(file_);
  faults().removed.notify_all();
}

int Fault::reads() const {
  const std::lock_guard lock(faults().mutex);
  return faults().by_file.at(file_).reads;
}

Values Watcher::next() {
  if (returned_ == samples.size()) {
    if (!sampler.wait_for_sample(60 * kSecondNs)) throw std::runtime_error("no sample came");
    const auto keep = [&](const Sample& sample, const std::vector<SensorInfo>& all) {
      samples.push_back(sample);
      sensors = all;
    };
    sampler.drain(keep, [&](const Note& note) { notes.push_back(note); });
  }
  Values values;
  for (const Reading& reading : samples.at(returned_++).readings) {
    if (!values.emplace(sensors.at(reading.sensor).name, reading.value).second) {
      throw std::runtime_error("two readings of " + sensors[reading.sensor].name);
    }
  }
  return values;
}

Values Watcher::until(const std::function<bool(const Values&)>& wanted) {
  for (const int64_t end_ns = monotonic_ns() + 60 * kSecondNs; monotonic_ns() < end_ns;) {
    if (Values values = next(); wanted(values)) return values;
  }
  throw std::runtime_error("the wanted sample never came");
}

Values first_sample(const Tree& tree) { return Watcher(tree.options(), kSecondNs).next(); }

Values parsed(std::string_view line) {
  const std::vector<TegrastatsSample> samples = parse_tegrastats(line);
  if (samples.size() != 1) throw std::runtime_error("not one sample: " + std::string(line));
  if (!samples[0].unknown.empty()) throw std::runtime_error("unknown: " + samples[0].unknown[0]);
  Values values;
  for (const TegrastatsField& field : samples[0].fields) values[field.name] = field.value;
  return values;
}

Imported import_file(const std::string& path, const InputOptions& options) {
  RecordLog log;
  read_input(path, options, log);
  Imported result{.run = log.all<RunInfo>().at(0), .end_ns = log.all<RunEnd>().at(0).end_ns};
  std::map<NameId, Name> names;
  for (const NameList& list : log.all<NameList>())
    names.insert(list.defined.begin(), list.defined.end());
  for (const Summary& summary : log.all<Summary>()) {
    for (const Note& note : summary.notes) result.notes.push_back(note.text);
    result.windows.insert(result.windows.end(), summary.windows.begin(), summary.windows.end());
  }
  for (const Window& window : result.windows) {
    for (const SensorRow& row : window.sensors) {
      const Name& name = names.at(row.name);
      result.units[name.text] = name.domain;
      SensorRow& all =
          result.sensors.try_emplace(name.text, SensorRow{0, 0, row.min, row.max}).first->second;
      all.samples += row.samples;
      all.min = std::min(all.min, row.min);
      all.max = std::max(all.max, row.max);
      all.sum += row.sum;
      all.integral_value_s += row.integral_value_s;
      all.covered_ns += row.covered_ns;
    }
  }
  return result;
}

Imported import_text(std::string_view log, const InputOptions& options) {
  const TempDir folder;
  write_file(folder / "log", log);
  return import_file(folder / "log", options);
}

std::string published_line(std::string_view board) {
  const std::string table = contents(data_path("tegrastats/lines.tsv"));
  for (std::string_view rest = table; !rest.empty();) {
    const std::string_view row = next_line(rest);
    if (row.starts_with(board)) return std::string(row.substr(row.rfind('\t') + 1));
  }
  throw std::runtime_error("no line of " + std::string(board));
}

}  // namespace jetprof::test
