// The agent, the driver, libcupti, and whether this user may trace.

#include <fmt/core.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "apps/doctor/child.h"
#include "apps/doctor/diagnosis.h"
#include "apps/run/agent_variables.h"
#include "apps/run/tracing_rights.h"
#include "model/error.h"
#include "platform/sysroot.h"

namespace jetprof::doctor {
namespace {

Check agent_check() {
  try {
    return {"agent", Verdict::kOk, agent_path()};
  } catch (const Error& error) {
    return {"agent", Verdict::kFailed, error.what()};
  }
}

// Without these, cuInit fails with no more than "unknown error".
void check_gpu_nodes(const Settings& settings, Diagnosis& diagnosis) {
  const Sysroot root(settings.sensors.sysroot);
  for (const char* node : {"/dev/nvmap", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl"}) {
    const std::string path = root.locate(node);
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK | W_OK) == 0) continue;
    if (errno != EACCES) continue;
    const group* owner = getgrgid(status.st_gid);
    const std::string name = owner != nullptr ? owner->gr_name : std::to_string(status.st_gid);
    diagnosis.checks.push_back(
        {"gpu permissions", Verdict::kWarning,
         fmt::format(
             "This user may not open {}, so no CUDA program can run. Join its group and log "
             "in again; for a container, use docker run --group-add {}.",
             node, status.st_gid),
         fmt::format("sudo usermod -aG {} $USER", name)});
    return;
  }
}

Check driver_check(const ChildResult& probe) {
  if (const std::string error = probe.get("driver_error"); !error.empty()) {
    return {"driver", Verdict::kWarning,
            "CUDA does not start, so only NVTX ranges and sensors can be recorded: " + error,
            "on a Jetson, install JetPack; in a container, use docker run --runtime nvidia"};
  }
  return {"driver", Verdict::kOk,
          fmt::format("{}, CUDA {}", probe.get("gpu"), probe.get("driver"))};
}

Check library_check(const ChildResult& probe, const Settings& settings) {
  const std::string error = probe.get("cupti_error");
  if (error.empty()) return {"libcupti", Verdict::kOk, probe.get("cupti")};
  return {"libcupti", settings.cupti.empty() ? Verdict::kWarning : Verdict::kFailed,
          "None can be used, so GPU work cannot be traced: " + error,
          "install the cuda-cupti package of this CUDA (apt search cuda-cupti), or name the "
          "library with --cupti; --collect light needs none"};
}

void check_tracing(const ChildResult& probe, const Settings& settings, Diagnosis& diagnosis) {
  if (!probe.get("tracing").empty()) {
    diagnosis.checks.push_back(
        {"tracing", Verdict::kOk,
         "CUPTI accepts this user. `jetprof doctor --gpu-test` traces real kernels."});
  } else if (const std::string why = probe.get("needs_root"); !why.empty()) {
    const std::string other_way = way_to_trace_without_root(settings.sensors);
    diagnosis.checks.push_back(
        {"tracing", Verdict::kWarning,
         "CUPTI needs root here: " + why +
             (other_way.empty() ? "" : ". To do without, " + other_way + "."),
         "jetprof run --sudo -- PROGRAM"});
  } else if (const std::string refusal = probe.get("refused"); !refusal.empty()) {
    diagnosis.checks.push_back({"tracing", Verdict::kWarning, "CUPTI does not start: " + refusal,
                                "give --cupti the libcupti of CUDA " + probe.get("driver")});
  }
}

}  // namespace

void check_cuda(const Settings& settings, Diagnosis& diagnosis) {
  diagnosis.checks.push_back(agent_check());
  check_gpu_nodes(settings, diagnosis);
  const ChildResult probe = run_jetprof({"doctor", kProbeRole, chosen_cupti(settings)});
  const std::string step = probe.get("step");
  const auto got_past = [&](const std::string& name) {
    if (probe.failure.empty() || (step != name && !step.empty())) return true;
    diagnosis.checks.push_back(
        {name, Verdict::kFailed, "The child process that tried it " + probe.failure + ".",
         name == "driver" ? "reinstall JetPack's CUDA driver"
                          : "give --cupti the libcupti that belongs to this driver"});
    return false;
  };
  if (!got_past("driver")) return;
  diagnosis.checks.push_back(driver_check(probe));
  if (!got_past("libcupti")) return;
  diagnosis.checks.push_back(library_check(probe, settings));
  if (const std::string crashes = probe.get("cupti_crashes"); !crashes.empty()) {
    diagnosis.checks.push_back({"libcupti version", Verdict::kWarning, crashes,
                                "where the driver allows it, give --cupti a later libcupti"});
  }
  if (got_past("tracing")) check_tracing(probe, settings, diagnosis);
}

}  // namespace jetprof::doctor
