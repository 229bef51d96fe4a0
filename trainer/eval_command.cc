#include "core/base/status.h"
#include "trainer/commands.h"

namespace kgserve {

absl::Status EvalCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(ModelFile file, LoadModel(exam.model, pool));
  if (exam.search == Search::kExact) file.index.reset();
  KG_ASSIGN_OR_RETURN(const Sitting sitting, Sitting::Prepare(exam, std::move(file), pool));
  const Assessment assessment = Assess(exam, sitting, json, pool);
  fmt::print("{}", json ? assessment.json.dump() + "\n" : assessment.text);
  return absl::OkStatus();
}

}  // namespace kgserve
