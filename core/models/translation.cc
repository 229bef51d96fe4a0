// Models in which a relation is a step from head to tail: h + r ≈ t. They differ in the space.

#include <cmath>
#include <memory>

#include "core/kernels/rows.h"
#include "core/models/arrays.h"
#include "core/models/row_model.h"

namespace kgserve {
namespace {

// TransE (Bordes et al., 2013): score = -‖h + r - t‖. The others build on its step, which moves the
// first `dim` values of the anchor.
class TransE : public RowModel {
 public:
  TransE(int dim, Metric metric)
      : TransE(dim,
               {.metric = metric, .entity_width = dim, .relation_width = dim, .query_width = dim}) {
  }

 protected:
  TransE(int dim, const Layout& layout) : RowModel(layout), dim_(dim) {}

  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    Plane(query, 0) = Plane(anchor, 0) + Direction(run.side) * Plane(run.relation, 0);
  }

  void BackwardRow(ConstRow /*anchor*/, const Run& run, ConstRow d_query,
                   Row d_anchor) const override {
    Plane(d_anchor, 0) += Plane(d_query, 0);
    Plane(run.d_relation, 0) += Direction(run.side) * Plane(d_query, 0);
  }

  template <typename T>
  ArrayOf<T> Plane(std::span<T> row, size_t plane) const {
    return Array(row.subspan(plane * dim_, dim_));
  }

  int dim_;
};

// pRotatE (Sun et al., 2019): score = -C Σ |sin(θ_h + θ_r - θ_t)|.
//
// Rows hold θ / π, which makes it TorusE under another metric. The one dense weight is ln C, and
// the query carries C in its second plane.
class PRotatE : public TransE {
 public:
  explicit PRotatE(int dim)
      : TransE(dim, {.metric = Metric::kSine,
                     .entity_width = dim,
                     .relation_width = dim,
                     .query_width = 2 * dim,
                     .dense_size = 1}) {}

  // Unrelated entities start at a distance of about 10, whatever the size.
  void InitDense(Row dense, Row /*statistics*/, Rng& /*rng*/) const override {
    dense[0] = std::log(16 / static_cast<float>(dim_));
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    TransE::Encode(pass, queries);
    for (int i = 0; i < queries.rows; ++i)
      Plane(queries[i], 1).setConstant(std::exp(pass.dense[0]));
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    TransE::Backward(pass, d_queries, d);
    for (int i = 0; i < d_queries.rows; ++i)
      d.dense[0] += std::exp(pass.dense[0]) * Plane(d_queries[i], 1).sum();
  }
};

// KG2E (He et al., 2015): entities and relations are Gaussians, each a mean and then a diagonal
// variance. The score compares the distribution of t - h with that of r.
class Kg2e : public TransE {
 public:
  Kg2e(int dim, Metric metric)
      : TransE(dim, {.metric = metric,
                     .entity_width = 2 * dim,
                     .relation_width = 2 * dim,
                     .query_width = 3 * dim}) {}

  // The variance of a difference is that of both entities.
  void InitEntity(Row entity, Rng& /*rng*/) const override {
    Plane(entity, 1).setConstant(kFirstVariance);
  }
  void InitRelation(Row relation, Rng& /*rng*/) const override {
    Plane(relation, 1).setConstant(2 * kFirstVariance);
  }

  void ConstrainEntity(Row row) const override {
    ToUnitLength(Norm::kAtMost, row.first(dim_));
    Plane(row, 1) = Plane(row, 1).max(kLeastVariance).min(kMostVariance);
  }
  void ConstrainRelation(Row row) const override { ConstrainEntity(row); }

 private:
  static constexpr float kLeastVariance = 0.03F;
  static constexpr float kFirstVariance = 0.05F;
  static constexpr float kMostVariance = 3;

  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    TransE::EncodeRow(anchor, run, query);
    Plane(query, 1) = Plane(anchor, 1);
    Plane(query, 2) = Plane(run.relation, 1);
  }

  void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query, Row d_anchor) const override {
    TransE::BackwardRow(anchor, run, d_query, d_anchor);
    Plane(d_anchor, 1) += Plane(d_query, 1);
    Plane(run.d_relation, 1) += Plane(d_query, 2);
  }
};

}  // namespace

ModelOr MakeTransE(const ModelSpec& spec) {
  return std::make_unique<TransE>(spec.dim, spec.distance == "l2" ? Metric::kL2 : Metric::kL1);
}

// TorusE (Ebisu and Ichise, 2018) is TransE on circles of length 1.
ModelOr MakeTorusE(const ModelSpec& spec) {
  if (spec.distance == "l1") return std::make_unique<TransE>(spec.dim, Metric::kTorusL1);
  return std::make_unique<TransE>(spec.dim,
                                  spec.distance == "l2" ? Metric::kTorusL2 : Metric::kTorusChord);
}

ModelOr MakePRotatE(const ModelSpec& spec) { return std::make_unique<PRotatE>(spec.dim); }

ModelOr MakeKg2e(const ModelSpec& spec) {
  return std::make_unique<Kg2e>(
      spec.dim, spec.distance == "el" ? Metric::kGaussianLikelihood : Metric::kGaussianKl);
}

}  // namespace kgserve
