// TransE in a space of the relation's own: score = -‖P(h) + r - P(t)‖². The models differ in P.
// A relation row is r, then the parameters of P.

#include <memory>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"
#include "core/models/arrays.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

class ProjectedTranslation : public Model, public Projection {
 public:
  const Projection* projection() const override { return this; }

  void Encode(Pass& pass, MatrixView queries) const override {
    for (const Run& run : pass.runs) {
      Project(ForAnchors(run), run.Of(pass.anchors), run.Of(queries));
      for (int i = run.first; i < run.end(); ++i)
        AddScaled(Direction(run.side), Step(run.relation), queries[i]);
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      ProjectBackward(ForAnchors(run), run.Of(pass.anchors), run.Of(d_queries), run.Of(d.anchors));
      for (int i = run.first; i < run.end(); ++i)
        AddScaled(Direction(run.side), d_queries[i], Step(run.d_relation));
    }
  }

 protected:
  ProjectedTranslation(int entity_width, int space, int parameters)
      : Model({.metric = Metric::kSquaredL2,
               .entity_width = entity_width,
               .relation_width = space + parameters,
               .query_width = space}) {}

  template <typename T>
  std::span<T> Step(std::span<T> relation) const {
    return relation.first(layout().query_width);
  }
  template <typename T>
  std::span<T> Parameters(std::span<T> relation) const {
    return relation.subspan(layout().query_width);
  }

 private:
  // An anchor stands on the side that is not asked for.
  static Run ForAnchors(Run run) {
    run.side = Opposite(run.side);
    return run;
  }
};

// TransH (Wang et al., 2014): P(e) = e - (w·e) w, onto the hyperplane with unit normal w.
class TransH : public ProjectedTranslation {
 public:
  explicit TransH(int dim) : ProjectedTranslation(dim, dim, dim) {}

  void ConstrainRelation(Row relation) const override {
    ToUnitLength(Norm::kExactly, Parameters(relation));
  }

  void Project(const Run& run, ConstMatrixView entities, MatrixView out) const override {
    const ConstRow w = Parameters(run.relation);
    for (int i = 0; i < entities.rows; ++i) {
      Convert(entities[i], out[i]);
      AddScaled(-Dot(w, entities[i]), w, out[i]);
    }
  }

  void ProjectBackward(const Run& run, ConstMatrixView entities, ConstMatrixView d_out,
                       MatrixView d_entities) const override {
    const ConstRow w = Parameters(run.relation);
    for (int i = 0; i < entities.rows; ++i) {
      const float along = Dot(w, d_out[i]);
      AddScaled(1, d_out[i], d_entities[i]);
      AddScaled(-along, w, d_entities[i]);
      AddScaled(-along, entities[i], Parameters(run.d_relation));
      AddScaled(-Dot(w, entities[i]), d_out[i], Parameters(run.d_relation));
    }
  }

  // P is symmetric.
  void PullBack(const Run& run, ConstMatrixView queries, MatrixView out) const override {
    Project(run, queries, out);
  }
};

// TransD (Ji et al., 2015): an entity row is (e, p), and P = e + (p·e) v for the relation's v.
// That is linear in the features (e, p·e).
class TransD : public ProjectedTranslation {
 public:
  explicit TransD(int dim) : ProjectedTranslation(2 * dim, dim, dim), dim_(dim) {}

  void Project(const Run& run, ConstMatrixView entities, MatrixView out) const override {
    for (int i = 0; i < entities.rows; ++i) {
      Convert(entities[i].first(dim_), out[i]);
      AddScaled(Reach(entities[i]), Parameters(run.relation), out[i]);
    }
  }

  void ProjectBackward(const Run& run, ConstMatrixView entities, ConstMatrixView d_out,
                       MatrixView d_entities) const override {
    for (int i = 0; i < entities.rows; ++i) {
      const float d_reach = Dot(Parameters(run.relation), d_out[i]);
      AddScaled(1, d_out[i], d_entities[i].first(dim_));
      AddScaled(d_reach, entities[i].last(dim_), d_entities[i].first(dim_));
      AddScaled(d_reach, entities[i].first(dim_), d_entities[i].last(dim_));
      AddScaled(Reach(entities[i]), d_out[i], Parameters(run.d_relation));
    }
  }

  Matrix Features(ConstMatrixView entities) const override {
    Matrix features(entities.rows, dim_ + 1);
    for (int i = 0; i < entities.rows; ++i) {
      Convert(entities[i].first(dim_), features[i]);
      features[i].back() = Reach(entities[i]);
    }
    return features;
  }

  void PullBack(const Run& run, ConstMatrixView queries, MatrixView out) const override {
    for (int i = 0; i < queries.rows; ++i) {
      Convert(queries[i], out[i]);
      out[i].back() = Dot(queries[i], Parameters(run.relation));
    }
  }

 private:
  float Reach(ConstRow entity) const { return Dot(entity.first(dim_), entity.last(dim_)); }

  int dim_;
};

// TransR (Lin et al., 2015): P(e) = M e, for a matrix of relation_dim × dim.
// STransE (Nguyen et al., 2016): the same, with one matrix for tails and then one for heads.
class TransR : public ProjectedTranslation {
 public:
  TransR(int dim, int space, int matrices)
      : ProjectedTranslation(dim, space, matrices * space * dim), matrices_(matrices) {}

  // From the identity, the model starts out as TransE.
  void InitRelation(Row relation, Rng& /*rng*/) const override {
    Array(Parameters(relation)).setZero();
    for (const Side side : kSides) {
      const MatrixView matrix = MatrixOf(relation, side);
      for (int i = 0; i < std::min(matrix.rows, matrix.cols); ++i) matrix[i][i] = 1;
    }
  }

  void Project(const Run& run, ConstMatrixView entities, MatrixView out) const override {
    Multiply(entities, MatrixOf(run.relation, run.side), Transpose::kSecond, out);
  }

  void ProjectBackward(const Run& run, ConstMatrixView entities, ConstMatrixView d_out,
                       MatrixView d_entities) const override {
    MultiplyAdd(d_out, MatrixOf(run.relation, run.side), Transpose::kNeither, d_entities);
    MultiplyAdd(d_out, entities, Transpose::kFirst, MatrixOf(run.d_relation, run.side));
  }

  void PullBack(const Run& run, ConstMatrixView queries, MatrixView out) const override {
    Multiply(queries, MatrixOf(run.relation, run.side), Transpose::kNeither, out);
  }

 private:
  template <typename T>
  View<T> MatrixOf(std::span<T> relation, Side side) const {
    return Reshape(Reshape(Parameters(relation), matrices_)[static_cast<int>(side) % matrices_],
                   layout().query_width);
  }

  int matrices_;
};

}  // namespace

ModelOr MakeTransH(const ModelSpec& spec) { return std::make_unique<TransH>(spec.dim); }
ModelOr MakeTransD(const ModelSpec& spec) { return std::make_unique<TransD>(spec.dim); }
ModelOr MakeTransR(const ModelSpec& spec) {
  return std::make_unique<TransR>(spec.dim, spec.relation_dim, 1);
}
ModelOr MakeSTransE(const ModelSpec& spec) {
  return std::make_unique<TransR>(spec.dim, spec.relation_dim, 2);
}

}  // namespace kgserve
