#include "server/guard.h"

#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/ssl/context.hpp>
#include <cctype>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

namespace ssl = boost::asio::ssl;

std::string Trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

std::string DigestOf(std::string_view token) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest = {};
  SHA256(reinterpret_cast<const uint8_t*>(token.data()), token.size(), digest.data());
  return {digest.begin(), digest.end()};
}

absl::Status MakeContext(const CredentialFiles& files, TlsKeys& keys) {
  const auto context = std::make_shared<ssl::context>(ssl::context::tls_server);
  SSL_CTX* native = context->native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  // A resumed session would skip the check of the client's certificate.
  SSL_CTX_set_session_cache_mode(native, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(native, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(native, 0);
  context->set_password_callback([](size_t, auto) { return std::string(); });  // Never prompts.

  boost::system::error_code error;
  context->use_certificate_chain(boost::asio::buffer(keys.certificate), error);
  if (error)
    return InvalidArgument("{}: not a certificate in PEM: {}", files.certificate, error.message());
  context->use_private_key(boost::asio::buffer(keys.key), ssl::context::pem, error);
  if (error || SSL_CTX_check_private_key(native) != 1)
    return InvalidArgument("{}: not the key of {}, in PEM and with no password", files.key,
                           files.certificate);
  if (!files.client_authority.empty()) {
    context->add_certificate_authority(boost::asio::buffer(keys.client_authority), error);
    if (error || keys.client_authority.empty())
      return InvalidArgument("{}: not a certificate in PEM", files.client_authority);
    context->set_verify_mode(ssl::verify_peer);
  }
  keys.context = {context, native};
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadTokens(const std::string& path) {
  std::vector<std::string> tokens;
  KG_RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) {
    std::string token = Trimmed(line);
    if (token.empty() || token.starts_with('#')) return absl::OkStatus();
    if (!std::ranges::all_of(token, absl::ascii_isgraph))
      return InvalidArgument("want one token a line, in ASCII and without spaces");
    tokens.push_back(std::move(token));
    return absl::OkStatus();
  }));
  if (tokens.empty()) return absl::FailedPreconditionError(path + ": the file has no token");
  return tokens;
}

absl::Status Guard::Refresh() {
  absl::Status status = encrypts() ? RefreshKeys() : absl::OkStatus();
  if (!files_.tokens.empty()) status.Update(RefreshTokens());
  stale_ = !status.ok();
  return status;
}

absl::Status Guard::RefreshKeys() {
  TlsKeys keys;
  KG_ASSIGN_OR_RETURN(keys.certificate, ReadText(files_.certificate));
  KG_ASSIGN_OR_RETURN(keys.key, ReadText(files_.key));
  if (wants_certificate()) {
    KG_ASSIGN_OR_RETURN(keys.client_authority, ReadText(files_.client_authority));
  }
  const std::shared_ptr<const TlsKeys> old = keys_.Get();
  const auto text = [](const TlsKeys& k) {
    return std::tie(k.certificate, k.key, k.client_authority);
  };
  if (old != nullptr && text(*old) == text(keys)) return absl::OkStatus();
  KG_RETURN_IF_ERROR(MakeContext(files_, keys));
  keys_.Set(std::make_shared<TlsKeys>(std::move(keys)));
  if (old != nullptr) spdlog::info("new connections get the new certificates");
  return absl::OkStatus();
}

absl::Status Guard::RefreshTokens() {
  const absl::StatusOr<std::vector<std::string>> tokens = ReadTokens(files_.tokens);
  if (!tokens.ok() && !absl::IsFailedPrecondition(tokens.status())) return tokens.status();
  auto digests = std::make_shared<std::set<std::string>>();
  for (const std::string& token : tokens.value_or(std::vector<std::string>()))
    digests->insert(DigestOf(token));
  digests_.Set(std::move(digests));
  return tokens.status();
}

absl::Status Guard::Check(const Credentials& credentials) const {
  if (wants_certificate() && !credentials.certified)
    return absl::UnauthenticatedError("this server wants a client certificate");
  if (files_.tokens.empty()) return absl::OkStatus();
  constexpr std::string_view kScheme = "bearer ";
  const std::string header(credentials.authorization);
  if (!absl::StartsWithIgnoreCase(header, kScheme.data()))
    return absl::UnauthenticatedError("this server wants a bearer token");
  const auto digests = digests_.Get();
  if (digests != nullptr && digests->contains(DigestOf(Trimmed(header.substr(kScheme.size())))))
    return absl::OkStatus();
  return absl::UnauthenticatedError("the token is not accepted");
}

}  // namespace kgserve
