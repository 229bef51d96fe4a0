#include "trainer/candidate_rows.h"

#include "core/kernels/rows.h"

namespace kgserve {

void CandidateRows::Gather(std::span<const int> ids, const Run& run) {
  ids_ = ids;
  run_ = &run;
  const int count = static_cast<int>(ids.size());
  rows_.resize(count);
  gradients_.resize(count);
  const Projection* projection = model_.projection();
  if (projection == nullptr) {
    for (int i = 0; i < count; ++i) {
      rows_[i] = entities_[ids[i]].data();
      gradients_[i] = entities_.Gradient(lane_, ids[i]).data();
    }
    return;
  }

  gathered_.Resize(count, entities_.cols());
  projected_.Resize(count, model_.layout().query_width);
  d_projected_.Resize(count, projected_.cols()).Zero();
  for (int i = 0; i < count; ++i) {
    Convert(entities_[ids[i]], gathered_[i]);
    rows_[i] = projected_[i].data();
    gradients_[i] = d_projected_[i].data();
  }
  projection->Project(run, gathered_.view(), projected_.view());
}

void CandidateRows::Backward() {
  const Projection* projection = model_.projection();
  if (projection == nullptr) return;
  d_gathered_.Resize(gathered_.rows(), gathered_.cols()).Zero();
  projection->ProjectBackward(*run_, gathered_.view(), d_projected_.view(), d_gathered_.view());
  for (int i = 0; i < d_gathered_.rows(); ++i) {
    AddScaled(1, d_gathered_[i], entities_.Gradient(lane_, ids_[i]));
  }
}

}  // namespace kgserve
