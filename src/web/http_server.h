#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/error.h"

namespace jetprof {

struct HttpRequest {
  std::string path;
  std::map<std::string, std::string> query;  // Decoded.
};

struct HttpResponse {
  unsigned status = 200;
  std::string type = "application/json";
  std::string body;
  std::string file_name;  // If the browser should save it.
};

// {"error": sentence}
HttpResponse http_error(unsigned status, const std::string& sentence);

struct HttpOptions {
  using Secrets = std::function<std::vector<std::string>()>;

  std::string host;
  uint16_t port = 0;
  // Called once, and only off loopback or with `always_asks`. A reader must give one of them.
  Secrets secrets;
  std::string urgent_path;  // It has a thread of its own, so that it waits for no other path.
  bool always_asks = false;
};

// Answers GET and HEAD until it is destroyed. On loopback a request must name a loopback host, so
// that another site's page cannot reach it through a name of its own; elsewhere, or with
// `always_asks`, it must hold a secret instead. `answer` runs on a few threads of low priority,
// which inherit the caller's signal mask.
class HttpServer {
 public:
  using Answer = std::function<HttpResponse(const HttpRequest&)>;

  // Throws Error if it cannot listen.
  HttpServer(const HttpOptions& options, Answer answer);
  ~HttpServer();

  std::string url() const;  // "http://127.0.0.1:7471/"
  bool on_loopback() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jetprof
