#ifndef KGSERVE_SERVER_HTTP_API_H_
#define KGSERVE_SERVER_HTTP_API_H_

#include <memory>
#include <string>
#include <vector>

#include "server/http_server.h"
#include "server/service.h"

namespace kgserve {

// Serves the calls as JSON, the probes, the metrics and the page. `service` must outlive it.
class HttpApi : private HttpHandler {
 public:
  // A server with neither TLS nor tokens answers to public domain names only if they are in
  // `hosts`.
  HttpApi(Service& service, std::vector<std::string> hosts)
      : service_(service), hosts_(std::move(hosts)) {}
  // Cuts off any calls that are left.
  ~HttpApi() override;

  absl::Status Listen(Endpoint endpoint);
  HttpServer& server() { return *server_; }

 private:
  class JsonCaller;

  std::optional<HttpResponse> Screen(const HttpHead& head) override;
  void Handle(const HttpHead& head, std::string body,
              std::shared_ptr<HttpExchange> exchange) override;
  HttpResponse Refusal(int status, const absl::Status& reason) override;

  absl::Status CheckOrigin(const HttpHead& head) const;
  // Runs a conversion from or to JSON, which is slow: a large one must hold up no other call.
  void Convert(size_t bytes, std::function<void()> conversion);

  Service& service_;
  const std::vector<std::string> hosts_;
  std::unique_ptr<HttpServer> server_;
  std::atomic<bool> stopped_ = false;
  ThreadPool converter_{1, ThreadPool::Driver::kTasks};
  ThreadPool bulk_converter_{1, ThreadPool::Driver::kTasks};
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_HTTP_API_H_
