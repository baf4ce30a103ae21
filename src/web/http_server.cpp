#include "web/http_server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <thread>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.
#include <vector>

// Beast's own string_view differs from one release of Boost to the next.
#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "capture/hmac.h"
#include "os/clock.h"
#include "os/failure.h"
#include "os/guess_limit.h"
#include "os/peer_table.h"
#include "text/json_text.h"
#include "text/text.h"

namespace jetprof {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr int kWorkers = 3;
constexpr int kNiceness = 10;
constexpr size_t kMaxReaders = 128;
constexpr size_t kMaxStrangers = 256;  // Connections that have yet to make a valid request.
constexpr int64_t kLongWaitNs = kSecondNs;
constexpr uint32_t kMaxHeaderBytes = 32768;
constexpr std::chrono::seconds kRequestTime{30};
constexpr std::chrono::seconds kResponseTime{300};

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    uint8_t byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      bytes += static_cast<char>(byte);
      i += 2;
    } else {
      bytes += text[i] == '+' ? ' ' : text[i];
    }
  }
  return bytes;
}

// What stands before the first `separator`. It and the separator are taken off `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

HttpRequest parse_target(std::string_view target) {
  HttpRequest request{std::string(take_until(target, '?'))};
  while (!target.empty()) {
    std::string_view pair = take_until(target, '&');
    const std::string name = percent_decoded(take_until(pair, '='));
    request.query[name] = percent_decoded(pair);
  }
  return request;
}

std::string base64_decoded(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0, count = 0;
  for (const char c : text.substr(0, text.find_first_not_of(kDigits))) {
    bits = bits << 6 | static_cast<uint32_t>(kDigits.find(c));
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// As a bearer token, or as the password of any user.
bool holds_secret(std::string_view authorization, const std::vector<std::string>& secrets) {
  const std::string scheme(take_until(authorization, ' '));
  std::string given;
  if (boost::beast::iequals(scheme, "Bearer")) given = authorization;
  if (boost::beast::iequals(scheme, "Basic")) {
    given = base64_decoded(authorization);
    given.erase(0, given.find(':') + 1);
  }
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return equal_in_constant_time(given, secret) && !secret.empty();
  });
}

// The port may be any, since a tunnel changes it.
bool names_loopback(std::string_view host, const std::string& own_name) {
  const bool bracketed = host.starts_with('[');
  host.remove_prefix(bracketed ? 1 : 0);
  const std::string name(take_until(host, bracketed ? ']' : ':'));
  error_code error;
  const asio::ip::address address = asio::ip::make_address(name, error);
  return error ? boost::beast::iequals(name, "localhost") || boost::beast::iequals(name, own_name)
               : address.is_loopback();
}

struct Site {
  HttpServer::Answer answer;
  std::string host;
  std::string urgent_path;
  std::vector<std::string> secrets;  // Usually none on loopback.
  // No seat in either is ever busy, so there is always room for another.
  PeerTable strangers{affordable_connections(kMaxStrangers)};
  PeerTable readers{affordable_connections(kMaxReaders)};
  GuessLimit guesses;
  asio::io_context network{1};
  asio::io_context work;
  asio::io_context urgent_work{1};
};

// Everything but the answer itself runs on the one network thread. The wait for its deadline keeps
// it alive, so that a closed one holds no memory in the workers' queue.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, tcp::socket socket, const tcp::endpoint& peer)
      : site_(site),
        socket_(std::move(socket)),
        timer_(site.network),
        turn_timer_(site.network),
        origin_(origin_of(peer.data())) {}

  void start() {
    sit_in(site_.strangers);
    read();
  }

 private:
  void sit_in(PeerTable& table) {
    seat_.reset();
    seat_ = table.enter(origin_, monotonic_ns(), [this] { close(); });
    seat_->busy_until(monotonic_ns());
  }

  void read() {
    parser_.emplace().header_limit(kMaxHeaderBytes);
    close_after(kRequestTime);
    http::async_read(socket_, buffer_, *parser_,
                     [self = shared_from_this()](error_code error, size_t) { self->take(error); });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    timer_.cancel();
    turn_timer_.cancel();
    seat_.reset();
  }

  void close_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error) self->close();
    });
  }

  std::string field(http::field name) const { return std::string(parser_->get()[name]); }

  void take(error_code error) {
    if (error == http::error::end_of_stream || !socket_.is_open()) return close();
    close_after(kResponseTime);
    if (error) return send(http_error(400, "Send a GET with no body, of under 32 kB."), false);
    if (!site_.secrets.empty()) return check_secret(monotonic_ns());
    if (!names_loopback(field(http::field::host), site_.host)) {
      return send(http_error(403, "This receiver answers only to localhost and 127.0.0.1."), false);
    }
    serve();
  }

  void check_secret(int64_t asked_ns) {
    if (!socket_.is_open()) return;
    const std::string given = field(http::field::authorization);
    const bool is_right = holds_secret(given, site_.secrets);
    // A browser first asks with none. That is no guess, nor is what this connection gave before.
    const int64_t wait_ns =
        given.empty() || given == proved_with_
            ? 0
            : site_.guesses.wait_ns(origin_, !is_right, asked_ns, monotonic_ns());
    if (wait_ns > 0) {
      turn_timer_.expires_after(std::chrono::nanoseconds(wait_ns));
      turn_timer_.async_wait(
          [self = shared_from_this(), asked_ns](error_code) { self->check_secret(asked_ns); });
    } else if (is_right) {
      proved_with_ = given;
      serve();
    } else {
      send(http_error(401,
                      "Give the receiver's read-only secret as the password, or as a bearer "
                      "token."),
           false);
    }
  }

  void serve() {
    const auto& request = parser_->get();
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return send(http_error(405, "Only GET and HEAD are answered."), false);
    }
    sit_in(site_.readers);
    request_ = parse_target(std::string(request.target()));
    asio::post(request_.path == site_.urgent_path ? site_.urgent_work : site_.work,
               [weak = weak_from_this(), fd = socket_.native_handle(), asked_ns = monotonic_ns()] {
                 if (auto self = weak.lock()) work(std::move(self), fd, asked_ns);
               });
  }

  // On a worker's thread.
  static void work(std::shared_ptr<Connection> self, int fd, int64_t asked_ns) {
    // One that has only shut down its sending side looks the same, so a short wait is let pass.
    pollfd peer{fd, POLLRDHUP, 0};
    const bool has_left = monotonic_ns() - asked_ns > kLongWaitNs && poll(&peer, 1, 0) > 0;
    HttpResponse response = http_error(503, "The receiver is busy, and the caller seems gone.");
    try {
      if (!has_left) response = self->site_.answer(self->request_);
    } catch (const std::exception& fault) {
      response = http_error(500, failure_text(fault));
    }
    asio::io_context& network = self->site_.network;
    asio::post(network, [back = std::move(self), answer = std::move(response)]() mutable {
      back->send(std::move(answer), back->parser_->get().keep_alive());
    });
  }

  void send(HttpResponse answer, bool keep_alive) {
    response_ = {};
    response_.result(answer.status);
    response_.keep_alive(keep_alive);
    response_.set("Content-Type", answer.type);
    response_.set("Cache-Control", "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    if (answer.status == 401) response_.set("WWW-Authenticate", "Basic realm=\"jetprof\"");
    if (answer.status == 405) response_.set("Allow", "GET, HEAD");
    if (!answer.file_name.empty()) {
      response_.set("Content-Disposition", "attachment; filename=\"" + answer.file_name + "\"");
    }
    response_.content_length(answer.body.size());
    if (parser_->get().method() != http::verb::head) response_.body() = std::move(answer.body);
    http::async_write(socket_, response_, [self = shared_from_this()](error_code error, size_t) {
      const bool again = !error && self->response_.keep_alive();
      std::string().swap(self->response_.body());
      again && self->socket_.is_open() ? self->read() : self->close();
    });
  }

  Site& site_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  asio::steady_timer turn_timer_;
  std::string origin_;
  std::unique_ptr<PeerTable::Seat> seat_;
  std::string proved_with_;
  HttpRequest request_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::empty_body>> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

