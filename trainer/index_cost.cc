#include "trainer/index_cost.h"

#include <algorithm>

#include "trainer/effort.h"

namespace kgserve {

IndexCost EvaluateSearch(const Scorer& scorer, Search search, int k,
                         std::span<const Triple> triples, const FactIndex& truth, float effort) {
  IndexCost cost;
  const auto rank_chunk = [&](std::span<const Scorer::RankTask> tasks,
                              std::span<Standing> standings) {
    std::vector<std::vector<int>> others(tasks.size());
    std::vector<Scorer::TopKTask> lists;
    for (size_t i = 0; i < tasks.size(); ++i) {
      std::ranges::remove_copy(tasks[i].excluded, std::back_inserter(others[i]), tasks[i].target);
      lists.push_back({tasks[i].question, {others[i]}, k, Search::kExact, effort});
    }
    const std::vector<Ranking> exact = scorer.TopK(lists);
    for (Scorer::TopKTask& list : lists) list.search = search;
    const std::vector<Ranking> found = scorer.TopK(lists);
    for (size_t i = 0; i < tasks.size(); ++i) {
      cost.recall += Recall(found[i].matches, exact[i].matches, k);
      if (found[i].exact) continue;
      ++cost.indexed_share;
      const auto place_in = [&](const Ranking& ranking) {
        return std::ranges::find(ranking.matches, tasks[i].target, &Match::entity) -
               ranking.matches.begin();
      };
      if (const int64_t place = place_in(found[i]); place < k) {
        standings[i].above = std::min(standings[i].above, place);
      } else if (place_in(exact[i]) < k) {
        standings[i] = {.tied = truth.entities() - 1};
      }
    }
  };
  const auto rank_all = [&](std::span<const Scorer::RankTask> tasks) {
    constexpr size_t kChunk = 1024;  // Each task has a copy of its filter.
    std::vector<Standing> standings = scorer.Rank(tasks);
    for (size_t first = 0; first < tasks.size(); first += kChunk) {
      const size_t count = std::min(kChunk, tasks.size() - first);
      rank_chunk(tasks.subspan(first, count), std::span(standings).subspan(first, count));
    }
    cost.recall /= static_cast<double>(tasks.size());
    cost.indexed_share /= static_cast<double>(tasks.size());
    return standings;
  };
  cost.ranks = RanksOf(rank_all, triples, truth);
  return cost;
}

}  // namespace kgserve
