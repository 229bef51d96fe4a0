#include "core/store/model_file.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/models/registry.h"
#include "core/store/evidence_tensors.h"
#include "core/store/index_tensors.h"
#include "core/store/tensor_file.h"

namespace kgserve {

// Dropout matters only to training, and is recorded with its settings.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelSpec, name, dim, relation_dim, reciprocal, distance)

namespace {

constexpr const char* kFormat = "kgserve-model";

bool AllWithin(const Matrix& matrix, float limit, ThreadPool& pool) {
  std::atomic<bool> within = true;
  pool.ParallelRanges(matrix.rows(), 4096, [&](int first, int count) {
    int64_t outside = 0;
    for (int row = first; row < first + count; ++row) {
      for (const float value : matrix[row]) outside += std::abs(value) <= limit ? 0 : 1;
    }
    if (outside > 0) within = false;
  });
  return within;
}

void AddLabels(const std::string& name, const PackedLabels& labels, std::vector<Tensor>& tensors) {
  if (labels.size() == 0) return;
  const auto& [text, offsets] = labels;
  tensors.push_back(TensorOf(name + ".text", DataType::kU8, text));
  tensors.push_back(TensorOf(name + ".offsets", DataType::kI64, offsets));
}

absl::StatusOr<PackedLabels> ReadText(const TensorFileReader& reader, const std::string& name) {
  PackedLabels labels;
  KG_RETURN_IF_ERROR(reader.Read(name + ".text", DataType::kU8, labels.text));
  KG_RETURN_IF_ERROR(reader.Read(name + ".offsets", DataType::kI64, labels.offsets));
  if (labels.offsets.size() < 2) return DataLoss("the tensor '{}.offsets' has no labels", name);
  return labels;
}

absl::StatusOr<Vocabulary> ReadLabels(const TensorFileReader& reader, const std::string& name) {
  KG_ASSIGN_OR_RETURN(PackedLabels labels, ReadText(reader, name));
  return Vocabulary::Unpack(std::move(labels));
}

absl::Status ReadNames(const TensorFileReader& reader, const std::string& name,
                       const Vocabulary& labels, PackedLabels& names) {
  if (!reader.Has(name + ".text")) return absl::OkStatus();
  KG_ASSIGN_OR_RETURN(names, ReadText(reader, name));
  return names.size() == labels.size() ? names.Check()
                                       : DataLoss("'{}' does not match the labels", name);
}

absl::Status ReadDescriptions(const TensorFileReader& reader, Labels& labels) {
  KG_RETURN_IF_ERROR(ReadNames(reader, "entity_names", labels.entities, labels.entity_names));
  KG_RETURN_IF_ERROR(ReadNames(reader, "relation_names", labels.relations, labels.relation_names));
  if (!reader.Has("entity_types")) return absl::OkStatus();
  KG_ASSIGN_OR_RETURN(labels.types, ReadLabels(reader, "type_labels"));
  KG_RETURN_IF_ERROR(reader.Read("entity_types", DataType::kI32, labels.typings));
  const auto labelled = [&](const Typing& t) {
    return std::min(t.entity, t.type) >= 0 && t.entity < labels.entities.size() &&
           t.type < labels.types.size();
  };
  const std::vector<Typing>& typings = labels.typings;
  if (std::ranges::all_of(typings, labelled) &&
      std::ranges::adjacent_find(typings, std::greater_equal()) == typings.end())
    return absl::OkStatus();
  return DataLoss("the tensor 'entity_types' is out of order, or has an id without a label");
}

absl::Status ReadCalibration(const TensorFileReader& reader, ThreadPool& pool, ModelFile& file) {
  for (const auto& [part, member, features] : kCalibrationParts) {
    const std::string name = fmt::format("calibration.{}", part);
    if (!reader.Has(name)) continue;
    Matrix& weights = file.calibration.*member;
    KG_RETURN_IF_ERROR(reader.Read(name, file.labels.relations.size(), features, weights));
    if (!AllWithin(weights, kMaxWeight * kMaxWeight, pool))
      return DataLoss("the tensor '{}' is not finite", name);
  }
  return absl::OkStatus();
}

absl::Status ReadFacts(const TensorFileReader& reader, const std::string& name,
                       const Labels& labels, std::vector<Triple>& facts) {
  KG_RETURN_IF_ERROR(reader.Read(name, DataType::kI32, facts));
  for (const auto [head, relation, tail] : facts) {
    if (std::min({head, relation, tail}) < 0 || std::max(head, tail) >= labels.entities.size() ||
        relation >= labels.relations.size()) {
      return DataLoss("the tensor '{}' has a fact without a label", name);
    }
  }
  return absl::OkStatus();
}

absl::Status ReadMetadata(const TensorFileReader& reader, ModelFile& file) {
  if (reader.metadata("format") == kCheckpointFormat)
    return InvalidArgument("this is a checkpoint of an unfinished run, not a model");
  if (reader.metadata("format") != kFormat) return DataLoss("not a model file");
  if (reader.metadata("format_version") != std::to_string(kFormatVersion)) {
    return absl::FailedPreconditionError(
        fmt::format("the file has format version {}, and this release reads up to {}; upgrade it",
                    Quoted(reader.metadata("format_version")), kFormatVersion));
  }
  file.version = reader.digest();
  try {
    nlohmann::json::parse(reader.metadata("model")).get_to(file.spec);
    file.settings = nlohmann::ordered_json::parse(reader.metadata("settings")).dump();
    file.choices = nlohmann::ordered_json::parse(reader.metadata("choices")).dump();
    file.metrics = nlohmann::ordered_json::parse(reader.metadata("metrics")).dump();
  } catch (const nlohmann::json::exception& error) {
    return DataLoss("the metadata is malformed: {}", Printable(error.what()));
  }
  KG_ASSIGN_OR_RETURN(file.model, CreateModel(file.spec));
  return absl::OkStatus();
}

absl::Status ReadModel(const std::string& path, ThreadPool& pool, ModelFile& file) {
  KG_ASSIGN_OR_RETURN(const TensorFileReader reader, TensorFileReader::Open(path, pool));
  KG_RETURN_IF_ERROR(ReadMetadata(reader, file));
  KG_ASSIGN_OR_RETURN(file.labels.entities, ReadLabels(reader, "entity_labels"));
  KG_ASSIGN_OR_RETURN(file.labels.relations, ReadLabels(reader, "relation_labels"));
  KG_RETURN_IF_ERROR(ReadDescriptions(reader, file.labels));
  KG_RETURN_IF_ERROR(ReadCalibration(reader, pool, file));
  KG_ASSIGN_OR_RETURN(file.evidence, ReadEvidence(reader, file.labels.relations.size()));
  KG_RETURN_IF_ERROR(ReadFacts(reader, "facts.train", file.labels, file.train));
  KG_RETURN_IF_ERROR(ReadFacts(reader, "facts.valid", file.labels, file.valid));

  const Layout& layout = file.model->layout();
  const int entities = file.labels.entities.size();
  const int relations = file.labels.relations.size() * (file.spec.reciprocal ? 2 : 1);
  Weights& weights = file.weights;
  KG_RETURN_IF_ERROR(reader.Read("entities", entities, layout.entity_width, weights.entities));
  KG_RETURN_IF_ERROR(reader.Read("relations", relations, layout.relation_width, weights.relations));
  KG_RETURN_IF_ERROR(reader.Read("dense", 1, layout.dense_size, weights.dense));
  KG_RETURN_IF_ERROR(reader.Read("statistics", 1, layout.statistics_size, weights.statistics));
  if (!IsSound(weights, pool)) return DataLoss("some weights are NaN or beyond {:g}", kMaxWeight);
  return ReadIndex(reader, file);
}

}  // namespace

bool IsSound(const Weights& weights, ThreadPool& pool) {
  return AllWithin(weights.entities, kMaxWeight, pool) &&
         AllWithin(weights.relations, kMaxWeight, pool) &&
         AllWithin(weights.dense, kMaxWeight, pool) &&
         AllWithin(weights.statistics, std::numeric_limits<float>::max(), pool);
}

absl::StatusOr<Outline> ReadOutline(const std::string& path, ThreadPool& pool) {
  const absl::StatusOr<TensorFileReader> reader = TensorFileReader::Open(path, pool);
  ModelFile file;
  KG_RETURN_IF_ERROR(
      WithContext(path, reader.ok() ? ReadMetadata(*reader, file) : reader.status()));
  return Outline{.bytes = reader->size(),
                 .table_bytes = reader->SizeOf("entities"),
                 .entities = reader->SizeOf("entity_labels.offsets") / int64_t{sizeof(int64_t)},
                 .facts = (reader->SizeOf("facts.train") + reader->SizeOf("facts.valid")) /
                          int64_t{sizeof(Triple)},
                 .projected = file.model->projection() != nullptr};
}

absl::StatusOr<std::string> SaveModel(const ModelFile& file, const std::string& path) {
  std::vector<Tensor> tensors = {TensorOf("entities", file.weights.entities),
                                 TensorOf("relations", file.weights.relations),
                                 TensorOf("dense", file.weights.dense),
                                 TensorOf("statistics", file.weights.statistics),
                                 TensorOf("facts.train", DataType::kI32, file.train),
                                 TensorOf("facts.valid", DataType::kI32, file.valid)};
  const Labels& labels = file.labels;
  AddLabels("entity_labels", labels.entities.packed(), tensors);
  AddLabels("relation_labels", labels.relations.packed(), tensors);
  AddLabels("entity_names", labels.entity_names, tensors);
  AddLabels("relation_names", labels.relation_names, tensors);
  AddLabels("type_labels", labels.types.packed(), tensors);
  if (labels.types.size() > 0)
    tensors.push_back(TensorOf("entity_types", DataType::kI32, labels.typings));
  for (const CalibrationPart& part : kCalibrationParts) {
    const Matrix& weights = file.calibration.*part.weights;
    if (weights.rows() > 0)
      tensors.push_back(TensorOf(fmt::format("calibration.{}", part.name), weights));
  }
  AddEvidence(file.evidence, tensors);
  Metadata metadata = {{"format", kFormat},
                       {"format_version", std::to_string(kFormatVersion)},
                       {"model", nlohmann::json(file.spec).dump()},
                       {"settings", file.settings},
                       {"choices", file.choices},
                       {"metrics", file.metrics}};
  if (file.index) AddIndex(*file.index, metadata, tensors);
  return WriteTensorFile(path, metadata, std::move(tensors));
}

absl::StatusOr<ModelFile> LoadModel(const std::string& path, ThreadPool& pool) {
  ModelFile file;
  KG_RETURN_IF_ERROR(WithContext(path, ReadModel(path, pool, file)));
  return file;
}

}  // namespace kgserve
