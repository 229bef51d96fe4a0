#include "server/endpoint.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <charconv>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

absl::StatusOr<Endpoint> Endpoint::Resolve(const std::string& address) {
  const size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  uint16_t port = 0;
  const auto parsed = std::from_chars(&address[colon + 1], end, port);
  if (colon == std::string::npos || colon == 0 || parsed.ec != std::errc() || parsed.ptr != end)
    return InvalidArgument("cannot listen on {}: want HOST:PORT", Quoted(address));

  const std::string host = address.substr(0, colon);
  using Resolver = boost::asio::ip::tcp::resolver;
  boost::asio::io_context io;
  boost::system::error_code error;
  const auto found = Resolver(io).resolve(
      host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host, "0",
      Resolver::flags(), error);
  if (error) return InvalidArgument("cannot listen on {}: {}", Quoted(address), error.message());
  const auto ip =
      std::min_element(found.begin(), found.end(),
                       [](const auto& a, const auto& b) {
                         return a.endpoint().address().is_v4() > b.endpoint().address().is_v4();
                       })
          ->endpoint()
          .address();
  return Endpoint{host, ip.to_string(), port, ip.is_loopback()};
}

std::string Endpoint::Named() const { return fmt::format("{}:{}", host, port); }

std::string Endpoint::Numeric() const {
  return ip.find(':') == std::string::npos ? fmt::format("{}:{}", ip, port)
                                           : fmt::format("[{}]:{}", ip, port);
}

absl::Status Endpoint::Taken() const {
  return absl::UnavailableError(fmt::format(
      "cannot listen on {}: the port is taken, or the address is not this machine's", Named()));
}

}  // namespace kgserve
