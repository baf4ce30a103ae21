#include "apps/commands/commands.h"
#include "apps/doctor/child.h"
#include "apps/doctor/diagnosis.h"
#include "apps/result_file.h"
#include "link/device/probe.h"
#include "link/secret.h"
#include "model/error.h"

namespace jetprof {
namespace {

using doctor::Check;
using doctor::Verdict;

Check host_check(const Settings& settings) {
  if (settings.send.empty()) {
    return {"host", doctor::Verdict::kNote,
            "None is set. --send HOST:PORT checks that one answers."};
  }
  try {
    const ProbeResult result =
        probe_receiver(settings.send, read_token(settings.token_file), settings.encrypt);
    return {"host", result.accepted ? doctor::Verdict::kOk : Verdict::kFailed, result.sentence};
  } catch (const Error& error) {
    return {"host", doctor::Verdict::kFailed, error.what()};
  }
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  if (arguments.size() == 2 && arguments[0] == doctor::kProbeRole) {
    return doctor::probe_in_child(arguments[1]);
  }
  if (arguments.size() == 2 && arguments[0] == doctor::kLaunchRole) {
    return doctor::launch_in_child(arguments[1] == "region");
  }
  if (arguments.size() == 3 && arguments[0] == doctor::kCountersRole) {
    return doctor::plan_counters_in_child(arguments[1], arguments[2]);
  }
  bool gpu_test = false;
  bool json = false;
  std::string format = "text";
  Flags flags("jetprof doctor", "Says what works on this device, and the fix for what does not.");
  flags.flag("--gpu-test", gpu_test, "Also trace test kernels, and measure what that costs");
  flags.choice("--format", {"text", "json"}, format, "How to print it");
  flags.flag("--json", json, "The same as --format json");
  SettingFlags setting_flags(
      flags, {"device", "sysroot", "board-file", "cupti", "send", "token-file", "encrypt"});
  if (!flags.parse(arguments)) return 0;
  const Settings settings = setting_flags.read();

  doctor::Diagnosis diagnosis;
  diagnosis.checks.push_back({"settings", doctor::Verdict::kOk,
                              settings.file.empty() ? "No jetprof.xml." : settings.file});
  doctor::check_board(settings, diagnosis);
  doctor::check_sensors(settings, diagnosis);
  doctor::check_cuda(settings, diagnosis);
  diagnosis.checks.push_back(host_check(settings));
  if (gpu_test) doctor::test_gpu(settings, diagnosis);
  print_result(json || format == "json" ? as_json(diagnosis) : as_text(diagnosis));
  return all_passed(diagnosis) ? 0 : 1;
}

}  // namespace jetprof
