#ifndef KGSERVE_SERVER_ENDPOINT_H_
#define KGSERVE_SERVER_ENDPOINT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace kgserve {

// Where to listen. A name stands for one address: gRPC would bind those of its addresses that are
// free, and so share a port with whatever has the others.
struct Endpoint {
  // From HOST:PORT, where port 0 takes any free one.
  static absl::StatusOr<Endpoint> Resolve(const std::string& address);

  // As it was given, and as a number, each with the port.
  std::string Named() const;
  std::string Numeric() const;
  absl::Status Taken() const;

  std::string host;
  std::string ip;
  uint16_t port;
  bool loopback;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_ENDPOINT_H_
