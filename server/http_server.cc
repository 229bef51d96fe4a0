#include "server/http_server.h"

#include <poll.h>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "core/base/status.h"
#include "core/base/text.h"
#include "server/capacity.h"
#include "server/messages.h"

namespace kgserve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr int kMostConnections = 4096;
constexpr int kMostHeadBytes = 32 << 10;
// Bodies up to this size need no share of the memory for bodies, so large ones cannot shut them
// out.
constexpr uint64_t kSmallBodyBytes = 64 << 10;
constexpr int64_t kMostBodyBytes = int64_t{4} * kMaxRequestBytes;
// To wait for a handshake, a head or a body, or for a response to be read.
constexpr auto kPatience = std::chrono::seconds(60);
constexpr auto kLinger = std::chrono::seconds(2);

// What a server's connections share.
struct Site {
  const Guard& guard;
  HttpHandler& handler;
  Capacity connections = {INT64_MAX, ""};
  Capacity bodies = {kMostBodyBytes, "overloaded: too many large requests; retry after a pause"};
  Capacity requests = {INT64_MAX, ""};
  std::atomic<bool> closing = false;
  // The descriptors of those that have no request, longest first. Only for the server's thread.
  std::list<int> idle = {};
};

// A socket with or without TLS, as one stream type.
class Transport {
 public:
  using executor_type = tcp::socket::executor_type;

  Transport(tcp::socket socket, const TlsKeys* keys) : socket_(std::move(socket)) {
    if (keys == nullptr) return;
    SSL_CTX_up_ref(keys->context.get());
    tls_.emplace(socket_, context_.emplace(keys->context.get()));
  }

  tcp::socket& socket() { return socket_; }
  executor_type get_executor() { return socket_.get_executor(); }
  bool certified() { return tls_ && SSL_get0_peer_certificate(tls_->native_handle()) != nullptr; }

  void Handshake(std::function<void(error_code)> done) {
    tls_ ? tls_->async_handshake(asio::ssl::stream_base::server, std::move(done)) : done({});
  }

  using Done = std::function<void(error_code, size_t)>;
  void async_read_some(const auto& buffers, auto handler) {
    ReadSome(*asio::buffer_sequence_begin(buffers), Erase(std::move(handler)));
  }
  void async_write_some(asio::const_buffer buffer, auto handler) {
    WriteSome(buffer, Erase(std::move(handler)));
  }

 private:
  // With one type of handler, the TLS machinery is compiled once.
  template <typename Handler>
  static Done Erase(Handler handler) {
    return [kept = std::make_shared<Handler>(std::move(handler))](error_code error, size_t bytes) {
      (*kept)(error, bytes);
    };
  }
  void ReadSome(asio::mutable_buffer buffer, Done done) {
    tls_ ? tls_->async_read_some(buffer, std::move(done))
         : socket_.async_read_some(buffer, std::move(done));
  }
  void WriteSome(asio::const_buffer buffer, Done done) {
    tls_ ? tls_->async_write_some(buffer, std::move(done))
         : socket_.async_write_some(buffer, std::move(done));
  }

  tcp::socket socket_;
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
};

