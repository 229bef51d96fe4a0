#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "core/base/program.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "server/server.h"

namespace kgserve {
namespace {

absl::Status Serve(const std::vector<std::string>& paths, const std::string& address, int threads) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("kgserve"));
  // Blocked before any thread starts, so that all inherit the mask and only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  ThreadPool pool(threads, ThreadPool::Driver::kTasks);
  KG_ASSIGN_OR_RETURN(const ModelSet models, ModelSet::Load(paths, pool));
  malloc_trim(0);  // Loading frees much that the allocator would otherwise keep.
  for (const auto& [name, predictor] : models.all()) {
    const ModelFile& file = predictor->file();
    spdlog::info("loaded {}: {}, {} entities, version {}", Quoted(name), file.spec.name,
                 WithCommas(file.labels.entities.size()), file.version);
  }
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(address, models, pool));
  // On standard output, where a script can learn the port and that the server is ready.
  fmt::print("listening on {}\n", server->address());
  std::fflush(stdout);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  std::vector<std::string> paths;
  std::string address = "127.0.0.1:50051";
  int threads = AvailableCpus();

  CLI::App app("Answers link-prediction queries over gRPC.", "kgserve");
  app.set_version_flag("--version", KGSERVE_VERSION);
  app.add_option("PATH", paths, "A model file, or a folder of .kge files")->required();
  app.add_option("--listen", address, "Where to serve; port 0 takes a free one")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--threads", threads, "Threads that answer queries")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  return RunProgram("kgserve", [&] { return Serve(paths, address, threads); });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
