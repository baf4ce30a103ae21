#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "apps/options/settings.h"
#include "apps/recv/recv_console.h"
#include "apps/recv/recv_greeting.h"
#include "apps/version.h"
#include "link/address.h"
#include "link/host/receiver.h"
#include "link/secret.h"
#include "os/clock.h"
#include "os/file.h"
#include "web/dashboard.h"

namespace jetprof {
namespace {

ReceiverOptions receiver_options(const Settings& settings) {
  ReceiverOptions options;
  if (!settings.listen.empty()) options.listen = settings.listen;
  if (!settings.recv_out.empty()) options.out_dir = settings.recv_out;
  options.token = read_token(settings.token_file);
  options.encrypt = settings.encrypt;
  StorageLimits& limits = options.limits;
  limits = {settings.rotate_bytes.value_or(limits.rotate_bytes),
            settings.rotate_ns.value_or(limits.rotate_ns), settings.retention_bytes.value_or(0),
            settings.retention_ns.value_or(0)};
  return options;
}

// Each device takes a socket and a file, and the usual soft limit is 1,024.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Any thread may decode a device's next block, and glibc keeps for each the most that it ever used.
void give_back_memory(int64_t& due_ns) {
  if (monotonic_ns() < due_ns) return;
  malloc_trim(0);
  due_ns = monotonic_ns() + 5 * kSecondNs;
}

std::vector<Presence> presence_of(const Receiver& receiver) {
  std::vector<Presence> all;
  for (const LiveRun& run : receiver.runs()) {
    all.push_back(
        {run.path, run.stored_bytes, run.connected && !run.ended, run.last_heard_wall_ns});
  }
  return all;
}

// Nobody asked for the default address, so any other port will do, and so will no dashboard.
std::unique_ptr<HttpServer> serve(const std::string& chosen, const HttpServer::Answer& answer,
                                  const HttpOptions::Secrets& secrets, bool always_asks,
                                  ReceiverConsole& console) {
  if (chosen == "off") return nullptr;
  const Address address = parse_listen_address(chosen, kDefaultHttpPort);
  const auto serve_on = [&](uint16_t port) {
    return std::make_unique<HttpServer>(
        HttpOptions{address.host, port, secrets, "/metrics", always_asks}, answer);
  };
  try {
    return serve_on(address.port);
  } catch (const Error&) {
    if (!chosen.empty()) throw;
  }
  try {
    return serve_on(0);
  } catch (const Error& error) {
    console.log(std::string(error.what()) + " Receiving goes on without it.", true);
    return nullptr;
  }
}

int receive(const Arguments& arguments) {
  Flags flags("jetprof-recv",
              "Receives what devices send, and writes DIR/<device>/<run>.jprof. By default it "
              "listens on 127.0.0.1:" +
                  std::to_string(kDefaultPort) + " and DIR is ./captures.");
  const SettingFlags settings_flags(
      flags, {"listen", "http", "recv-out", "token-file", "encrypt", "read-token-file",
              "rotate-size", "rotate-time", "retention", "retention-size"});
  bool print_version = false;
  flags.flag("-V,--version", print_version, "Print the version");
  if (!flags.parse(arguments)) return 0;
  if (print_version) {
    write_all(STDOUT_FILENO, "jetprof-recv " + std::string(version()) + "\n");
    return 0;
  }

  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&stop, SIGHUP);  // Unless under nohup.
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the log may leave.
  allow_many_descriptors();

  ReceiverConsole console;
  const Settings settings = settings_flags.read();
  ReceiverOptions options = receiver_options(settings);
  options.log = [&](const std::string& line, bool is_problem) { console.log(line, is_problem); };
  const std::string given_read_token =
      settings.read_token_file.empty() ? "" : read_token(settings.read_token_file);
  {
    const Receiver receiver(options);
    Dashboard dashboard(options.out_dir, [&] { return presence_of(receiver); });
    const std::string read_token_file = settings.read_token_file.empty()
                                            ? options.out_dir + "/.read-token"
                                            : settings.read_token_file;
    // The devices' secret was the only one in release 0.1.0, so it opens the dashboard too.
    const auto secrets = [&] {
      return std::vector{
          given_read_token.empty() ? keep_token(read_token_file) : given_read_token,
          options.token.empty() ? keep_token(options.out_dir + "/.token") : options.token};
    };
    const std::unique_ptr<HttpServer> server = serve(
        settings.http, [&](const HttpRequest& asked) { return dashboard.answer(asked); }, secrets,
        !given_read_token.empty(), console);
    std::string text = greeting(receiver, options);
    if (server) text += "jetprof-recv: the dashboard is at " + server->url() + "\n";
    if (server && (!server->on_loopback() || !given_read_token.empty())) {
      text += "jetprof-recv: its password, with any user name, is the read-only secret in " +
              read_token_file + "\n";
    }
    write_all(STDOUT_FILENO, text);
    const timespec tick = to_timespec(250 * kMillisecondNs);
    for (int64_t trim_ns = 0; sigtimedwait(&stop, nullptr, &tick) < 0;) {
      console.draw(receiver.runs());
      give_back_memory(trim_ns);
    }
  }
  console.log("stopped", false);
  console.draw({});
  return 0;
}

}  // namespace
}  // namespace jetprof

int main(int argc, char** argv) {
  return jetprof::run_main("jetprof-recv", argc, argv, jetprof::receive);
}
