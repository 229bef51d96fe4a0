// What a scan does with the brackets of one query. A collector steers the scan through its probe's
// floor and ceiling, and is shown the rows of each panel that are allowed and not below the floor.

#ifndef KGSERVE_CORE_SEARCH_COLLECTORS_H_
#define KGSERVE_CORE_SEARCH_COLLECTORS_H_

#include <cstdint>
#include <vector>

#include "core/kernels/scan.h"
#include "core/search/exact_search.h"

namespace kgserve {

// Keeps every row whose upper bound reaches the k-th best lower bound.
class TopKCollector {
 public:
  using Result = std::vector<Match>;

  TopKCollector(const ExactSearch& search, const ExactSearch::TopKTask& task, Probe& probe);

  const Filter& filter() const { return task_.filter; }
  void Collect(int first_entity, uint64_t rows, const PanelBounds& bounds);
  // Takes over from a collector that saw other panels.
  void Absorb(TopKCollector& other);
  Result Finish();

 private:
  void RaiseFloor(float lower);
  void Select();
  void Rescore();

  const ExactSearch& search_;
  const ExactSearch::TopKTask& task_;
  Probe& probe_;
  std::vector<float> lower_bounds_;  // Include the best k so far.
  std::vector<Match> open_;          // With their upper bounds for scores.
  std::vector<Match> best_;          // At most k, with their f32 scores.
};

// Counts the rows that are surely above the target, and scores those that may be.
class RankCollector {
 public:
  using Result = Standing;

  RankCollector(const ExactSearch& search, const ExactSearch::RankTask& task, Probe& probe);

  Filter filter() const { return {task_.excluded, task_.target}; }
  void Collect(int first_entity, uint64_t rows, const PanelBounds& bounds);
  void Absorb(RankCollector& other);
  Result Finish();

 private:
  const ExactSearch& search_;
  const ExactSearch::RankTask& task_;
  Match target_;
  std::vector<Match> open_;
  Standing standing_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_SEARCH_COLLECTORS_H_
