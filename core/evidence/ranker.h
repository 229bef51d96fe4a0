#ifndef KGSERVE_CORE_EVIDENCE_RANKER_H_
#define KGSERVE_CORE_EVIDENCE_RANKER_H_

#include <span>

#include "core/store/evidence.h"

namespace kgserve {

void Standardize(const Matrix& scaling, MatrixView features);

// The ranker's formula, forward and backward, for the candidates of one question. It keeps its
// memory from question to question. One thread uses it at a time.
class RankerPass {
 public:
  // `features` are standardised, and must stay until Backward. Returns a logit for each row.
  Row Forward(const RankerWeights& weights, int way, ConstMatrixView features);
  // After the logits were replaced with their gradient: adds to that of the weights.
  void Backward(const RankerWeights& weights, RankerWeights& gradient);

 private:
  int way_ = 0;
  ConstMatrixView features_;
  Matrix first_;
  Matrix second_;
  Matrix logits_;
  Matrix d_first_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_RANKER_H_
