#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "apps/commands/commands.h"
#include "apps/run/daemon.h"
#include "apps/run/program.h"
#include "apps/run/socket_choice.h"
#include "apps/run/tracing_rights.h"
#include "collect/control_client.h"
#include "model/error.h"
#include "ring/handover.h"

namespace jetprof {
namespace {

namespace fs = std::filesystem;

// Short, since a socket's path is limited, and the same whatever the host's folder is.
constexpr const char* kContainerFolder = "/opt/jetprof-attach";

// What the daemon was told that concerns programs; nothing if it is not running yet.
Variables daemons_variables(const std::string& socket) {
  Variables variables;
  try {
    std::istringstream entries(ask_collector(socket, "variables"));
    for (std::string entry; std::getline(entries, entry, '\0');) {
      const size_t equals = entry.find('=');
      const std::string name = entry.substr(0, equals);
      const bool is_known =
          name == ring::kCuptiVariable || std::ranges::count(kAgentVariables, name) > 0;
      if (is_known && equals != std::string::npos) variables[name] = entry.substr(equals + 1);
    }
  } catch (const Error& error) {
    say_on_stderr(error.what());
  }
  // It names a library that this user's programs would load.
  if (variables.contains(ring::kCuptiVariable) && !has_trusted_listener(socket)) {
    variables.erase(ring::kCuptiVariable);
    say_on_stderr("The daemon is another user's, so its --cupti is not passed on; give your own.");
  }
  return variables;
}

// The group that the socket admits, if it admits one.
std::optional<gid_t> socket_group(const std::string& socket) {
  struct stat status {};
  if (stat(socket.c_str(), &status) != 0 || (status.st_mode & S_IWGRP) == 0) return std::nullopt;
  return status.st_gid;
}

std::string for_shell(const Variables& variables) {
  std::string text;
  for (const std::string& name : stale_variables()) {
    if (!variables.contains(name)) text += "unset " + name + "\n";
  }
  for (const auto& [name, value] : variables) {
    text += fmt::format("export {}={}\n", name, shell_words({value}));
  }
  return text;
}

std::string for_systemd(const Variables& variables, const std::string& socket) {
  std::string text = "[Unit]\nAfter=jetprof.service\n\n[Service]\n";
  for (const auto& [name, value] : variables) {
    text += "Environment=\"" + name + "=";
    for (const char c : value) {
      text += c == '%'    ? "%%"
              : c == '\n' ? "\\n"
              : c == '\r' ? "\\r"
                          : (c == '"' || c == '\\' ? "\\" : "") + std::string(1, c);
    }
    text += "\"\n";
  }
  if (const auto group = socket_group(socket))
    text += fmt::format("SupplementaryGroups={}\n", *group);
  return text;
}

std::string for_docker(Variables variables, const std::string& socket,
                       const std::optional<std::string>& preload) {
  const fs::path folder = fs::path(socket).parent_path();
  if (!fs::exists(folder / kAgentFileName) || !fs::exists(folder / kLightFileName))
    prepare_socket_folder(socket);
  if (struct statvfs mount{};
      statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
    throw Error(
        fmt::format("{} is on a noexec mount, so a container could not load the agent from "
                    "it; give the daemon a --socket elsewhere.",
                    folder.string()));
  }
  // Quotes do not survive `docker run $(jetprof env ...)`. The collector names the frames too, only
  // a moment later.
  if (const auto frames = variables.find(ring::kFramesVariable);
      frames != variables.end() && shell_words({frames->second}) != frames->second) {
    variables.erase(frames);
  }
  const fs::path inside = kContainerFolder;
  add_hooks(variables, inside / kAgentFileName, inside / fs::path(socket).filename(), preload);
  // The folder and not the socket, which a restarted daemon makes anew.
  Arguments words = {"-v", fmt::format("{}:{}:ro", folder.string(), kContainerFolder)};
  if (const auto group = socket_group(socket)) {
    words.insert(words.end(), {"--group-add", std::to_string(*group)});
  }
  for (const auto& [name, value] : variables) words.insert(words.end(), {"-e", name + "=" + value});
  return shell_words(words) + "\n";
}

}  // namespace

int env_command(const Arguments& arguments) {
  std::string format = "shell";
  Flags flags("jetprof env", "Prints what a program needs to be profiled by `jetprof daemon`.");
  flags.choice("--format", {"shell", "systemd", "docker"}, format,
               "Exports, a unit's drop-in file, or flags for `docker run`");
  std::string preload;
  flags.text("--preload", "LIBS", preload, "The LD_PRELOAD that the unit or image has of its own");
  AgentFlags agent_flags(flags);
  SettingFlags settings_flags(
      flags, {"collect", "overhead", "graph-detail", "frame", "cupti", "socket", "sysroot"});
  if (!flags.parse(arguments)) return 0;

  const Settings settings = settings_flags.read();
  std::string socket = daemon_socket(settings, "");
  if (socket.empty()) socket = trusted_daemon_socket();
  Variables variables = agent_flags.variables(settings);
  Variables inherited = daemons_variables(socket);
  // A path on the host means nothing in a container, which has its own CUDA.
  if (format == "docker") {
    inherited.erase(ring::kCuptiVariable);
    if (!settings_flags.given("cupti")) variables.erase(ring::kCuptiVariable);
  }
  variables.merge(inherited);
  const bool is_light =
      variables.contains(ring::kCollectVariable) &&
      parse_collect_level(variables[ring::kCollectVariable]) == CollectLevel::kLight;
  if (is_light && format != "shell" && preload.empty()) {
    say_on_stderr(fmt::format(
        "This replaces any LD_PRELOAD of the {}; if it has one, give that with --preload.",
        format == "docker" ? "image" : "unit"));
  }
  if (format == "docker") {
    fmt::print("{}", for_docker(variables, socket, preload));
    return 0;
  }
  add_hooks(variables, agent_path(), socket,
            format == "shell" && preload.empty() ? preload_without_ours() : preload);
  if (format == "shell" && !is_light && variables.contains(kCudaHookVariable) &&
      tracing_needs_root(settings.sensors)) {
    const std::string other_way = way_to_trace_without_root(settings.sensors);
    say_on_stderr(
        "CUPTI needs root here, so this user's programs will give no GPU data; run them as root" +
        (other_way.empty() ? "" : ", or " + other_way) + ". --collect light needs no root.");
  }
  fmt::print("{}", format == "shell" ? for_shell(variables) : for_systemd(variables, socket));
  return 0;
}

}  // namespace jetprof
