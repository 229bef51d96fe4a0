#ifndef KGSERVE_SERVER_GUARD_H_
#define KGSERVE_SERVER_GUARD_H_

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/shared_value.h"

struct ssl_ctx_st;

namespace kgserve {

// Each may be empty.
struct CredentialFiles {
  std::string certificate;
  std::string key;
  std::string client_authority;
  std::string tokens;
};

// What a caller showed.
struct Credentials {
  std::string_view authorization;  // The header.
  bool certified = false;          // Whether the handshake verified a client certificate.
};

// A certificate and a key that belong together, and the authority for clients, if any. In PEM.
struct TlsKeys {
  std::string certificate;
  std::string key;
  std::string client_authority;
  // The same for OpenSSL. It verifies a client's certificate, but lets one connect without.
  std::shared_ptr<ssl_ctx_st> context = {};
};

// The tokens of a file that has one a line. Errors do not quote it.
absl::StatusOr<std::vector<std::string>> ReadTokens(const std::string& path);

// Decides who may call, over gRPC and HTTP alike. Thread-safe, but for Refresh.
class Guard {
 public:
  // Until a Refresh succeeds, it admits nobody, unless it has no files.
  explicit Guard(CredentialFiles files = {}) : files_(std::move(files)) {}

  // Reads the files again. One that cannot be used leaves in force what it last held, as a rotation
  // passes through such states. But a file with no tokens admits nobody.
  absl::Status Refresh();
  bool stale() const { return stale_; }

  bool encrypts() const { return !files_.certificate.empty(); }
  bool wants_certificate() const { return !files_.client_authority.empty(); }
  bool authenticates() const { return wants_certificate() || !files_.tokens.empty(); }

  // UNAUTHENTICATED unless the caller has all that is wanted.
  absl::Status Check(const Credentials& credentials) const;

  // The same object for as long as the files hold the same.
  std::shared_ptr<const TlsKeys> keys() const { return keys_.Get(); }

 private:
  absl::Status RefreshKeys();
  absl::Status RefreshTokens();

  const CredentialFiles files_;
  SharedValue<TlsKeys> keys_;
  // Of the tokens, so that the time that a comparison takes tells nothing of them.
  SharedValue<std::set<std::string>> digests_;
  std::atomic<bool> stale_ = false;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_GUARD_H_
