#pragma once

// The driver and libcupti can crash or hang, so the doctor meets them only in a child process: a
// second jetprof, which answers in lines of "jetprof-doctor KEY VALUE".

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/options/flags.h"

namespace jetprof::doctor {

// `jetprof doctor` takes these as its first argument. They are not for users.
inline constexpr const char* kProbeRole = "--in-child=probe";    // Then the libcupti, or "".
inline constexpr const char* kLaunchRole = "--in-child=launch";  // Then "all" or "region".
// Then the libcupti, and a CounterSet.
inline constexpr const char* kCountersRole = "--in-child=counters";

int probe_in_child(const std::string& wanted_cupti);
int launch_in_child(bool with_region);
int plan_counters_in_child(const std::string& wanted_cupti, const std::string& counters);
void answer(const std::string& key, const std::string& value);

struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

struct ChildResult {
  std::string get(const std::string& key) const;

  std::map<std::string, std::string> answers;
  std::string failure;  // Empty if it exited with status 0. Else like "crashed (Aborted)".
};

// Runs jetprof with these arguments, and without the variables that would profile it or change its
// settings. It is killed if it takes too long.
ChildResult run_jetprof(const Arguments& arguments, const std::optional<User>& user = std::nullopt);

}  // namespace jetprof::doctor
