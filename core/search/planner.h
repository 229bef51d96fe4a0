#ifndef KGSERVE_CORE_SEARCH_PLANNER_H_
#define KGSERVE_CORE_SEARCH_PLANNER_H_

#include <cstdint>
#include <optional>

#include "core/search/approximate_search.h"

namespace kgserve {

enum class Search {
  kAuto,  // The index, for the kinds of query where it was measured to pay.
  kExact,
  kApproximate,  // The index, unless an exact search would be less work.
};

// Chooses between the two searches, by the work that each would do. Work is counted, never timed,
// so a choice is the same on every machine.
class Planner {
 public:
  // `index` must outlive the planner.
  Planner(const ExactSearch& exact, const ApproximateSearch& approximate, const Index& index);

  // The work of one exact search, in products of two codes.
  static double ExactWork(Metric metric, int rows, int cols);

  // As a share of that, for a query whose filter removes `excluded` entities.
  double Work(Effort effort, int64_t excluded) const;

  // What a filter removes is mostly the best of the nearest lists, so this many more are scanned.
  int ExtraLists(int64_t excluded) const;

  // How hard to search the index, or nothing for an exact search. `scale` multiplies the effort.
  std::optional<Effort> Plan(const Question& question, const Filter& filter, int k, Search search,
                             float scale) const;

 private:
  const Index& index_;
  int lists_;
  double exact_work_;
  double fixed_work_;
  double list_work_;
  double rescore_work_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_SEARCH_PLANNER_H_
