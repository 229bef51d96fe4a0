#include "trainer/checkpoint.h"

#include <algorithm>
#include <filesystem>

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

}  // namespace

bool Checkpoint::Exists() const {
  std::error_code unreadable;
  return std::filesystem::exists(path_, unreadable);
}

absl::Status Checkpoint::Save(const Content& content) {
  std::vector<Tensor> tensors = {
      {"counters", DataType::kU8, {std::ssize(content.counters)}, content.counters}};
  for (size_t i = 0; i < content.matrices.size(); ++i)
    tensors.push_back(TensorOf(NameOf(i), *content.matrices[i]));
  const Metadata metadata = {{"format", kCheckpointFormat},
                             {"release", KGSERVE_VERSION},
                             {"input", identity_.input},
                             {"settings", identity_.settings}};
  KG_RETURN_IF_ERROR(WriteTensorFile(path_, metadata, std::move(tensors)).status());
  ours_ = true;
  return absl::OkStatus();
}

absl::Status Checkpoint::Load(const Content& content, ThreadPool& pool) {
  KG_RETURN_IF_ERROR(WithContext(path_, Read(content, pool)));
  ours_ = true;
  return absl::OkStatus();
}

absl::Status Checkpoint::Read(const Content& content, ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const TensorFileReader reader, TensorFileReader::Open(path_, pool));
  if (reader.metadata("format") != kCheckpointFormat) return DataLoss("not a checkpoint");
  if (reader.metadata("release") != KGSERVE_VERSION) return NotOurs("by another release");
  if (reader.metadata("input") != identity_.input) return NotOurs("from other input");
  const std::string difference = FirstDifference(reader.metadata("settings"), identity_.settings);
  if (!difference.empty()) return NotOurs("with " + difference);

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
  std::error_code already_gone;
  std::filesystem::remove(path_, already_gone);
  RemovePartialFiles(path_);
}

}  // namespace kgserve
