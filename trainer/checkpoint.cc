#include "trainer/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "core/base/text.h"
#include "core/store/atomic_file.h"
#include "core/store/model_file.h"
#include "core/store/tensor_file.h"
#include "trainer/settings.h"

namespace kgserve {
namespace {

std::string NameOf(size_t matrix) { return fmt::format("state.{}", matrix); }

// Empty if they are the same.
std::string FirstDifference(const std::string& then_json, const std::string& now_json) {
  Choices then = ChoicesFromJson(then_json);
  for (const auto& [key, value] : ChoicesFromJson(now_json)) {
    if (then[key] != value)
      return fmt::format("--{} {}, not {}", key, Quoted(then[key]), Quoted(value));
  }
  return "";
}

absl::Status NotOurs(std::string_view reason) {
  return absl::FailedPreconditionError(
      fmt::format("cannot resume: it was made {}. Leave out --resume to start afresh", reason));
}

void RemoveFile(const std::string& path) {
  std::error_code already_gone;
  std::filesystem::remove(path, already_gone);
  RemovePartialFiles(path);
}

}  // namespace

bool Checkpoint::Exists() const {
  std::error_code unreadable;
  return cohort_.Any(cohort_.leads() && std::filesystem::exists(path_, unreadable));
}

std::string Checkpoint::NameOnDisk(ThreadPool& pool) const {
  const absl::StatusOr<TensorFileReader> reader = TensorFileReader::Open(path_, pool);
  return cohort_.TextOf(0, reader.ok() ? reader->metadata("save") : "");
}

std::string Checkpoint::OwnPath(char turn) const {
  return cohort_.leads()
             ? path_
             : fmt::format("{}.{}{}", path_, cohort_.part().index, turn == 'a' ? 'a' : 'b');
}

absl::Status Checkpoint::Save(const Content& content, ThreadPool& pool) {
  const char earlier = (last_save_.empty() ? NameOnDisk(pool) : last_save_)[0];
  const std::string save =
      cohort_.TextOf(0, fmt::format("{}{:x}", earlier == 'a' ? 'b' : 'a', std::random_device()()));
  for (const bool first_rank : {false, true})
    KG_RETURN_IF_ERROR(
        cohort_.Agree(cohort_.leads() == first_rank ? Write(content, save) : absl::OkStatus()));
  last_save_ = save;
  ours_ = true;
  if (!cohort_.leads()) RemoveFile(OwnPath(earlier));
  return absl::OkStatus();
}

absl::Status Checkpoint::Write(const Content& content, const std::string& save) const {
  std::vector<Tensor> tensors = {
      {"counters", DataType::kU8, {std::ssize(content.counters)}, content.counters}};
  for (size_t i = 0; i < content.matrices.size(); ++i)
    tensors.push_back(TensorOf(NameOf(i), *content.matrices[i]));
  const Metadata metadata = {{"format", kCheckpointFormat},
                             {"release", KGSERVE_VERSION},
                             {"input", identity_.input},
                             {"settings", identity_.settings},
                             {"ranks", std::to_string(cohort_.part().count)},
                             {"save", save}};
  const std::string model = std::filesystem::path(path_).replace_extension();
  return WriteTensorFile({OwnPath(save[0]), model}, metadata, std::move(tensors)).status();
}

absl::Status Checkpoint::Load(const Content& content, ThreadPool& pool) {
  const std::string save = NameOnDisk(pool);
  for (const bool first_rank : {true, false}) {
    KG_RETURN_IF_ERROR(cohort_.Agree(cohort_.leads() == first_rank
                                         ? WithContext(OwnPath(save[0]), Read(save, content, pool))
                                         : absl::OkStatus()));
  }
  last_save_ = save;
  ours_ = true;
  return absl::OkStatus();
}

absl::Status Checkpoint::Read(const std::string& save, const Content& content,
                              ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const TensorFileReader reader,
                      TensorFileReader::Open(OwnPath(save[0]), pool));
  if (reader.metadata("save") != save) return DataLoss("it is not from the same save as the rest");
  if (reader.metadata("format") != kCheckpointFormat) return DataLoss("not a checkpoint");
  if (reader.metadata("release") != KGSERVE_VERSION) return NotOurs("by another release");
  if (reader.metadata("input") != identity_.input) return NotOurs("from other input");
  const std::string difference = FirstDifference(reader.metadata("settings"), identity_.settings);
  if (!difference.empty()) return NotOurs("with " + difference);
  if (reader.metadata("ranks") != std::to_string(cohort_.part().count))
    return NotOurs("by another number of ranks: " + Quoted(reader.metadata("ranks")));

  std::vector<std::byte> counters;
  KG_RETURN_IF_ERROR(reader.Read("counters", DataType::kU8, counters));
  if (counters.size() != content.counters.size()) return NotOurs("by another release");
  std::ranges::copy(counters, content.counters.begin());
  for (size_t i = 0; i < content.matrices.size(); ++i) {
    Matrix& matrix = *content.matrices[i];
    KG_RETURN_IF_ERROR(reader.Read(NameOf(i), matrix.rows(), matrix.cols(), matrix));
  }
  return absl::OkStatus();
}

void Checkpoint::Remove() const {
  if (!ours_) return;
  for (const char turn : {'a', 'b'}) RemoveFile(OwnPath(turn));
}

}  // namespace kgserve
