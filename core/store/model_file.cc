#include "core/store/model_file.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/models/registry.h"
#include "core/store/evidence_tensors.h"
#include "core/store/index_tensors.h"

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

// How many there are, without reading them.
int CountLabels(const TensorFileReader& reader, const std::string& name) {
  const int64_t offsets = reader.SizeOf(name + ".offsets") / int64_t{sizeof(int64_t)};
  return static_cast<int>(std::clamp<int64_t>(offsets - 1, 0, INT32_MAX / 2));
}

absl::Status CheckSound(const Weights& weights, ThreadPool& pool) {
  return IsSound(weights, pool) ? absl::OkStatus()
                                : DataLoss("some weights are NaN or beyond {:g}", kMaxWeight);
}

// What every way of reading a file needs: all the weights but the entities', and the index.
absl::StatusOr<ModelFile> ReadCommon(const TensorFileReader& reader, ThreadPool& pool) {
  ModelFile file;
  KG_RETURN_IF_ERROR(ReadMetadata(reader, file));
  const Layout& layout = file.model->layout();
  const int entities = CountLabels(reader, "entity_labels");
  const int relations = CountLabels(reader, "relation_labels");
  if (std::min(entities, relations) == 0) return DataLoss("the file has no labels");
  Weights& weights = file.weights;
  KG_RETURN_IF_ERROR(reader.CheckShape("entities", entities, layout.entity_width));
  KG_RETURN_IF_ERROR(reader.Read("relations", relations * (file.spec.reciprocal ? 2 : 1),
                                 layout.relation_width, weights.relations));
  KG_RETURN_IF_ERROR(reader.Read("dense", 1, layout.dense_size, weights.dense));
  KG_RETURN_IF_ERROR(reader.Read("statistics", 1, layout.statistics_size, weights.statistics));
  KG_RETURN_IF_ERROR(CheckSound(weights, pool));
  KG_RETURN_IF_ERROR(ReadIndex(reader, entities, relations, file));
  return file;
}

// Opens `path` for `read`, and names it in an error.
template <typename T>
absl::StatusOr<T> FromFile(const std::string& path, ThreadPool& pool, const auto& read) {
  const absl::StatusOr<TensorFileReader> reader = TensorFileReader::Open(path, pool);
  absl::StatusOr<T> result = reader.ok() ? read(*reader) : reader.status();
  KG_RETURN_IF_ERROR(WithContext(path, result.status()));
  return result;
}

}  // namespace

bool IsSound(const Weights& weights, ThreadPool& pool) {
  return AllWithin(weights.entities, kMaxWeight, pool) &&
         AllWithin(weights.relations, kMaxWeight, pool) &&
         AllWithin(weights.dense, kMaxWeight, pool) &&
         AllWithin(weights.statistics, std::numeric_limits<float>::max(), pool);
}

absl::StatusOr<Outline> ReadOutline(const TensorFileReader& reader) {
  ModelFile file;
  KG_RETURN_IF_ERROR(ReadMetadata(reader, file));
  return Outline{.bytes = reader.size(),
                 .table_bytes = reader.SizeOf("entities"),
                 .entities = CountLabels(reader, "entity_labels"),
                 .facts = (reader.SizeOf("facts.train") + reader.SizeOf("facts.valid")) /
                          int64_t{sizeof(Triple)},
                 .projected = file.model->projection() != nullptr};
}

absl::StatusOr<ModelFile> ReadAllButTable(const TensorFileReader& reader, ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, ReadCommon(reader, pool));
  KG_ASSIGN_OR_RETURN(file.labels.entities, ReadLabels(reader, "entity_labels"));
  KG_ASSIGN_OR_RETURN(file.labels.relations, ReadLabels(reader, "relation_labels"));
  KG_RETURN_IF_ERROR(ReadDescriptions(reader, file.labels));
  KG_RETURN_IF_ERROR(ReadCalibration(reader, pool, file));
  KG_ASSIGN_OR_RETURN(file.evidence, ReadEvidence(reader, file.labels.relations.size()));
  KG_RETURN_IF_ERROR(ReadFacts(reader, "facts.train", file.labels, file.train));
  KG_RETURN_IF_ERROR(ReadFacts(reader, "facts.valid", file.labels, file.valid));
  return file;
}

absl::StatusOr<ModelFile> ReadModel(const TensorFileReader& reader, ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, ReadAllButTable(reader, pool));
  KG_RETURN_IF_ERROR(reader.Read("entities", file.labels.entities.size(),
                                 file.model->layout().entity_width, file.weights.entities));
  KG_RETURN_IF_ERROR(CheckSound(file.weights, pool));
  return file;
}

absl::StatusOr<ModelFile> ReadPart(const TensorFileReader& reader, Part part, ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, ReadCommon(reader, pool));
  const Partition partition = Partition::Striped(CountLabels(reader, "entity_labels"), part.count);
  if (partition.entities() < part.count)
    return InvalidArgument("{} entities are too few for {} shards", partition.entities(),
                           part.count);
  Matrix& table = file.weights.entities;
  table.Resize(partition.Size(part.index), file.model->layout().entity_width);
  for (int place = 0; place < table.rows(); place += partition.stripe()) {
    KG_RETURN_IF_ERROR(reader.ReadRows(
        "entities", partition.EntityAt(part.index, place),
        table.view().Rows(place, std::min(partition.stripe(), table.rows() - place))));
  }
  KG_RETURN_IF_ERROR(CheckSound(file.weights, pool));
  if (!file.index) return file;
  std::vector<int32_t> lists(table.rows());
  for (int place = 0; place < table.rows(); ++place)
    lists[place] = file.index->list_of[partition.EntityAt(part.index, place)];
  file.index->list_of = std::move(lists);
  return file;
}

absl::StatusOr<std::string> SaveModel(const ModelFile& file, const Destination& destination,
                                      const RowSource& rows) {
  const std::vector<int64_t> shape = {file.labels.entities.size(),
                                      file.model->layout().entity_width};
  std::vector<Tensor> tensors = {rows ? Tensor{"entities", DataType::kF32, shape, {}, rows}
                                      : TensorOf("entities", file.weights.entities),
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
  return WriteTensorFile(destination, metadata, std::move(tensors));
}

absl::StatusOr<ModelFile> LoadModel(const std::string& path, ThreadPool& pool) {
  return FromFile<ModelFile>(
      path, pool, [&](const TensorFileReader& reader) { return ReadModel(reader, pool); });
}

absl::StatusOr<std::string> VerifyModel(const std::string& path, ThreadPool& pool) {
  return FromFile<std::string>(path, pool,
                               [](const TensorFileReader& reader) -> absl::StatusOr<std::string> {
                                 KG_RETURN_IF_ERROR(ReadOutline(reader).status());
                                 KG_RETURN_IF_ERROR(reader.Verify());
                                 return reader.digest();
                               });
}

}  // namespace kgserve
