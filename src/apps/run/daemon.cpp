#include "apps/run/daemon.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "apps/run/program.h"
#include "apps/run/signals.h"
#include "collect/control_client.h"
#include "model/error.h"
#include "os/file.h"
#include "text/words.h"

namespace jetprof {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsualGroup = "jetprof";

std::optional<gid_t> permitted_group(const std::string& name) {
  if (name.empty() && geteuid() != 0) return std::nullopt;
  if (const group* found = getgrnam(name.empty() ? kUsualGroup : name.c_str()))
    return found->gr_gid;
  if (name.empty()) return std::nullopt;
  if (const std::optional<int64_t> number = whole_number(name); number >= 0) return *number;
  throw Error(
      fmt::format("There is no group '{}'; make it with groupadd, or give its number.", name));
}

// True too if the caller of --sudo has gone: then only root could stop this.
bool caller_asks_to_stop(const Caller& caller, const Signals& signals) {
  char number = 0;
  const ssize_t got = recv(caller.signals.get(), &number, 1, MSG_DONTWAIT);
  if (got < 0) return errno != EAGAIN;
  return got == 0 || signals.asks_to_stop(number);
}

void copy_library(const fs::path& library, const fs::path& folder) {
  const std::string copy = folder / library.filename();
  const std::optional<std::string> bytes = read_file(library, SIZE_MAX);
  if (bytes && bytes == read_file(copy, bytes->size() + 1)) return;
  // A new file, because writing into one that programs have loaded would crash them.
  std::string fresh = copy + ".XXXXXX";
  const Fd file(mkostemp(fresh.data(), O_CLOEXEC));
  if (!bytes || !file || !write_all(file.get(), *bytes) || fchmod(file.get(), 0755) != 0 ||
      fsync(file.get()) != 0 || rename(fresh.c_str(), copy.c_str()) != 0) {
    const std::string cause = errno_text();
    if (file) unlink(fresh.c_str());
    throw Error(
        fmt::format("Cannot write {}: {}; run as the folder's owner, or choose another "
                    "place with --socket.",
                    copy, cause));
  }
}

}  // namespace

std::string daemon_socket(const Settings& settings, const std::string& usual) {
  if (settings.socket.empty() || settings.socket.starts_with('@')) return usual;
  return fs::absolute(settings.socket).lexically_normal();
}

void prepare_socket_folder(const std::string& socket) {
  const fs::path folder = fs::path(socket).parent_path();
  std::error_code error;
  // Other users must get through to the socket, whose own mode then decides.
  if (fs::create_directories(folder, error)) chmod(folder.c_str(), 0755);
  struct stat status {};
  if (error || stat(folder.c_str(), &status) != 0) {
    throw Error(fmt::format("Cannot make {}: {}; choose another place with --socket.",
                            folder.string(), error ? error.message() : errno_text()));
  }
  struct stat link {};
  lstat(folder.c_str(), &link);
  const auto is_foreign = [](uid_t owner) { return owner != geteuid() && owner != 0; };
  if (geteuid() != 0 && (is_foreign(status.st_uid) || is_foreign(link.st_uid))) {
    throw Error(fmt::format("{} belongs to another user; choose another place with --socket.",
                            folder.string()));
  }
  copy_library(fs::path(agent_path()).replace_filename(kLightFileName), folder);
  copy_library(agent_path(), folder);
}

void serve_as_daemon(const DaemonPlan& plan) {
  const Signals signals;
  const std::string path = daemon_socket(plan.settings, own_daemon_socket());
  const std::optional<gid_t> group = permitted_group(plan.settings.group);
  Sampler sampler(plan.settings.sensors);
  prepare_socket_folder(path);
  ControlSocket socket = ControlSocket::at_path(path, group);

  CollectorOptions options = collector_options(plan.settings, "daemon", sampler);
  options.aggregator.trace_events = plan.trace_events;
  options.delay_ns = plan.delay_ns;
  for (const auto& [name, value] : plan.variables)
    options.agent_variables += name + "=" + value + '\0';
  if (plan.caller != nullptr) use_files_as(*plan.caller);
  DeliveryOptions output = plan.output;
  if (plan.open) output.capture_path = plan.open();
  RunSinks outputs(output, plan.sinks, plan.say);
  Collector collector(options, socket, sampler, outputs);
  const std::string choice =
      path == own_daemon_socket() ? "" : " " + shell_words({"--socket", path});
  plan.say(fmt::format("Collecting on {}. To profile a shell's programs: eval \"$(jetprof env{})\"",
                       path, choice));

  std::vector<int> fds = {signals.fd()};
  if (plan.caller != nullptr) fds.push_back(plan.caller->signals.get());
  const int64_t until_ns = plan.duration_ns ? plan.delay_ns + *plan.duration_ns : INT64_MAX;
  for (bool stop = false; !stop && collector.serve(fds, until_ns);) {
    stop = plan.caller != nullptr && caller_asks_to_stop(*plan.caller, signals);
    while (const auto signal = signals.next()) stop = stop || signals.asks_to_stop(signal->number);
  }
  collector.finish(std::nullopt, false);
  if (plan.report) plan.report();
  outputs.finish();
  if (plan.caller != nullptr) use_files_as({.uid = 0, .gid = 0});  // To remove root's socket.
}

}  // namespace jetprof
