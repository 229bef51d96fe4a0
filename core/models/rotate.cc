// RotatE (Sun et al., 2019): score = -Σ |h e^(iθ) - t|, a sum of complex moduli. Its other
// form, which is PyKEEN's, takes the L2 norm instead.
//
// A relation row holds the phases θ, in radians. A head query rotates the tail back.

#include <cmath>
#include <memory>
#include <numbers>

#include "core/models/arrays.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

class RotatE : public Model {
 public:
  // For distances to stay the same, entity values must shrink as `dim` grows. Phases do not.
  RotatE(int dim, Metric metric)
      : Model({.metric = metric,
               .entity_width = 2 * dim,
               .relation_width = dim,
               .query_width = 2 * dim,
               .complex_entities = true,
               .relation_rate = metric == Metric::kModuli ? static_cast<float>(dim) / 4
                                                          : std::sqrt(static_cast<float>(dim))}) {}

  void InitRelation(Row phases, Rng& rng) const override {
    rng.FillSymmetric(phases, std::numbers::pi_v<float>);
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    Matrix& rotations = pass.tape[kRotations].Resize(pass.anchors.rows, queries.cols);
    for (const Run& run : pass.runs) {
      auto [cos, sin] = Halves(rotations[run.first]);
      cos = Array(run.relation).cos();
      sin = Array(run.relation).sin();
      for (int i = run.first; i < run.end(); ++i) {
        Array(queries[i]).setZero();
        AddComplexProduct(pass.anchors[i], rotations[run.first], Direction(run.side), queries[i]);
      }
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      const ConstRow rotation = pass.tape[kRotations][run.first];
      const Row d_rotation = pass.tape[kRotationGradient].Resize(1, d_queries.cols).Zero()[0];
      for (int i = run.first; i < run.end(); ++i) {
        ComplexProductBackward(pass.anchors[i], rotation, run.side, d_queries[i], d.anchors[i],
                               d_rotation);
      }
      const auto [cos, sin] = Halves(rotation);
      const auto [d_cos, d_sin] = Halves(d_rotation);
      Array(run.d_relation) += d_sin * cos - d_cos * sin;
    }
  }

 private:
  enum Slot { kRotations, kRotationGradient };
};

}  // namespace

ModelOr MakeRotatE(const ModelSpec& spec) {
  return std::make_unique<RotatE>(spec.dim, spec.distance == "l2" ? Metric::kL2 : Metric::kModuli);
}

}  // namespace kgserve
