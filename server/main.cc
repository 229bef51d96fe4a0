#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/between.h"
#include "core/base/program.h"
#include "fmt/core.h"
#include "server/daemon.h"
#include "server/logging.h"

namespace kgserve {
namespace {

constexpr const char* kUsualHttp = "127.0.0.1:8080";

void AddSeconds(CLI::App& group, const char* flag, double& seconds, const char* help) {
  group.add_option(flag, seconds, help)
      ->check(Between(0.0, 1e6))
      ->type_name("SECONDS")
      ->capture_default_str();
}

void AddSize(CLI::App& group, const char* flag, int64_t& bytes, const char* help) {
  group.add_option(flag, bytes, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
}

void AddModelFlags(CLI::App& group, DaemonOptions& options) {
  AddSeconds(group, "--poll", options.poll, "Between looks at the files; 0 looks only on SIGHUP");
  group.add_flag("--wait", options.wait,
                 "At the start, wait for missing or damaged files instead of failing");
  AddSize(group, "--memory-limit", options.memory_limit,
          "Such as 8G. A new version must fit in it, and in the cgroup's, beside the old");
}

void AddSafetyFlags(CLI::App& group, DaemonOptions& options) {
  CredentialFiles& files = options.credentials;
  const auto file = [&](const char* flag, std::string& path, const char* help) {
    return group.add_option(flag, path, help)
        ->type_name("FILE")
        ->check(CLI::ExistingFile.description(""));
  };
  CLI::Option* certificate =
      file("--tls-cert", files.certificate, "The certificate and its chain, in PEM");
  certificate->needs(file("--tls-key", files.key, "Its key")->needs(certificate));
  file("--tls-client-ca", files.client_authority, "Callers need a certificate from this authority")
      ->needs(certificate);
  file("--tokens", files.tokens, "Callers need one of these bearer tokens, one a line");
  group.add_flag("--insecure", options.insecure,
                 "Listen beyond loopback without TLS and authentication");
  group
      .add_option("--allow-host", options.hosts, "A public name that HTTP answers to without them")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

Part PartOf(const std::string& text) {
  const std::pair<std::string, std::string> numbers = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Part part;
  if (absl::SimpleAtoi(numbers.first, &part.index) &&
      absl::SimpleAtoi(numbers.second, &part.count) && part.index >= 0 && part.index < part.count)
    return part;
  throw CLI::ValidationError("--shard",
                             "it is I/N with I from 0 to N - 1, such as 0/4, and not " + text);
}

void AddShardFlags(CLI::App& group, CLI::Option* paths, DaemonOptions& options) {
  group
      .add_option_function<std::string>(
          "--shard", [&](const std::string& text) { options.shard = PartOf(text); },
          "Hold only this part of the entities, for routers; I counts from 0")
      ->type_name("I/N")
      ->needs(paths);
  AddSeconds(group, "--keep-old", options.keep_old,
             "A shard keeps a replaced version until no router has used it for this long");
  ShardOptions& shards = options.shards;
  CLI::Option* addresses = group
                               .add_option("--shards", shards.addresses,
                                           "Be a router, with no PATH. A shard is a HOST:PORT, "
                                           "whose name may stand for replicas; or IP:PORT+IP:PORT")
                               ->type_name("ADDRESS,...")
                               ->delimiter(',')
                               ->allow_extra_args(false)
                               ->excludes(paths);
  CLI::Option* authority = group
                               .add_option("--shard-ca", shards.authority,
                                           "Reach the shards over TLS, and trust this authority")
                               ->type_name("FILE")
                               ->check(CLI::ExistingFile.description(""))
                               ->needs(addresses);
  group
      .add_option("--shard-name", shards.name,
                  "The name in their certificates, if not the address's")
      ->type_name("NAME")
      ->needs(authority);
  AddSeconds(group, "--shard-timeout", shards.timeout, "After which a shard counts as missing");
  group.get_option("--shard-timeout")->check(Between(1e-3, 1e6).description(""));
  group.get_option("--keep-old")->check(Between(2.0, 1e6).description(""));
}

void AddLoadFlags(CLI::App& group, DaemonOptions& options) {
  group.add_option("--threads", options.threads, "Threads that answer queries")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  group
      .add_option("--max-calls", options.queue.calls,
                  "Light calls open at once; and a quarter as many bulk ones")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  AddSize(group, "--bulk-memory", options.queue.bulk_bytes,
          "For the open bulk calls; 1G unless told");
  AddSeconds(group, "--max-connection-age", options.max_connection_age,
             "Until a gRPC client reconnects, and so finds new replicas; 0 for never");
  AddSeconds(group, "--drain-delay", options.drain_delay,
             "After SIGTERM, to go on accepting calls");
  AddSeconds(group, "--drain-timeout", options.drain_timeout,
             "After that, for open calls to finish");
}

int Main(int argc, char** argv) {
  DaemonOptions options;
  bool json_log = false;
  CLI::App app("Answers link-prediction queries over gRPC and HTTP.", "kgserve");
  app.set_version_flag("--version", KGSERVE_VERSION);
  CLI::Option* paths =
      app.add_option("PATH", options.paths, "A model file, or a folder of .kge files");
  const CLI::Option* listen =
      app.add_option("--listen", options.listen, "For gRPC; port 0 takes a free one")
          ->type_name("HOST:PORT")
          ->capture_default_str();
  app.add_option("--http", options.http,
                 fmt::format("For JSON, the page, metrics and probes. {} unless --listen is given",
                             kUsualHttp))
      ->type_name("HOST:PORT");
  app.add_flag("--log-json", json_log, "Log each event as a line of JSON");
  AddModelFlags(*app.add_option_group("Models"), options);
  AddSafetyFlags(*app.add_option_group("Safety"), options);
  AddLoadFlags(*app.add_option_group("Load"), options);
  AddShardFlags(*app.add_option_group("Sharding"), paths, options);
  app.callback([&] {
    if (options.paths.empty() && options.shards.addresses.empty()) throw CLI::RequiredError("PATH");
  });
  CLI11_PARSE(app, argc, argv);
  if (!options.http && listen->count() == 0) options.http = kUsualHttp;

  StartLogging(json_log);
  return RunProgram("kgserve", [&] { return RunDaemon(options); });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
