#include "core/predict/similarity.h"

#include <cmath>

#include "core/kernels/rows.h"

namespace kgserve {
namespace {

float InverseNorm(ConstRow vector) { return 1 / std::sqrt(Dot(vector, vector) + 1e-30F); }

}  // namespace

Similarity::Similarity(const ExactSearch& search, const Layout& layout, ThreadPool& pool)
    : by_divergence_(search.metric() == Metric::kGaussianLikelihood
                         ? std::make_unique<ExactSearch>(Metric::kGaussianKl, search.rows(), pool)
                         : nullptr),
      search_(by_divergence_ != nullptr ? *by_divergence_ : search),
      query_width_(search.metric() == Metric::kDot ? search.rows().cols : layout.query_width),
      vector_width_(search.rows().cols - layout.entity_extras) {
  if (search.metric() != Metric::kDot) return;
  inverse_norms_.resize(search.rows().rows + kPanelRows, 0.0F);
  pool.ParallelRanges(search.rows().rows, 4096, [&](int first, int count) {
    for (int entity = first; entity < first + count; ++entity)
      inverse_norms_[entity] = InverseNorm(search.rows()[entity].first(vector_width_));
  });
}

std::vector<Match> Similarity::Nearest(ConstRow row, const Filter& filter, int k) const {
  std::vector<float> vector(query_width_);
  const Row own = Row(vector).first(vector_width_);
  const Row rest = Row(vector).subspan(vector_width_);
  Convert(row.first(vector_width_), own);
  ExactSearch::TopKTask task = {{vector}, filter, k};
  if (search_.metric() == Metric::kDot) {
    Affine(InverseNorm(own), 0, own);
    task.query.gain = inverse_norms_.data();
  } else if (search_.metric() == Metric::kSine) {
    Affine(0, 1, rest);  // Gains of 1.
  } else {
    AddScaled(2, own.last(rest.size()),
              rest);  // A Gaussian is asked about its difference from itself.
  }
  return search_.TopK({&task, 1})[0];
}

}  // namespace kgserve
