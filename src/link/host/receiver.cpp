#include "link/host/receiver.h"

#include <fmt/format.h>

#include <array>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>

#include "link/address.h"
#include "link/host/wire_intake.h"
#include "link/secret.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folders.h"
#include "os/guess_limit.h"
#include "os/peer_table.h"
#include "os/quiet_thread.h"

namespace jetprof {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::nanoseconds;

// A thread waits for the disk while it stores a device's blocks, so this many syncs can overlap.
constexpr int kThreads = 16;
constexpr size_t kBatchBytes = 262144;
constexpr int64_t kLingerNs = 2 * kSecondNs;
constexpr int64_t kRetentionPeriodNs = 10 * kSecondNs;

std::string text_of(const tcp::endpoint& endpoint) {
  return Address{endpoint.address().to_string(), endpoint.port()}.text();
}

// What all connections share.
struct Port {
  explicit Port(ReceiverOptions given)
      : options(std::move(given)),
        strangers(affordable_connections(options.max_strangers)),
        devices(options.max_connections) {}

  ReceiverOptions options;
  RunTable runs;
  PeerTable strangers;  // Never busy, so that there is always room for another.
  PeerTable devices;
  GuessLimit guesses;
};

// One connection. Its socket and its timers share a strand.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(tcp::socket socket, const tcp::endpoint& peer, Port& port)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        turn_timer_(socket_.get_executor()),
        port_(port),
        origin_(origin_of(peer.data())),
        intake_(port.options, port.runs, text_of(peer)) {}

  void start() {
    seat_ = seat_in(port_.strangers);
    asio::post(socket_.get_executor(), [self = shared_from_this()] {
      error_code ignored;
      self->socket_.non_blocking(true, ignored);
      self->socket_.set_option(tcp::no_delay(true), ignored);
      self->close_after(self->port_.options.handshake_ns);
      self->wait_for_bytes();
    });
  }

 private:
  std::unique_ptr<PeerTable::Seat> seat_in(PeerTable& table) {
    return table.enter(origin_, monotonic_ns(),
                       [weak = weak_from_this(), strand = socket_.get_executor()] {
                         asio::post(strand, [weak] {
                           if (const std::shared_ptr<Session> self = weak.lock()) self->close();
                         });
                       });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    turn_timer_.cancel();
  }

  void close_after(int64_t wait_ns) {
    timer_.expires_after(nanoseconds(wait_ns));
    timer_.async_wait([weak = weak_from_this()](const error_code& error) {
      const std::shared_ptr<Session> self = weak.lock();
      if (error || !self || self->timer_.expiry() > asio::steady_timer::clock_type::now()) return;
      self->close();
    });
  }

  void wait_for_bytes() {
    socket_.async_wait(tcp::socket::wait_read,
                       [self = shared_from_this()](const error_code& error) {
                         if (!error) self->read();
                       });
  }

  // All that has arrived is stored with one sync. The buffer is the thread's, not the connection's,
  // and is not zeroed, so only as much of it is in RAM as a batch has needed.
  void read() {
    thread_local const auto buffer = std::make_unique_for_overwrite<char[]>(kBatchBytes);
    error_code error;
    const size_t wanted = is_device_ ? kBatchBytes : kMaxControlBytes;
    const size_t got = socket_.read_some(asio::buffer(buffer.get(), wanted), error);
    if (error == asio::error::would_block || (!error && intake_.refused())) return wait_for_bytes();
    if (error) return;
    if (is_device_) seat_->busy_until(monotonic_ns() + port_.options.give_way_ns);
    WireIntake::Answer taken = intake_.take({buffer.get(), got});
    answer_ = std::move(taken.bytes);
    taken.judges_secret ? answer_in_turn(monotonic_ns()) : answer();
  }

  // Until its turn, nothing that the peer can see depends on whether it was right.
  void answer_in_turn(int64_t asked_ns) {
    if (!socket_.is_open()) return;
    const int64_t wait_ns =
        port_.guesses.wait_ns(origin_, intake_.refused(), asked_ns, monotonic_ns());
    if (wait_ns == 0) return answer();
    turn_timer_.expires_after(nanoseconds(wait_ns));
    turn_timer_.async_wait([self = shared_from_this(), asked_ns](const error_code&) {
      self->answer_in_turn(asked_ns);
    });
  }

  void take_a_devices_seat() {
    if (std::unique_ptr<PeerTable::Seat> seat = seat_in(port_.devices)) {
      seat_ = std::move(seat);
      is_device_ = true;
      return;
    }
    answer_ += intake_.refuse(fmt::format("the receiver is at its limit of {} connections",
                                          port_.options.max_connections));
  }

