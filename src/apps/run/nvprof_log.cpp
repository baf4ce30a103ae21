#include "apps/run/nvprof_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include "model/error.h"
#include "os/file.h"

namespace jetprof {

std::string expand_placeholders(const std::string& pattern, pid_t pid) {
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view rest = std::string_view(pattern).substr(at);
    if (rest[0] != '%') {
      text += rest[0];
      continue;
    }
    ++at;
    if (rest.starts_with("%%")) {
      text += '%';
    } else if (rest.starts_with("%p")) {
      text += std::to_string(pid);
    } else if (utsname system{}; rest.starts_with("%h") && uname(&system) == 0) {
      text += system.nodename;
    } else if (const size_t end = rest.find('}'); rest.starts_with("%q{") && end != rest.npos) {
      const std::string name(rest.substr(3, end - 3));
      const char* value = std::getenv(name.c_str());
      if (value == nullptr) {
        throw Error(fmt::format("'{}' needs the variable {}; set it.", pattern, name));
      }
      text += value;
      at += end - 1;
    } else {
      throw Error(
          fmt::format("'{}' has an unknown placeholder; use %p, %h, %q{{NAME}} or %%.", pattern));
    }
  }
  return text;
}

void NvprofLog::open(std::optional<pid_t> pid) {
  if (pid) wishes_.options.prefix = fmt::format("=={}== ", *pid);
  if (wishes_.log_file == "%1") fd_ = STDOUT_FILENO;
  if (wishes_.log_file.empty() || wishes_.log_file == "%1" || wishes_.log_file == "%2") return;
  const std::string path = expand_placeholders(wishes_.log_file, pid.value_or(getpid()));
  file_ = Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file_) {
    throw Error(fmt::format("Cannot write {}: {}; choose another --log-file.", path, errno_text()));
  }
  fd_ = file_.get();
}

void NvprofLog::print(std::string_view text) const {
  if (wishes_.quiet || write_all(fd_, text) || !file_) return;
  write_all(STDERR_FILENO, fmt::format("jetprof: Cannot write the log file: {}.\n", errno_text()));
}

void NvprofLog::say(const std::string& sentence) const {
  print(nvprof_message(wishes_.options, sentence));
}

void NvprofLog::print_report(const Report& report) {
  if (wishes_.summary) {
    print(nvprof_summary(report, wishes_.options));
  } else {
    print(nvprof_warnings(report, wishes_.options));
    if (wishes_.metrics) {
      const std::string table = nvprof_metrics(report, wishes_.options);
      print(wishes_.options.prefix + "Profiling result:\n" +
            (table.empty() ? "No events/metrics were profiled.\n" : table));
    }
  }
  if (wishes_.gpu_trace) trace_.print(wishes_.options, [&](std::string_view text) { print(text); });
}

}  // namespace jetprof
