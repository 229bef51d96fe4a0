#ifndef KGSERVE_TRAINER_CANDIDATE_ROWS_H_
#define KGSERVE_TRAINER_CANDIDATE_ROWS_H_

#include <span>
#include <vector>

#include "core/models/model.h"
#include "trainer/learner.h"

namespace kgserve {

// Some entities as the metric sees them, and the way back for their gradients. Without a projection
// or dropout nothing is copied: the rows are the table's own. Belongs to one lane.
class CandidateRows {
 public:
  CandidateRows(Learner& learner, int lane)
      : projection_(learner.model.projection()),
        projected_width_(learner.model.layout().query_width),
        dropout_(learner.settings.entity_dropout),
        entities_(learner.entities),
        lane_(lane) {}

  // `run` gives the relation to project for. It and `ids` must last until Backward.
  void Gather(std::span<const int> ids, const Run& run, Rng& rng);
  std::span<const float* const> rows() const { return rows_; }
  std::span<float* const> gradients() const { return gradients_; }
  // Passes what was added to gradients() on to the tables.
  void Backward();

 private:
  bool Copies() const { return projection_ != nullptr || dropout_ > 0; }

  const Projection* projection_;
  int projected_width_;
  float dropout_;
  EntityTable& entities_;
  int lane_;

  std::span<const int> ids_;
  const Run* run_ = nullptr;
  uint64_t seed_ = 0;
  std::vector<const float*> rows_;
  std::vector<float*> gradients_;
  Matrix gathered_;
  Matrix d_gathered_;
  Matrix projected_;
  Matrix d_projected_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CANDIDATE_ROWS_H_
