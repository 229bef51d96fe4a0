#include "trainer/foreign_model.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/kernels/rows.h"
#include "core/models/registry.h"
#include "core/store/atomic_file.h"
#include "core/store/npy.h"
#include "trainer/label_lists.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::array<const char*, 4> kPartFiles = {"entities.npy", "relations.npy", "dense.npy",
                                                   "statistics.npy"};

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// An empty object if the file is absent.
absl::StatusOr<Json> ReadJson(const fs::path& path) {
  if (!Exists(path)) return Json::object();
  Json json = Json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return InvalidArgument("{}: not a JSON object", path.string());
  return json;
}

// The first of `keys` that holds text. Releases spell them differently.
std::string TextAt(const Json& json, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (json.contains(key) && json[key].is_string()) return json[key];
  }
  return "";
}

absl::StatusOr<Matrix> ReadEndingIn(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    if (file.string().ends_with(ending)) found.push_back(file);
  }
  if (found.size() == 1) return ReadNpy(found[0]);
  return InvalidArgument("{}: want one file that ends in {}, and there are {}", folder.string(),
                         ending, found.size());
}

absl::StatusOr<Vocabulary> FindIdMap(const ForeignSource& source, const Json& config,
                                     const std::string& stem, const std::string& named) {
  const fs::path data = TextAt(config, {"data_path"});
  const std::vector<fs::path> folders =
      !source.data.empty()
          ? std::vector<fs::path>{source.data}
          : std::vector<fs::path>{source.folder, data / TextAt(config, {"dataset"}), data};
  for (const fs::path& folder : folders) {
    for (const std::string& name :
         {fs::path(named).filename().string(), stem + ".dict", stem + ".tsv"}) {
      if (!folder.empty() && Exists(folder / name)) return ReadIdMap(folder / name);
    }
  }
  return NotFound(
      "cannot find {0}.dict or {0}.tsv; give the folder that training read them from with --data",
      stem);
}

// DGL-KE and KnowledgeGraphEmbedding, from which it descends, store rows as we do, except for
// angles.
absl::Status ReadDglke(const ForeignSource& source, ModelFile& file) {
  KG_ASSIGN_OR_RETURN(const Json config, ReadJson(fs::path(source.folder) / "config.json"));
  const bool dgl = source.layout == "dglke";
  std::string& name = file.spec.name;
  name = absl::AsciiStrToLower(source.model.empty() ? TextAt(config, {"model_name", "model"})
                                                    : source.model);
  if (name == "transe_l1" || name == "transe_l2") file.spec.distance = name.substr(7);
  if (name == "transe" && dgl) file.spec.distance = "l2";
  if (name.starts_with("transe_")) name = "transe";
  constexpr std::array<std::string_view, 8> kSame = {"",       "transe",  "distmult", "complex",
                                                     "rotate", "protate", "rescal",   "simple"};
  if (std::ranges::count(kSame, name) == 0)
    return InvalidArgument(
        "{} cannot be imported from this layout: no model here has the same formula", Quoted(name));

  Weights& weights = file.weights;
  KG_ASSIGN_OR_RETURN(weights.entities,
                      ReadEndingIn(source.folder, dgl ? "_entity.npy" : "entity_embedding.npy"));
  KG_ASSIGN_OR_RETURN(
      weights.relations,
      ReadEndingIn(source.folder, dgl ? "_relation.npy" : "relation_embedding.npy"));
  KG_ASSIGN_OR_RETURN(file.labels.entities, FindIdMap(source, config, "entities",
                                                      TextAt(config, {"emap_file", "emp_file"})));
  KG_ASSIGN_OR_RETURN(file.labels.relations,
                      FindIdMap(source, config, "relations", TextAt(config, {"rmap_file"})));
  if (name != "rotate" && name != "protate") return absl::OkStatus();

  if (!source.gamma && !config.contains("gamma"))
    return InvalidArgument("the angles' scale depends on gamma, so give it with --gamma");
  const float gamma = source.gamma ? *source.gamma : config["gamma"].get<float>();
  const float range =
      (gamma + 2) / static_cast<float>(weights.relations.cols());  // It stands for π.
  Affine((name == "rotate" ? std::numbers::pi_v<float> : 1) / range, 0, weights.relations.values());
  if (name == "rotate") return absl::OkStatus();
  Affine(1 / range, 0, weights.entities.values());
  // The trained modulus is only in a pickle. It scales all scores alike, so its first value will
  // do.
  weights.dense.Resize(1, 1)[0][0] = std::log(range / 2);
  return absl::OkStatus();
}

absl::Status ToPhases(Matrix& rotations) {
  Matrix phases(rotations.rows(), rotations.cols() / 2);
  for (int row = 0; row < phases.rows(); ++row) {
    for (int i = 0; i < phases.cols(); ++i) {
      const float re = rotations[row][i];
      const float im = rotations[row][phases.cols() + i];
      if (!(std::abs(std::hypot(re, im) - 1) < 1e-3F))
        return InvalidArgument(
            "relations.npy is as wide as entities.npy, but does not hold rotations: real parts, "
            "then imaginary, of modulus 1");
      phases[row][i] = std::atan2(im, re);
    }
  }
  rotations = std::move(phases);
  return absl::OkStatus();
}

