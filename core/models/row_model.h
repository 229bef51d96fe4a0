#ifndef KGSERVE_CORE_MODELS_ROW_MODEL_H_
#define KGSERVE_CORE_MODELS_ROW_MODEL_H_

#include <algorithm>

#include "core/models/model.h"

namespace kgserve {

// A model whose query depends on nothing but its own anchor and relation.
class RowModel : public Model {
 public:
  void Encode(Pass& pass, MatrixView queries) const override {
    for (const Run& run : pass.runs) {
      for (int i = run.first; i < run.end(); ++i) {
        std::ranges::fill(queries[i], 0);
        EncodeRow(pass.anchors[i], run, queries[i]);
      }
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      for (int i = run.first; i < run.end(); ++i) {
        BackwardRow(pass.anchors[i], run, d_queries[i], d.anchors[i]);
      }
    }
  }

 protected:
  using Model::Model;

  // `query` arrives as zeros.
  virtual void EncodeRow(ConstRow anchor, const Run& run, Row query) const = 0;
  // Adds to `d_anchor` and run.d_relation.
  virtual void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query,
                           Row d_anchor) const = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_ROW_MODEL_H_
