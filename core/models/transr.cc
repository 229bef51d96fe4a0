// TransR (Lin et al., 2015): score = -‖M h + r - M t‖², with a matrix M for each relation.
//
// A relation row is r (relation_dim), then M (relation_dim × dim).

#include <algorithm>
#include <memory>

#include "core/kernels/product.h"
#include "core/models/arrays.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

class TransR : public Model, public Projection {
 public:
  TransR(int dim, int relation_dim)
      : Model({.metric = Metric::kSquaredL2,
               .entity_width = dim,
               .relation_width = relation_dim * (1 + dim),
               .query_width = relation_dim}) {}

  // From the identity, the model starts out as TransE.
  void InitRelation(Row relation, Rng& /*rng*/) const override {
    const MatrixView matrix = MatrixOf(relation);
    for (int i = 0; i < matrix.rows; ++i) {
      for (int j = 0; j < matrix.cols; ++j) matrix[i][j] = i == j ? 1 : 0;
    }
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    for (const Run& run : pass.runs) {
      Project(run, run.Of(pass.anchors), run.Of(queries));
      for (int i = run.first; i < run.end(); ++i) {
        Array(queries[i]) += Direction(run.side) * Array(run.relation.first(queries.cols));
      }
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      ProjectBackward(run, run.Of(pass.anchors), run.Of(d_queries), run.Of(d.anchors));
      for (int i = run.first; i < run.end(); ++i) {
        Array(run.d_relation.first(d_queries.cols)) += Direction(run.side) * Array(d_queries[i]);
      }
    }
  }

  const Projection* projection() const override { return this; }

  void Project(const Run& run, ConstMatrixView entities, MatrixView out) const override {
    Multiply(entities, MatrixOf(run.relation), Transpose::kSecond, out);
  }

  void ProjectBackward(const Run& run, ConstMatrixView entities, ConstMatrixView d_out,
                       MatrixView d_entities) const override {
    MultiplyAdd(d_out, MatrixOf(run.relation), Transpose::kNeither, d_entities);
    MultiplyAdd(d_out, entities, Transpose::kFirst, MatrixOf(run.d_relation));
  }

  void PullBack(const Run& run, ConstMatrixView queries, MatrixView out) const override {
    Multiply(queries, MatrixOf(run.relation), Transpose::kNeither, out);
  }

 private:
  template <typename T>
  View<T> MatrixOf(std::span<T> relation) const {
    return Reshape(relation.subspan(layout().query_width), layout().query_width);
  }
};

}  // namespace

std::unique_ptr<Model> MakeTransR(const ModelSpec& spec) {
  return std::make_unique<TransR>(spec.dim, spec.relation_dim);
}

}  // namespace kgserve
