#ifndef KGSERVE_CORE_SEARCH_EXACT_SEARCH_H_
#define KGSERVE_CORE_SEARCH_EXACT_SEARCH_H_

#include <optional>
#include <span>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "core/kernels/quantized.h"
#include "core/search/query.h"

namespace kgserve {

// Gives the answers of a plain f32 scan for a quarter of its memory traffic. It scans an eight-bit
// copy of the table, which brackets every score (kernels/scan.h), and scores in f32 only the few
// rows whose bracket leaves the outcome open. The queries of one call share their passes over the
// table, and a call uses as much of the pool as is idle. Thread-safe.
class ExactSearch {
 public:
  struct TopKTask {
    Query query;
    Filter filter;
    int k;
  };
  struct RankTask {
    Query query;
    std::span<const int> excluded;  // In increasing order.
    int target;
    std::optional<float> score = {};  // The target's. With it, the target may be kUnknown.
  };

  // `rows` and `pool` must outlive the search.
  ExactSearch(Metric metric, ConstMatrixView rows, ThreadPool& pool);

  Metric metric() const { return table_.metric; }
  ConstMatrixView rows() const { return table_.rows; }

  // For each task, its best k entities in order, or as many as its filter allows.
  std::vector<std::vector<Match>> TopK(std::span<const TopKTask> tasks) const;

  // For each task, how its target stands among all other entities that are not excluded.
  std::vector<Standing> Rank(std::span<const RankTask> tasks) const;

  // Fills in the f32 score of each match.
  void Score(const Query& query, std::span<Match> matches) const;

 private:
  template <typename Collector, typename Task>
  std::vector<typename Collector::Result> Scan(std::span<const Task> tasks) const;

  QuantizedTable table_;
  ThreadPool& pool_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_SEARCH_EXACT_SEARCH_H_
