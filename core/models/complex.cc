// ComplEx (Trouillon et al., 2016): score = Re Σ h r conj(t).
//
// That is the real dot product of h r with t, or of t conj(r) with h.

#include <memory>

#include "core/models/arrays.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

class ComplEx : public Model {
 public:
  explicit ComplEx(int dim)
      : Model({.metric = Metric::kDot,
               .entity_width = 2 * dim,
               .relation_width = 2 * dim,
               .query_width = 2 * dim,
               .complex_entities = true,
               .complex_relations = true}) {}

  void Encode(Pass& pass, MatrixView queries) const override {
    for (const Run& run : pass.runs) {
      for (int i = run.first; i < run.end(); ++i) {
        Array(queries[i]).setZero();
        AddComplexProduct(pass.anchors[i], run.relation, Direction(run.side), queries[i]);
      }
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      for (int i = run.first; i < run.end(); ++i) {
        ComplexProductBackward(pass.anchors[i], run.relation, run.side, d_queries[i], d.anchors[i],
                               run.d_relation);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Model> MakeComplEx(const ModelSpec& spec) {
  return std::make_unique<ComplEx>(spec.dim);
}

}  // namespace kgserve
