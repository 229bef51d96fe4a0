#include "core/store/index_tensors.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "core/kernels/proxy.h"

namespace kgserve {
namespace {

// The width of what the maps take. A projected model is searched by a dot product on its features.
int FeatureWidth(const ModelFile& file) {
  const Projection* projection = file.model->projection();
  const Layout& layout = file.model->layout();
  if (projection == nullptr) return ProxyWidth(layout.metric, layout.entity_width);
  const Matrix features = projection->Features(Matrix(1, layout.entity_width).Zero().view());
  return features.rows() > 0 ? features.cols() : layout.entity_width;
}

bool Fits(const Index& index, int entities, int relations) {
  const auto finite = [](const Matrix& matrix) {
    return std::ranges::all_of(matrix.values(), [](float value) { return std::isfinite(value); });
  };
  return finite(index.entity_map) && finite(index.query_map) && finite(index.center) &&
         std::ssize(index.list_of) == entities &&
         std::ranges::all_of(index.list_of,
                             [&](int list) { return list >= 0 && list < entities; }) &&
         std::ssize(index.efforts) == int64_t{relations} * Cell::kPerRelation &&
         index.findings.size() == index.efforts.size() &&
         std::ranges::all_of(index.efforts,
                             [](Effort e) { return e.lists > 0 && e.shortlist > 0; });
}

}  // namespace

void AddIndex(const Index& index, Metadata& metadata, std::vector<Tensor>& tensors) {
  metadata["index.recall"] = fmt::format("{}", index.target_recall);
  tensors.insert(tensors.end(), {TensorOf("index.entity_map", index.entity_map),
                                 TensorOf("index.query_map", index.query_map),
                                 TensorOf("index.center", index.center),
                                 TensorOf("index.lists", DataType::kI32, index.list_of),
                                 TensorOf("index.efforts", DataType::kI32, index.efforts),
                                 TensorOf("index.findings", DataType::kF32, index.findings)});
}

absl::Status ReadIndex(const TensorFileReader& reader, int entities, int relations,
                       ModelFile& file) {
  if (!reader.Has("index.center")) return absl::OkStatus();
  Index& index = file.index.emplace();
  std::vector<float> center;
  KG_RETURN_IF_ERROR(reader.Read("index.center", DataType::kF32, center));
  const int features = FeatureWidth(file);
  const int width = static_cast<int>(std::clamp<size_t>(center.size(), 1, features));
  KG_RETURN_IF_ERROR(reader.Read("index.center", 1, width, index.center));
  KG_RETURN_IF_ERROR(reader.Read("index.entity_map", width, features, index.entity_map));
  KG_RETURN_IF_ERROR(reader.Read("index.query_map", width, features, index.query_map));
  KG_RETURN_IF_ERROR(reader.Read("index.lists", DataType::kI32, index.list_of));
  KG_RETURN_IF_ERROR(reader.Read("index.efforts", DataType::kI32, index.efforts));
  KG_RETURN_IF_ERROR(reader.Read("index.findings", DataType::kF32, index.findings));
  if (!absl::SimpleAtof(reader.metadata("index.recall"), &index.target_recall) ||
      !Fits(index, entities, relations))
    return DataLoss("the index does not fit the model");
  return absl::OkStatus();
}

}  // namespace kgserve
