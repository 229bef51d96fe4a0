#ifndef KGSERVE_TRAINER_CANDIDATE_ROWS_H_
#define KGSERVE_TRAINER_CANDIDATE_ROWS_H_

#include <span>
#include <vector>

#include "core/models/model.h"
#include "trainer/trained_table.h"

namespace kgserve {

// Some entities as the metric sees them, and the way back for their gradients. Without a projection
// nothing is copied: the rows are the table's own. Belongs to one lane.
class CandidateRows {
 public:
  CandidateRows(const Model& model, TrainedTable& entities, int lane)
      : model_(model), entities_(entities), lane_(lane) {}

  // `run` gives the relation to project for. Both arguments must last until Backward.
  void Gather(std::span<const int> ids, const Run& run);
  std::span<const float* const> rows() const { return rows_; }
  std::span<float* const> gradients() const { return gradients_; }
  // Passes what was added to gradients() on to the tables.
  void Backward();

 private:
  const Model& model_;
  TrainedTable& entities_;
  int lane_;

  std::span<const int> ids_;
  const Run* run_ = nullptr;
  std::vector<const float*> rows_;
  std::vector<float*> gradients_;
  Matrix gathered_;
  Matrix d_gathered_;
  Matrix projected_;
  Matrix d_projected_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CANDIDATE_ROWS_H_
