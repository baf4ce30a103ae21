#pragma once

#include <gtest/gtest.h>

#include <csignal>
#include <optional>

#include "capture/capture_file.h"
#include "e2e/report.h"
#include "support/record_log.h"

namespace jetprof::test {

class Daemon : public testing::Test {
 protected:
  void start(const std::vector<std::string>& flags = {}) {
    std::vector<std::string> command = {
        built_path("bin/jetprof"),    "daemon", "--socket", socket, "--out", out, "--cupti",
        built_path("rig/libcupti.so")};
    command.insert(command.end(), flags.begin(), flags.end());
    daemon.emplace(command);
    ASSERT_TRUE(eventually([&] {
      return daemon->err().find("Collecting on") != std::string::npos;
    })) << daemon->err();
  }

  Report stop() {
    daemon->signal(SIGTERM);
    EXPECT_EQ(daemon->wait().status, 0);
    return Report(captures_under(out));
  }

  Outcome ctl(std::vector<std::string> words) const {
    words.insert(words.begin(), {"ctl", "--socket", socket});
    return jetprof(words);
  }

  bool status_shows(const std::string& text) const {
    return eventually([&] { return ctl({"status"}).out.find(text) != std::string::npos; });
  }

  // As from a shell that has run `jetprof env`.
  std::vector<std::string> program(const std::string& script) const {
    return {"sh",
            "-c",
            R"sh(eval "$("$0" env --socket "$1")" && exec "$2" "$3")sh",
            built_path("bin/jetprof"),
            socket,
            built_path("rig/rig-script"),
            script};
  }

  std::string await(const std::string& name) const { return " await " + folder / name + " "; }
  void release(const std::string& name) const { write_file(folder / name, ""); }

  // The range and GPU events of each snapshot, by its trigger.
  std::map<std::string, size_t> snapshots() const {
    RecordLog log;
    read_capture(captures_under(out).at(0), log);
    std::map<std::string, size_t> events;
    for (const Trace& trace : log.all<Trace>())
      events[trace.trigger] += trace.ranges.size() + trace.gpu.size();
    return events;
  }

  TempDir folder;
  std::string socket = folder / "attach/jetprof.sock";
  std::string out = folder / "captures";
  std::optional<Child> daemon;
};

}  // namespace jetprof::test
