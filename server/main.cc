#include <CLI/CLI.hpp>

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
  app.add_option("PATH", options.paths, "A model file, or a folder of .kge files")->required();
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
  CLI11_PARSE(app, argc, argv);
  if (!options.http && listen->count() == 0) options.http = kUsualHttp;

  StartLogging(json_log);
  return RunProgram("kgserve", [&] { return RunDaemon(options); });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