class Connection : public HttpExchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Site& site, Capacity::Share place)
      : site_(site),
        place_(std::move(place)),
        descriptor_(socket.native_handle()),
        stream_(std::move(socket), site.guard.keys().get()),
        timer_(stream_.get_executor()) {}

  ~Connection() override { SetIdle(false); }

  void Start() {
    SetIdle(true);
    ExpireIn(kPatience);
    stream_.Handshake([self = shared_from_this()](error_code error) {
      if (!error) self->ReadHead();
    });
  }

  bool Disconnected() const override {
    pollfd peer = {descriptor_, POLLRDHUP, 0};
    return poll(&peer, 1, 0) > 0;
  }

  void Write(HttpResponse response, bool more, std::function<void()> written) override {
    asio::dispatch(stream_.get_executor(),
                   [=, self = shared_from_this(), response = std::move(response)] {
                     self->Send(self->Frame(response, more), [=](error_code error) {
                       if (error) self->CutOff();
                       if (written) written();
                       if (!more && !error) self->EndRequest();
                     });
                   });
  }

 private:
  void CutOff() { shutdown(descriptor_, SHUT_RDWR); }

  void SetIdle(bool idle) {
    if (idle_) site_.idle.erase(*idle_);
    idle_ = idle ? std::optional(site_.idle.insert(site_.idle.end(), descriptor_)) : std::nullopt;
  }

  void ExpireIn(Clock::duration time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self != nullptr && !cancelled) self->CutOff();
    });
  }

  void ReadHead() {
    SetIdle(true);
    parser_.emplace();
    parser_->header_limit(kMostHeadBytes);
    parser_->body_limit(INT64_MAX);  // OnHead checks it, once the caller is known.
    ExpireIn(kPatience);
    http::async_read_header(stream_, buffer_, *parser_,
                            [self = shared_from_this()](error_code error, size_t) {
                              error ? self->OnUnreadable(error) : self->OnHead();
                            });
  }

  HttpHead Head() {
    const auto& request = parser_->get();
    const auto view = [](auto text) { return std::string_view(text.data(), text.size()); };
    const std::string_view target = view(request.target());
    return {.method = view(request.method_string()),
            .path = target.substr(0, target.find('?')),
            .host = view(request[http::field::host]),
            .origin = view(request[http::field::origin]),
            .fetch_site = view(request["Sec-Fetch-Site"]),
            .credentials = {view(request[http::field::authorization]), stream_.certified()}};
  }

  void OnHead() {
    SetIdle(false);
    under_way_ = *site_.requests.Take(1);
    if (std::optional<HttpResponse> response = site_.handler.Screen(Head()))
      return Write(*std::move(response), false, nullptr);
    if (parser_->content_length().value_or(0) > kMaxRequestBytes)
      return OnUnreadable(http::error::body_limit);
    parser_->body_limit(kMaxRequestBytes);
    ExpireIn(kPatience);
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue"))
      return ReadBody();
    Send("HTTP/1.1 100 Continue\r\n\r\n", [self = shared_from_this()](error_code) {
      self->ExpireIn(kPatience);
      self->ReadBody();
    });
  }

  void ReadBody() {
    std::string& body = parser_->get().body();
    if (body.size() > kSmallBodyBytes && !memory_) {
      absl::StatusOr<Capacity::Share> share = site_.bodies.Take(
          static_cast<int64_t>(parser_->content_length().value_or(kMaxRequestBytes)));
      if (!share.ok()) return Refuse(503, share.status());
      memory_ = *std::move(share);
    }
    if (parser_->is_done()) {
      timer_.cancel();
      return site_.handler.Handle(Head(), std::move(body), shared_from_this());
    }
    buffer_.reserve(std::min(kSmallBodyBytes, parser_->content_length().value_or(kSmallBodyBytes)));
    http::async_read_some(stream_, buffer_, *parser_,
                          [self = shared_from_this()](error_code error, size_t) {
                            error ? self->OnUnreadable(error) : self->ReadBody();
                          });
  }

  void OnUnreadable(error_code error) {
    if (error == http::error::body_limit) {
      Refuse(413, absl::ResourceExhaustedError(fmt::format(
                      "the request is over the limit of {} bytes", WithCommas(kMaxRequestBytes))));
    } else if (error.category() == error_code(http::error::bad_method).category() &&
               error != http::error::end_of_stream) {
      Refuse(400, InvalidArgument("this is not HTTP/1.1: {}", error.message()));
    }
  }

  void Refuse(int status, const absl::Status& reason) {
    Write(site_.handler.Refusal(status, reason), false, nullptr);
  }

  std::string Frame(const HttpResponse& response, bool more) {
    const auto& request = parser_->get();
    std::string text;
    if (!std::exchange(answering_, more)) {
      chunked_ = more && request.version() >= 11;
      // What is left of an unread body must not be taken for the next request.
      reusable_ = parser_->is_done() && request.keep_alive() && !site_.closing && more == chunked_;
      const auto reason = http::obsolete_reason(http::int_to_status(response.status));
      text =
          fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nConnection: {}\r\n", response.status,
                      std::string{reason}, response.type, reusable_ ? "keep-alive" : "close");
      if (!more) text += fmt::format("Content-Length: {}\r\n", response.body.size());
      if (chunked_) text += "Transfer-Encoding: chunked\r\n";
      for (const auto& [name, value] : response.headers)
        text += fmt::format("{}: {}\r\n", name, value);
      text += "\r\n";
    }
    if (request.method() == http::verb::head) return text;
    if (!chunked_) return text += response.body;
    if (!response.body.empty())
      text += fmt::format("{:x}\r\n{}\r\n", response.body.size(), response.body);
    return more ? text : text + "0\r\n\r\n";
  }

  void Send(std::string text, std::function<void(error_code)> done) {
    ExpireIn(kPatience);
    auto kept = std::make_shared<std::string>(std::move(text));
    asio::async_write(
        stream_, asio::buffer(*kept),
        [self = shared_from_this(), kept, done = std::move(done)](error_code error, size_t) {
          self->timer_.cancel();
          done(error);
        });
  }

  void EndRequest() {
    memory_.reset();
    under_way_ = {};
    if (reusable_) return ReadHead();
    // To close with input unread would reset the connection, and lose the response.
    shutdown(descriptor_, SHUT_WR);
    ExpireIn(kLinger);
    Discard();
  }

  void Discard() {
    buffer_.clear();
    stream_.socket().async_read_some(buffer_.prepare(kMostHeadBytes),
                                     [self = shared_from_this()](error_code error, size_t) {
                                       if (!error) self->Discard();
                                     });
  }

  Site& site_;
  Capacity::Share place_;
  std::optional<Capacity::Share> memory_;
  std::optional<std::list<int>::iterator> idle_;
  Capacity::Share under_way_;
  const int descriptor_;  // Open for as long as this lives, so any thread may poll it.
  Transport stream_;
  asio::steady_timer timer_;
  boost::beast::flat_buffer buffer_{kMostHeadBytes + kSmallBodyBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  bool answering_ = false;
  bool chunked_ = false;
  bool reusable_ = false;
};

