#include "trainer/publish.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "core/store/atomic_file.h"
#include "core/store/tensor_file.h"
#include "trainer/commands.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;

std::string PreviousPath(const std::string& path) { return path + ".previous"; }

absl::Status Rename(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0
             ? absl::OkStatus()
             : absl::ErrnoToStatus(errno, "cannot write " + to);
}

}  // namespace

absl::Status Publication::Judge(const Evaluation& validation) const {
  if (!min_mrr || (validation.triples > 0 && validation.overall.mrr >= *min_mrr))
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      validation.triples == 0 ? "--min-mrr needs a validation, and there was none"
                              : fmt::format("the validation MRR, {:.4f}, is below --min-mrr {}",
                                            validation.overall.mrr, *min_mrr));
}

absl::StatusOr<std::string> Publication::Save(const ModelFile& file, const std::string& path,
                                              bool worthy, ThreadPool& pool,
                                              const RowSource& rows) const {
  if (worthy && !keep_previous) return SaveModel(file, path, rows);
  // Until it is in place, the new model waits where a rejected one stays.
  const std::string waiting = RejectedPath(path);
  for (const std::string& beside : {waiting, PreviousPath(path)}) RemovePartialFiles(beside);
  KG_ASSIGN_OR_RETURN(const std::string version, SaveModel(file, {waiting, path}, rows));
  if (!worthy) return version;
  // Neither a run that changed nothing, nor a damaged file, may push out the model before.
  if (VerifyModel(path, pool).value_or(version) != version)
    KG_RETURN_IF_ERROR(CopyAtomically(path, PreviousPath(path)));
  KG_RETURN_IF_ERROR(Rename(waiting, path));
  return version;
}

absl::StatusOr<std::string> Rewrite(const ModelFile& file, const std::string& path,
                                    ThreadPool& pool) {
  // Writing takes seconds, so the check comes after it.
  const std::string waiting = path + ".rewritten";
  KG_ASSIGN_OR_RETURN(const std::string version, SaveModel(file, {waiting, path}));
  const absl::Cleanup remove = [&] { std::remove(waiting.c_str()); };
  const absl::StatusOr<TensorFileReader> present = TensorFileReader::Open(path, pool);
  if (!present.ok() || present->digest() != file.version)
    return absl::AbortedError(fmt::format("{} has changed meanwhile, and is left as it is", path));
  KG_RETURN_IF_ERROR(Rename(waiting, path));
  return version;
}

absl::Status RollbackCommand::Run(ThreadPool& pool) const {
  const std::string previous = PreviousPath(model);
  std::error_code absent;
  if (!fs::exists(previous, absent))
    return NotFound("there is no {} to go back to; `fit --keep-previous` keeps one", previous);
  KG_ASSIGN_OR_RETURN(const std::string version, VerifyModel(previous, pool));
  if (fs::exists(model, absent)) KG_RETURN_IF_ERROR(CopyAtomically(model, RejectedPath(model)));
  KG_RETURN_IF_ERROR(Rename(previous, model));
  fmt::print("{} is version {} again; what it held is in {}\n", model, version,
             RejectedPath(model));
  return absl::OkStatus();
}

}  // namespace kgserve