  void answer() {
    if (intake_.admitted() && !is_device_) take_a_devices_seat();
    if (intake_.admitted()) close_after(port_.options.idle_ns);
    // Closing with bytes unread would reset the connection, and the reason might not arrive.
    if (intake_.refused()) close_after(kLingerNs);
    asio::async_write(socket_, asio::buffer(answer_),
                      [self = shared_from_this()](error_code failure, size_t /*bytes*/) {
                        if (failure) return;
                        if (self->intake_.refused()) {
                          self->socket_.shutdown(tcp::socket::shutdown_send, failure);
                        }
                        self->wait_for_bytes();
                      });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  asio::steady_timer turn_timer_;
  Port& port_;
  std::string origin_;
  WireIntake intake_;
  std::unique_ptr<PeerTable::Seat> seat_;
  bool is_device_ = false;
  std::string answer_;
};

}  // namespace

class Receiver::Server {
 public:
  explicit Server(ReceiverOptions options) : port_(std::move(options)) {
    if (options_.encrypt) openssl();
    listen(parse_listen_address(options_.listen));
    const std::string& folder = options_.out_dir;
    if (!make_folders(folder) || access(folder.c_str(), W_OK | X_OK) != 0) {
      throw Error(fmt::format("Cannot write captures in {} ({}): name another folder with --out.",
                              folder, errno_text()));
    }
    if (options_.token.empty() && (options_.encrypt || !endpoint_.address().is_loopback())) {
      options_.token = keep_token(folder + "/.token");
    }
    accept();
    tidy_after(0);
    for (std::thread& thread : threads_) thread = quiet_thread([this] { io_.run(); });
  }

  ~Server() {
    io_.stop();
    for (std::thread& thread : threads_) thread.join();
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }
  const ReceiverOptions& options() const { return options_; }
  const RunTable& runs() const { return port_.runs; }

 private:
  void listen(const Address& address) {
    error_code error;
    const tcp::endpoint wanted(asio::ip::make_address(address.host, error), address.port);
    if (error) {
      throw Error(fmt::format("Cannot listen on '{}': give an IP address, such as 0.0.0.0 for all.",
                              address.host));
    }
    acceptor_.open(wanted.protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(wanted, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    if (error == asio::error::address_in_use) {
      throw Error(fmt::format(
          "{} is already in use: stop what listens there, or choose another port with --listen.",
          address.text()));
    }
    if (error == boost::system::errc::address_not_available &&
        wanted.address() == asio::ip::address_v4::loopback()) {
      throw Error(
          fmt::format("Cannot listen on {}: the loopback interface is down; run `ip link set lo "
                      "up`, or choose another address with --listen.",
                      address.text()));
    }
    if (error) {
      throw Error(fmt::format("Cannot listen on {} ({}): choose another address with --listen.",
                              address.text(), error.message()));
    }
    endpoint_ = acceptor_.local_endpoint();
  }

  void accept() {
    acceptor_.async_accept(asio::make_strand(io_), peer_,
                           [this](const error_code& error, tcp::socket socket) {
                             if (error) return accept_later(error);
                             std::make_shared<Session>(std::move(socket), peer_, port_)->start();
                             accept();
                           });
  }

  // Out of descriptors, most likely. Trying again at once would spin.
  void accept_later(const error_code& error) {
    const bool made_room = port_.strangers.close_one(monotonic_ns());
    if (!made_room && options_.log) {
      options_.log(fmt::format("Cannot accept a connection: {}.", error.message()), true);
    }
    accept_timer_.expires_after(std::chrono::milliseconds(made_room ? 1 : 1000));
    accept_timer_.async_wait([this](const error_code&) { accept(); });
  }

  void tidy_after(int64_t wait_ns) {
    if (options_.limits.keep_bytes == 0 && options_.limits.keep_ns == 0) return;
    tidy_timer_.expires_after(nanoseconds(wait_ns));
    tidy_timer_.async_wait([this](const error_code&) {
      const size_t deleted = apply_retention(options_.out_dir, options_.limits);
      if (deleted > 0 && options_.log) {
        options_.log(fmt::format("Retention deleted the oldest files: {}.", deleted), false);
      }
      tidy_after(kRetentionPeriodNs);
    });
  }

  Port port_;  // Sessions use it, and live until io_ goes.
  ReceiverOptions& options_ = port_.options;

  asio::io_context io_;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer accept_timer_{io_};
  asio::steady_timer tidy_timer_{io_};
  tcp::endpoint endpoint_;
  tcp::endpoint peer_;
  std::array<std::thread, kThreads> threads_;
};

Receiver::Receiver(ReceiverOptions options)
    : server_(std::make_unique<Server>(std::move(options))) {}

Receiver::~Receiver() = default;

std::string Receiver::address() const { return text_of(server_->endpoint()); }

uint16_t Receiver::port() const { return server_->endpoint().port(); }

bool Receiver::on_loopback() const { return server_->endpoint().address().is_loopback(); }

const std::string& Receiver::token() const { return server_->options().token; }

std::vector<LiveRun> Receiver::runs() const { return server_->runs().snapshot(); }

}  // namespace jetprof