class Running : public HttpServer {
 public:
  Running(Endpoint endpoint, const Guard& guard, HttpHandler& handler)
      : endpoint_(std::move(endpoint)), site_{guard, handler} {}
  ~Running() override { Running::Stop(Clock::now()); }

  absl::Status Listen() {
    try {
      // This sets SO_REUSEADDR, but not SO_REUSEPORT, under which a port could be shared.
      acceptor_ = tcp::acceptor(io_, {asio::ip::make_address(endpoint_.ip), endpoint_.port});
    } catch (const boost::system::system_error&) {
      return endpoint_.Taken();
    }
    endpoint_.port = acceptor_.local_endpoint().port();
    Accept();
    thread_ = std::jthread([this, busy = asio::make_work_guard(io_)] { io_.run(); });
    return absl::OkStatus();
  }

  std::string url() const override {
    return fmt::format("{}://{}", site_.guard.encrypts() ? "https" : "http", endpoint_.Named());
  }

  void Close() override {
    site_.closing = true;
    asio::post(io_, [this] { acceptor_.close(); });
  }

  void Stop(Clock::time_point deadline) override {
    while (site_.requests.used() > 0 && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    io_.stop();
    thread_ = {};
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {  // Out of descriptors, most likely, and trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(100));
        return pause_.async_wait([this](error_code) { Accept(); });
      }
      // A newcomer may be a probe, so it takes the place of the one that has been idle longest.
      const bool full = site_.connections.used() >= kMostConnections;
      if (full && !site_.idle.empty()) {
        shutdown(site_.idle.front(), SHUT_RDWR);
        site_.idle.splice(site_.idle.end(), site_.idle, site_.idle.begin());
      }
      if (!full || !site_.idle.empty()) {
        socket.set_option(tcp::no_delay(true), error);
        std::make_shared<Connection>(std::move(socket), site_, *site_.connections.Take(1))->Start();
      }
      Accept();
    });
  }

  Endpoint endpoint_;
  Site site_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Endpoint endpoint, const Guard& guard,
                                                              HttpHandler& handler) {
  auto server = std::make_unique<Running>(std::move(endpoint), guard, handler);
  KG_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace kgserve
