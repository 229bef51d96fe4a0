#ifndef KGSERVE_CORE_PREDICT_SIMILARITY_H_
#define KGSERVE_CORE_PREDICT_SIMILARITY_H_

#include <memory>
#include <vector>

#include "core/models/model.h"
#include "core/search/exact_search.h"

namespace kgserve {

// Compares entities with one another: by cosine in a table that is searched by dot products, and
// otherwise by the model's own distance, negated. Thread-safe.
class Similarity {
 public:
  // `search` must outlive it.
  Similarity(const ExactSearch& search, const Layout& layout, ThreadPool& pool);

  // `row` is as those of the search's table.
  std::vector<Match> Nearest(ConstRow row, const Filter& filter, int k) const;

 private:
  // Expected likelihood is no distance: it favours the narrow. Such Gaussians are compared by KL.
  std::unique_ptr<const ExactSearch> by_divergence_;
  const ExactSearch& search_;
  int query_width_;
  int vector_width_;
  Buffer<float> inverse_norms_;  // Empty for a distance.
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_SIMILARITY_H_