absl::Status ReadNpyLayout(const ForeignSource& source, ModelFile& file) {
  const fs::path folder = source.folder;
  KG_ASSIGN_OR_RETURN(const Json config, ReadJson(folder / "model.json"));
  file.spec = {.name = absl::AsciiStrToLower(source.model.empty() ? TextAt(config, {"model"})
                                                                  : source.model),
               .relation_dim = config.value("relation_dim", 0),
               .distance = TextAt(config, {"distance"})};
  for (size_t part = 0; part < kPartFiles.size(); ++part) {
    if (part >= 2 && !Exists(folder / kPartFiles[part])) continue;
    KG_ASSIGN_OR_RETURN(file.weights.*kWeightParts[part], ReadNpy(folder / kPartFiles[part]));
  }
  KG_ASSIGN_OR_RETURN(file.labels.entities, ReadLabelList(folder / "entities.txt"));
  KG_ASSIGN_OR_RETURN(file.labels.relations, ReadLabelList(folder / "relations.txt"));
  Weights& weights = file.weights;
  // Twice the rows could be inverses in either order, so the folder must vouch for them.
  file.spec.reciprocal = config.value("reciprocal", false);
  if (file.spec.name != "rotate" || weights.relations.cols() != weights.entities.cols())
    return absl::OkStatus();
  return ToPhases(weights.relations);
}

// Finds the dim from the width of the rows, and checks every shape against the model's.
absl::Status Complete(ModelFile& file) {
  ModelSpec& spec = file.spec;
  Weights& weights = file.weights;
  if (spec.name.empty())
    return InvalidArgument("the folder does not say which model it holds; name it with --model");
  const int width = weights.entities.cols();
  absl::Status refusal = absl::OkStatus();
  for (const int dim : {width, width / 2, width - 1}) {
    spec.dim = dim;
    ModelOr model = CreateModel(spec);
    refusal.Update(model.status());
    if (model.ok() && (*model)->layout().entity_width == width) {
      file.model = *std::move(model);
      break;
    }
  }
  if (file.model == nullptr)
    return refusal.ok() ? InvalidArgument("{} cannot have {} values an entity", spec.name, width)
                        : refusal;
  if (spec.distance.empty()) spec.distance = (*FindModelKind(spec.name))->distances[0];

  const Layout& layout = file.model->layout();
  const std::array<std::tuple<const char*, int, int>, 4> shapes = {
      {{"entity", file.labels.entities.size(), width},
       {"relation", file.labels.relations.size() * (spec.reciprocal ? 2 : 1),
        layout.relation_width},
       {"dense", 1, layout.dense_size},
       {"statistics", 1, layout.statistics_size}}};
  for (size_t part = 0; const auto& [name, rows, cols] : shapes) {
    Matrix& matrix = weights.*kWeightParts[part++];
    if (matrix.rows() == 0 && cols == 0) matrix.Resize(1, 0);
    if (matrix.rows() == rows && matrix.cols() == cols) continue;
    return InvalidArgument(
        "the {} table is {} x {}, but the labels and {} of dim {} make it {} x {}{}", name,
        matrix.rows(), matrix.cols(), spec.name, spec.dim, rows, cols,
        part == 2 && matrix.rows() == 2 * rows
            ? "; if its second half is the inverses, set \"reciprocal\": true in model.json"
            : "");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelFile> ReadForeignModel(const ForeignSource& source, ThreadPool& pool) {
  std::error_code ignored;
  if (!fs::is_directory(source.folder, ignored))
    return NotFound("{}: there is no such folder", source.folder);
  ModelFile file;
  try {
    KG_RETURN_IF_ERROR(source.layout == "npy" ? ReadNpyLayout(source, file)
                                              : ReadDglke(source, file));
  } catch (const Json::exception& error) {
    return InvalidArgument("{}: a setting has the wrong type: {}", source.folder, error.what());
  }
  if (!source.distance.empty()) file.spec.distance = source.distance;
  KG_RETURN_IF_ERROR(WithContext(source.folder, Complete(file)));
  if (!IsSound(file.weights, pool))
    return InvalidArgument("{}: some weights are NaN or beyond {:g}", source.folder, kMaxWeight);
  return file;
}

absl::Status WriteNpyModel(const ModelFile& file, const std::string& folder) {
  for (size_t part = 0; part < kPartFiles.size(); ++part) {
    const Matrix& matrix = file.weights.*kWeightParts[part];
    if (matrix.cols() > 0)
      KG_RETURN_IF_ERROR(WriteNpy(matrix, fs::path(folder) / kPartFiles[part]));
  }
  for (const auto& [name, labels] : {std::pair("entities.txt", &file.labels.entities),
                                     {"relations.txt", &file.labels.relations}}) {
    std::string text;
    for (int id = 0; id < labels->size(); ++id) text.append((*labels)[id]) += '\n';
    KG_RETURN_IF_ERROR(WriteAtomically(fs::path(folder) / name, text));
  }
  const ModelSpec& spec = file.spec;
  const Json config = {{"model", spec.name},
                       {"distance", spec.distance},
                       {"reciprocal", spec.reciprocal},
                       {"relation_dim", spec.relation_dim}};
  return WriteAtomically(fs::path(folder) / "model.json", config.dump(2) + "\n");
}

}  // namespace kgserve
