#include "trainer/effort.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace kgserve {

Effort CheapestEffort(std::span<const Needs> queries, int k, double recall,
                      const Planner& planner) {
  std::vector<Effort> needs;
  for (const Needs& query : queries) {
    for (Effort need : std::span(query.answers).first(std::min<size_t>(k, query.answers.size()))) {
      need.lists = std::max(1, need.lists - planner.ExtraLists(query.excluded));
      needs.push_back(need);
    }
  }
  if (needs.empty()) return {1, k};
  std::ranges::sort(needs, {}, &Effort::lists);

  // A few misses are allowed. Each step leaves one more of them to the shortlist.
  const auto found = static_cast<size_t>(std::ceil(recall * static_cast<double>(needs.size())));
  Effort best = {needs.back().lists, INT_MAX};
  std::vector<int> shortlists;  // A heap of the `found` shortest.
  for (const Effort& need : needs) {
    shortlists.push_back(need.shortlist);
    std::ranges::push_heap(shortlists);
    if (shortlists.size() > found) {
      std::ranges::pop_heap(shortlists);
      shortlists.pop_back();
    }
    const Effort effort = {need.lists, std::max(k, shortlists.front())};
    if (shortlists.size() == found && planner.Work(effort, 0) < planner.Work(best, 0))
      best = effort;
  }
  return best;
}

double Recall(std::span<const Match> found, std::span<const Match> truth, int k) {
  truth = truth.first(std::min<size_t>(k, truth.size()));
  found = found.first(std::min(truth.size(), found.size()));
  if (truth.empty()) return 1;
  // Scores are true, so they tell which answers belong. An equal score is an equally good answer.
  const auto good = std::ranges::count_if(
      found, [&](const Match& match) { return match.score >= truth.back().score; });
  return static_cast<double>(good) / static_cast<double>(truth.size());
}

}  // namespace kgserve
