#include "server/http_api.h"

#include <arpa/inet.h>

#include <algorithm>
#include <future>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "proto/json.h"
#include "server/page_files.h"

namespace kgserve {
namespace {

constexpr std::string_view kCallPrefix = "/v1/";
constexpr size_t kSmallMessageBytes = 16 << 10;
constexpr size_t kLightMessageBytes = 512 << 10;

int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

HttpResponse ResponseOf(std::string body, std::string_view type = "application/json",
                        int status = 200) {
  HttpResponse response = {status,
                           type,
                           std::move(body),
                           {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}}};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 405) response.headers.emplace_back("Allow", "POST");
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

HttpResponse ResponseOf(const absl::Status& error) {
  return ResponseOf(AsJson(error), "application/json", HttpStatusOf(error.code()));
}

// What anyone may have: the probes, and the page, which holds nothing of a model.
std::optional<HttpResponse> PublicFile(std::string_view path, bool ready) {
  if (path == "/healthz" || (path == "/readyz" && ready)) return ResponseOf("ok\n", "text/plain");
  if (path == "/readyz") return ResponseOf("not ready\n", "text/plain", 503);
  for (const auto& [at, name, type] : {std::tuple("/", "index.html", "text/html; charset=utf-8"),
                                       {"/page.css", "page.css", "text/css"},
                                       {"/page.js", "page.js", "text/javascript; charset=utf-8"}}) {
    if (path != at) continue;
    HttpResponse response = ResponseOf(std::string(PageFiles().at(name)), type);
    response.headers.emplace_back(
        "Content-Security-Policy",
        "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'");
    return response;
  }
  return std::nullopt;
}

const Method* MethodAt(std::string_view path) {
  const Method* method =
      path.starts_with(kCallPrefix) ? FindMethod(path.substr(kCallPrefix.size())) : nullptr;
  return method != nullptr && method->trait != Method::Trait::kOfShard ? method : nullptr;
}

// Whether a stranger could own this name, and point it at this server to pass for its own page.
bool IsPublicName(const std::string& name) {
  in_addr address = {};
  return name.find('.') != std::string::npos && !name.starts_with('[') &&
         inet_pton(AF_INET, name.c_str(), &address) != 1 &&
         std::ranges::none_of(std::array{".localhost", ".local", ".internal", ".svc"},
                              [&](const char* ending) { return name.ends_with(ending); });
}

}  // namespace

class HttpApi::JsonCaller : public Caller {
 public:
  JsonCaller(HttpApi& api, const Method& method, std::shared_ptr<HttpExchange> exchange)
      : api_(api), method_(method), exchange_(std::move(exchange)) {}

  absl::Status Interest() const override {
    return exchange_->Disconnected() ? absl::CancelledError("the caller left") : absl::OkStatus();
  }

  void Send(Reply reply, std::function<void()> sent) override {
    Write(std::move(reply), true, std::move(sent));
  }

  // A stream that has begun has sent its status, so its error is its last line.
  void End(absl::StatusOr<Reply> outcome) override {
    if (outcome.ok() && !method_.streams()) return Write(*std::move(outcome), false, [] {});
    exchange_->Write(outcome.ok() ? ResponseOf(std::string()) : ResponseOf(outcome.status()), false,
                     nullptr);
  }

 private:
  void Write(Reply reply, bool more, std::function<void()> sent) {
    const auto kept = std::make_shared<Reply>(std::move(reply));
    api_.Convert(kept->bytes.size(),
                 [=, exchange = exchange_, &type = *method_.response.GetDescriptor()] {
                   if (exchange->Disconnected()) return sent();
                   exchange->Write(ResponseOf(AsJson(type, std::exchange(kept->bytes, {})),
                                              more ? "application/x-ndjson" : "application/json"),
                                   more, [kept, sent] { sent(); });
                 });
  }

  HttpApi& api_;
  const Method& method_;
  const std::shared_ptr<HttpExchange> exchange_;
};

