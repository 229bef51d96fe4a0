#include "core/search/exact_search.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <optional>

#include "core/kernels/scan.h"
#include "core/kernels/score.h"
#include "core/search/collectors.h"

namespace kgserve {
namespace {

// Queries share a pass in teams: large enough that the pass is bound by arithmetic rather than by
// memory, and small enough that their codes stay in cache.
constexpr int kMinTeam = 8 * kMaxProbes;
constexpr int kMaxTeam = 32 * kMaxProbes;

// Threads that split a table claim it in stripes: small, so that they finish together.
constexpr int kStripesPerThread = 24;
// Less work than this, in bytes of codes times queries, is not worth a second thread.
constexpr int64_t kMinBytesPerThread = 1 << 20;

// Turns a filter into a bit mask for each panel. Panels must come in increasing order.
class AllowedRows {
 public:
  AllowedRows(const Filter& filter, int entities) : filter_(filter), entities_(entities) {}

  uint64_t InPanel(int first) {
    uint64_t allowed = ~uint64_t{0} >> std::max(0, first + kPanelRows - entities_);
    if (filter_.also_excluded / kPanelRows == first / kPanelRows &&
        filter_.also_excluded != kUnknown)
      allowed &= ~(uint64_t{1} << filter_.also_excluded % kPanelRows);
    allowed &= ~Take(filter_.excluded, first);
    if (filter_.only) allowed &= Take(*filter_.only, first);
    return allowed;
  }

 private:
  // Drops the entities up to the end of a panel from `list`, and returns those that were in it.
  static uint64_t Take(std::span<const int>& list, int first) {
    uint64_t rows = 0;
    for (; !list.empty() && list[0] < first + kPanelRows; list = list.subspan(1)) {
      if (list[0] >= first) rows |= uint64_t{1} << (list[0] - first);
    }
    return rows;
  }

  Filter filter_;
  int entities_;
};

// One thread's pass over some of the panels, for a team of queries.
template <typename Collector>
class Sweep {
 public:
  template <typename Task>
  Sweep(const ExactSearch& search, const QuantizedTable& table, std::span<const Task> tasks)
      : table_(table) {
    probes_.reserve(tasks.size());  // Collectors refer to their probes.
    collectors_.reserve(tasks.size());
    for (const Task& task : tasks) {
      probes_.push_back({QuantizedQuery(table.metric, task.query.vector), task.query.bias,
                         task.query.offset, task.query.gain});
      collectors_.emplace_back(search, task, probes_.back());
      allowed_.emplace_back(collectors_.back().filter(), table.rows.rows);
    }
  }

  void Visit(int panel) {
    std::array<PanelBounds, kMaxProbes> bounds;
    for (size_t first = 0; first < probes_.size(); first += kMaxProbes) {
      const size_t count = std::min<size_t>(kMaxProbes, probes_.size() - first);
      BoundPanel(table_, panel, {&probes_[first], count}, bounds.data());
      for (size_t i = 0; i < count; ++i) {
        const uint64_t reaching = ~bounds[i].below_floor;
        if (reaching == 0) continue;
        const int entity = panel * kPanelRows;
        collectors_[first + i].Collect(entity, reaching & allowed_[first + i].InPanel(entity),
                                       bounds[i]);
      }
    }
  }

  Collector& collector(int i) { return collectors_[i]; }

 private:
  const QuantizedTable& table_;
  std::vector<Probe> probes_;
  std::vector<Collector> collectors_;
  std::vector<AllowedRows> allowed_;
};

}  // namespace

ExactSearch::ExactSearch(Metric metric, ConstMatrixView rows, ThreadPool& pool)
    : table_(metric, rows, pool), pool_(pool) {}

template <typename Collector, typename Task>
std::vector<typename Collector::Result> ExactSearch::Scan(std::span<const Task> tasks) const {
  std::vector<typename Collector::Result> results(tasks.size());
  if (tasks.empty()) return results;

  // Threads take whole teams when there are enough to go round, and split the table otherwise.
  const int total = static_cast<int>(tasks.size());
  const int threads = pool_.threads();
  const int rounds = DivideRoundingUp(total, threads * kMaxTeam);
  const int teams =
      total >= threads * kMinTeam ? threads * rounds : DivideRoundingUp(total, kMaxTeam);
  const int stripe = DivideRoundingUp(table_.panels(), kStripesPerThread * threads);
  const int64_t worth = int64_t{total} * table_.rows.rows * table_.rows.cols / kMinBytesPerThread;
  const auto parts =
      static_cast<int>(std::clamp<int64_t>(worth, 1, DivideRoundingUp(threads, teams)));

  pool_.ParallelRanges(total, DivideRoundingUp(total, teams), [&](int first, int count) {
    std::vector<std::optional<Sweep<Collector>>> sweeps(parts);
    std::atomic<int> next_panel = 0;
    pool_.ParallelFor(parts, [&](int part) {
      for (int begin = 0; (begin = next_panel.fetch_add(stripe)) < table_.panels();) {
        if (!sweeps[part]) sweeps[part].emplace(*this, table_, tasks.subspan(first, count));
        const int end = std::min(begin + stripe, table_.panels());
        for (int panel = begin; panel < end; ++panel) sweeps[part]->Visit(panel);
      }
    });
    for (int i = 0; i < count; ++i) {
      Collector* merged = nullptr;
      for (auto& sweep : sweeps) {
        if (!sweep) continue;
        if (merged != nullptr) sweep->collector(i).Absorb(*merged);
        merged = &sweep->collector(i);
      }
      results[first + i] = merged->Finish();
    }
  });
  return results;
}

std::vector<std::vector<Match>> ExactSearch::TopK(std::span<const TopKTask> tasks) const {
  return Scan<TopKCollector>(tasks);
}

std::vector<Standing> ExactSearch::Rank(std::span<const RankTask> tasks) const {
  return Scan<RankCollector>(tasks);
}

void ExactSearch::Score(const Query& query, std::span<Match> matches) const {
  constexpr size_t kBlock = 64;
  std::array<const float*, kBlock> rows;
  std::array<float, kBlock> scores;
  for (size_t first = 0; first < matches.size(); first += kBlock) {
    const std::span<Match> block = matches.subspan(first, std::min(kBlock, matches.size() - first));
    for (size_t i = 0; i < block.size(); ++i) rows[i] = table_.rows[block[i].entity].data();
    ScoreBlock(table_.metric, Reshape(query.vector, 1), std::span(rows).first(block.size()),
               Reshape(Row(scores).first(block.size()), 1));
    for (size_t i = 0; i < block.size(); ++i) {
      float score = scores[i];
      if (query.bias != nullptr) score = (score + query.bias[block[i].entity]) + query.offset;
      if (query.gain != nullptr) score *= query.gain[block[i].entity];
      block[i].score = std::isnan(score) ? -INFINITY : score;
    }
  }
}

}  // namespace kgserve
