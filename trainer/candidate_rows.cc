#include "trainer/candidate_rows.h"

#include "core/kernels/rows.h"

namespace kgserve {

void CandidateRows::Gather(std::span<const int> ids, const Run& run, Rng& rng) {
  ids_ = ids;
  run_ = &run;
  const int count = static_cast<int>(ids.size());
  rows_.resize(count);
  gradients_.resize(count);
  if (!Copies()) {
    for (int i = 0; i < count; ++i) {
      rows_[i] = entities_[ids[i]].data();
      gradients_[i] = entities_.Gradient(lane_, ids[i]).data();
    }
    return;
  }

  seed_ = rng.Next();
  gathered_.Resize(count, entities_.cols());
  d_gathered_.Resize(count, entities_.cols()).Zero();
  for (int i = 0; i < count; ++i) {
    Convert(entities_[ids[i]], gathered_[i]);
    Dropout(dropout_, seed_, i, gathered_[i]);
  }
  if (projection_ != nullptr) {
    projection_->Project(run, gathered_.view(), projected_.Resize(count, projected_width_).view());
    d_projected_.Resize(count, projected_width_).Zero();
  }
  for (int i = 0; i < count; ++i) {
    rows_[i] = (projection_ != nullptr ? projected_ : gathered_)[i].data();
    gradients_[i] = (projection_ != nullptr ? d_projected_ : d_gathered_)[i].data();
  }
}

void CandidateRows::Backward() {
  if (!Copies()) return;
  if (projection_ != nullptr)
    projection_->ProjectBackward(*run_, gathered_.view(), d_projected_.view(), d_gathered_.view());
  for (int i = 0; i < d_gathered_.rows(); ++i) {
    Dropout(dropout_, seed_, i, d_gathered_[i]);
    AddScaled(1, d_gathered_[i], entities_.Gradient(lane_, ids_[i]));
  }
}

}  // namespace kgserve