HttpApi::~HttpApi() {
  if (server_ == nullptr) return;
  // Each of these feeds the next, and the last one the converters again.
  server_->Stop(Service::Clock::now());
  stopped_ = true;
  for (ThreadPool* converter : {&converter_, &bulk_converter_}) {
    std::promise<void> converted;
    converter->Schedule([&] { converted.set_value(); });
    converted.get_future().wait();
  }
  service_.AwaitIdle();
}

absl::Status HttpApi::Listen(Endpoint endpoint) {
  KG_ASSIGN_OR_RETURN(server_, HttpServer::Start(std::move(endpoint), service_.guard(), *this));
  return absl::OkStatus();
}

std::optional<HttpResponse> HttpApi::Screen(const HttpHead& head) {
  const bool reads = head.method == "GET" || head.method == "HEAD";
  if (std::optional<HttpResponse> file =
          reads ? PublicFile(head.path, service_.ready()) : std::nullopt)
    return file;
  if (const absl::Status status = CheckOrigin(head); !status.ok()) return ResponseOf(status);
  if (reads && head.path == "/metrics") {
    const absl::Status status = service_.guard().Check(head.credentials);
    return status.ok()
               ? ResponseOf(service_.MetricsText(), "text/plain; version=0.0.4; charset=utf-8")
               : ResponseOf(status);
  }
  const Method* method = MethodAt(head.path);
  if (method == nullptr)
    return ResponseOf(NotFound("there is nothing at {}; calls are at paths such as /v1/Predict",
                               Quoted(head.path)));
  if (head.method != "POST" && !(reads && method->request.GetDescriptor()->field_count() == 0))
    return Refusal(405, InvalidArgument("send {} by POST, with its request as JSON", method->name));
  if (const absl::Status status = service_.Screen(*method, head.credentials); !status.ok())
    return ResponseOf(status);
  return std::nullopt;
}

void HttpApi::Handle(const HttpHead& head, std::string body,
                     std::shared_ptr<HttpExchange> exchange) {
  const size_t bytes = body.size();
  Convert(bytes, [this, &method = *MethodAt(head.path), body = std::move(body),
                  exchange = std::move(exchange)] {
    auto caller = std::make_unique<JsonCaller>(*this, method, exchange);
    if (const absl::Status gone = caller->Interest(); !gone.ok())
      return service_.Refused(method, gone);
    const absl::StatusOr<std::string> request =
        FromJson(*method.request.GetDescriptor(), body.empty() ? std::string_view("{}") : body);
    if (request.ok()) return service_.Start(method, *request, std::move(caller));
    service_.Refused(method, request.status());
    caller->End(InvalidArgument("this is not a {} in JSON: {}",
                                method.request.GetDescriptor()->name(),
                                Quoted(MessageOf(request.status()))));
  });
}

HttpResponse HttpApi::Refusal(int status, const absl::Status& reason) {
  return ResponseOf(AsJson(reason), "application/json", status);
}

absl::Status HttpApi::CheckOrigin(const HttpHead& head) const {
  // A browser that says where a request comes from is right even behind a proxy that changes Host.
  const bool foreign =
      head.fetch_site.empty()
          ? !head.origin.empty() && !head.origin.ends_with(fmt::format("://{}", head.host))
          : head.fetch_site != "same-origin" && head.fetch_site != "none";
  if (foreign)
    return absl::PermissionDeniedError("a page from another origin may not call this server");

  const std::string name =
      absl::AsciiStrToLower(std::string(head.host.substr(0, head.host.rfind(':'))));
  const auto is_name = [&](const std::string& host) { return absl::EqualsIgnoreCase(host, name); };
  if (service_.guard().encrypts() || service_.guard().authenticates() || !IsPublicName(name) ||
      std::ranges::any_of(hosts_, is_name))
    return absl::OkStatus();
  return absl::PermissionDeniedError(fmt::format(
      "this server answers to the name {} only if --allow-host gives it", Quoted(name)));
}

void HttpApi::Convert(size_t bytes, std::function<void()> conversion) {
  if (bytes <= kSmallMessageBytes) return conversion();
  (bytes <= kLightMessageBytes ? converter_ : bulk_converter_)
      .Schedule([this, conversion = std::move(conversion)] {
        if (!stopped_) conversion();
      });
}

}  // namespace kgserve
