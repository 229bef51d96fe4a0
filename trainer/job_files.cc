#include "trainer/job_files.h"

#include <algorithm>
#include <filesystem>

#include "core/base/status.h"
#include "core/store/atomic_file.h"
#include "core/store/tensor_file.h"

namespace kgserve {

absl::Status JobFiles::Check(ThreadPool& pool) const {
  namespace fs = std::filesystem;
  std::vector<std::string> inputs = train;
  inputs.insert(inputs.end(),
                {valid.value_or(""), negatives.value_or(""), descriptions.entity_names,
                 descriptions.relation_names, descriptions.entity_types});
  if (std::ranges::count(inputs, "-") > 1)
    return InvalidArgument("standard input can be only one of the files");
  KG_RETURN_IF_ERROR(CheckWritable(out));
  std::error_code absent;
  if (!fs::exists(out, absent) || fs::is_empty(out, absent) ||
      TensorFileReader::Open(out, pool).ok())
    return absl::OkStatus();
  const auto is_out = [&](const std::string& input) { return fs::equivalent(out, input, absent); };
  if (out.ends_with(".kge") && std::ranges::none_of(inputs, is_out)) return absl::OkStatus();
  return InvalidArgument("--out would overwrite {}, which is not a model", out);
}

absl::StatusOr<FitInput> JobFiles::ReadInput() const {
  FitInput input = {.graph = {}};
  KG_ASSIGN_OR_RETURN(input.graph, ReadGraph(train, read));
  Labels& labels = input.graph.labels;
  KG_RETURN_IF_ERROR(ReadDescriptions(descriptions, read.encoding, labels));
  if (valid) {
    KG_ASSIGN_OR_RETURN(input.valid, ReadTriples(*valid, labels, read));
  }
  KG_ASSIGN_OR_RETURN(input.negatives, ReadNegatives(labels));
  return input;
}

absl::StatusOr<std::vector<Triple>> JobFiles::ReadNegatives(const Labels& labels) const {
  return negatives ? ReadTriplesOf(labels, *negatives, read) : std::vector<Triple>();
}

absl::StatusOr<std::vector<Triple>> ReadTriplesOf(const Labels& labels, const std::string& path,
                                                  const ReadOptions& options) {
  KG_ASSIGN_OR_RETURN(std::vector<Triple> triples, ReadTriples(path, labels, options));
  if (!std::ranges::all_of(triples, &Triple::HasUnknown)) return triples;
  return InvalidArgument(
      "{}: every triple has a label that the model lacks; is it another graph, or are its "
      "columns in another order?",
      path);
}

}  // namespace kgserve
