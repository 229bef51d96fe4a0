// HTTP/1.1 on one thread that never blocks, so that no number of slow calls or idle connections can
// keep a probe waiting.

#ifndef KGSERVE_SERVER_HTTP_SERVER_H_
#define KGSERVE_SERVER_HTTP_SERVER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/endpoint.h"
#include "server/guard.h"

namespace kgserve {

// A request without its body. Absent headers are empty.
struct HttpHead {
  std::string_view method;
  std::string_view path;
  std::string_view host;
  std::string_view origin;
  std::string_view fetch_site;
  Credentials credentials;
};

struct HttpResponse {
  int status = 200;
  std::string_view type = "application/json";
  std::string body = {};
  std::vector<std::pair<std::string_view, std::string_view>> headers = {};
};

// The way back to one caller. Any thread may use it, one at a time.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  virtual bool Disconnected() const = 0;
  // Sends a response, or a part of one if there is `more`; later parts have only their bodies sent.
  // Calls `written` when it has gone or cannot go.
  virtual void Write(HttpResponse response, bool more, std::function<void()> written) = 0;
};

// Both are called on the server's thread, and must be quick.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // A response, unless it takes the body.
  virtual std::optional<HttpResponse> Screen(const HttpHead& head) = 0;
  virtual void Handle(const HttpHead& head, std::string body,
                      std::shared_ptr<HttpExchange> exchange) = 0;
  // For a request that cannot be read.
  virtual HttpResponse Refusal(int status, const absl::Status& reason) = 0;
};

class HttpServer {
 public:
  // `guard` and `handler` must outlive it, and it must outlive its exchanges.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Endpoint endpoint, const Guard& guard,
                                                           HttpHandler& handler);
  virtual ~HttpServer() = default;

  virtual std::string url() const = 0;

  // Takes no more connections, and ends each after its next response.
  virtual void Close() = 0;
  // Waits until no request is under way, or until `deadline`. The handler is not called again.
  virtual void Stop(std::chrono::steady_clock::time_point deadline) = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_HTTP_SERVER_H_