HttpResponse http_error(unsigned status, const std::string& sentence) {
  return {.status = status, .body = "{\"error\":" + json_string(printable(sentence)) + "}\n"};
}

class HttpServer::State {
 public:
  State(const HttpOptions& options, Answer answer)
      : site_{std::move(answer), options.host, options.urgent_path} {
    listen(options);
    if (options.always_asks || !endpoint.address().is_loopback()) site_.secrets = options.secrets();
    accept();
    std::vector<asio::io_context*> contexts(kWorkers, &site_.work);
    contexts.insert(contexts.end(), {&site_.network, &site_.urgent_work});
    for (asio::io_context* each : contexts) {
      threads_.emplace_back([&context = *each] {
        // On Linux this is the one thread's priority.
        const auto thread = static_cast<id_t>(syscall(SYS_gettid));
        setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + kNiceness);
        const auto busy = asio::make_work_guard(context);
        context.run();
      });
    }
  }

  ~State() {
    site_.network.stop();
    site_.work.stop();
    site_.urgent_work.stop();
    for (std::thread& thread : threads_) thread.join();
  }

  tcp::endpoint endpoint;

 private:
  void listen(const HttpOptions& options) {
    error_code error;
    endpoint = {asio::ip::make_address(options.host, error), options.port};
    if (error) {
      const auto found = tcp::resolver(site_.network).resolve(options.host, "", error);
      if (!error) endpoint.address(found.begin()->endpoint().address());
    }
    if (!error) acceptor_.open(endpoint.protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(endpoint, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    if (!error) endpoint = acceptor_.local_endpoint(error);
    if (!error) return;
    const bool loopback_down = error == boost::system::errc::address_not_available &&
                               endpoint.address() == asio::ip::address_v4::loopback();
    throw Error(fmt::format(
        "Cannot serve the dashboard on {}{}: {} give --http another address, or 'off'.",
        printable(options.host), options.port == 0 ? "" : fmt::format(" port {}", options.port),
        loopback_down ? "the loopback interface is down; run `ip link set lo up`, or"
                      : error.message() + ";"));
  }

  // Out of descriptors, most likely. Callers wait in the kernel's queue.
  void accept_later() {
    const bool made_room = site_.strangers.close_one(monotonic_ns());
    pause_.expires_after(std::chrono::milliseconds(made_room ? 1 : 100));
    pause_.async_wait([this](error_code) { accept(); });
  }

  void accept() {
    acceptor_.async_accept(peer_, [this](error_code error, tcp::socket socket) {
      if (error) return accept_later();
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(site_, std::move(socket), peer_)->start();
      accept();
    });
  }

  Site site_;
  tcp::acceptor acceptor_{site_.network};
  tcp::endpoint peer_;
  asio::steady_timer pause_{site_.network};
  std::vector<std::thread> threads_;
};

HttpServer::HttpServer(const HttpOptions& options, Answer answer)
    : state_(std::make_unique<State>(options, std::move(answer))) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const asio::ip::address address = state_->endpoint.address();
  return fmt::format("http://{}:{}/",
                     address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(),
                     state_->endpoint.port());
}

bool HttpServer::on_loopback() const { return state_->endpoint.address().is_loopback(); }

}  // namespace jetprof
