#ifndef KGSERVE_TRAINER_QUERY_BATCH_H_
#define KGSERVE_TRAINER_QUERY_BATCH_H_

#include <span>
#include <vector>

#include "core/models/model.h"
#include "trainer/epoch.h"
#include "trainer/learner.h"

namespace kgserve {

// What batch norm works with in a training step.
struct Statistics {
  ConstRow fixed;  // If not empty, used in place of the batch's own.
  Row moving;      // If not empty, running averages to move.
};

// One lane's way from table rows to queries, and from the queries' gradients back to the tables.
class QueryBatch {
 public:
  // A `backwards` batch takes each question's relation row the other way.
  QueryBatch(Learner& learner, int lane, bool backwards = false)
      : learner_(learner), lane_(lane), backwards_(backwards) {}

  // Sorts the examples into runs, and encodes them. They must last until Backward.
  void Encode(std::span<Example> examples, const Statistics& statistics, Rng& rng);

  std::span<const Run> runs() const { return runs_; }
  ConstMatrixView queries() const { return queries_.view(); }
  // To be set before Backward.
  MatrixView d_queries() { return d_queries_.view(); }

  void Backward();

 private:
  void DropRelations();

  Learner& learner_;
  int lane_;
  bool backwards_;
  std::span<const Example> examples_;
  std::vector<Run> runs_;
  Pass pass_;
  uint64_t anchor_seed_ = 0;
  uint64_t relation_seed_ = 0;
  Matrix anchors_;
  Matrix d_anchors_;
  Matrix queries_;
  Matrix d_queries_;
  // Under relation dropout, a row for each run.
  Matrix relations_;
  Matrix d_relations_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_QUERY_BATCH_H_
