#include "core/base/status.h"
#include "core/store/atomic_file.h"
#include "trainer/commands.h"

namespace kgserve {

absl::Status ExportCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const ModelFile file, LoadModel(model, pool));
  KG_RETURN_IF_ERROR(MakeEmptyFolder(out));
  KG_RETURN_IF_ERROR(WriteNpyModel(file, out));
  fmt::print(stderr, "wrote {}\n", out);
  return absl::OkStatus();
}

}  // namespace kgserve
