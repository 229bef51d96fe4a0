#include <filesystem>

#include "core/base/status.h"
#include "core/store/atomic_file.h"
#include "trainer/commands.h"
#include "trainer/index_builder.h"
#include "trainer/publish.h"

namespace kgserve {

absl::Status IndexCommand::Run(ThreadPool& pool) const {
  const Stopwatch clock;
  KG_ASSIGN_OR_RETURN(ModelFile file, LoadModel(model, pool));
  const std::string target = std::filesystem::canonical(model);  // A link stays a link.
  KG_RETURN_IF_ERROR(CheckWritable(target));
  file.index.reset();
  if (recall < 1) {
    KG_ASSIGN_OR_RETURN(file.index, BuildIndex(file, recall, pool));
  }
  KG_ASSIGN_OR_RETURN(const std::string version, Rewrite(file, target, pool));
  fmt::print(stderr, "wrote {} (version {}) after {:.1f} s\n", model, version, clock.Seconds());
  fmt::print("{}\n",
             file.index ? Describe(*file.index) : "there is no index, so answers are exact");
  return absl::OkStatus();
}

}  // namespace kgserve
