#include "core/search/collectors.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>

namespace kgserve {
namespace {

// Keeps memory bounded when brackets settle nothing, as in a table of equal rows.
constexpr size_t kMaxOpen = 2048;
constexpr int kFewBounds = 32;

}  // namespace

TopKCollector::TopKCollector(const ExactSearch& search, const ExactSearch::TopKTask& task,
                             Probe& probe)
    : search_(search), task_(task), probe_(probe) {
  if (task.k <= kFewBounds) lower_bounds_.assign(task.k, -INFINITY);
  open_.reserve(4 * size_t{kPanelRows});
}

void TopKCollector::Collect(int first_entity, uint64_t rows, const PanelBounds& bounds) {
  for (; rows != 0; rows &= rows - 1) {
    const int row = std::countr_zero(rows);
    if (bounds.upper[row] < probe_.floor) continue;
    open_.push_back({first_entity + row, bounds.upper[row]});
    RaiseFloor(bounds.lower[row]);
  }
  if (open_.size() > kMaxOpen + task_.k) Rescore();
}

// Keeping the best few in order without a branch is several times faster than a heap, whose every
// comparison is a coin toss. For a large k, one selection for every k newcomers is cheap too.
void TopKCollector::RaiseFloor(float lower) {
  if (!(lower > probe_.floor)) return;
  if (task_.k <= kFewBounds) {
    for (float& kept : lower_bounds_)
      std::tie(lower, kept) = std::pair(std::min(lower, kept), std::max(lower, kept));
    probe_.floor = lower_bounds_.back();
    return;
  }
  lower_bounds_.push_back(lower);
  if (std::ssize(lower_bounds_) == 2 * int64_t{task_.k}) Select();
}

void TopKCollector::Select() {
  if (std::ssize(lower_bounds_) < task_.k || task_.k <= kFewBounds) return;
  std::ranges::nth_element(lower_bounds_, lower_bounds_.begin() + task_.k - 1, std::greater());
  lower_bounds_.resize(task_.k);
  probe_.floor = lower_bounds_.back();
}

void TopKCollector::Absorb(TopKCollector& other) {
  for (const float lower : other.lower_bounds_) RaiseFloor(lower);
  open_.insert(open_.end(), other.open_.begin(), other.open_.end());
  best_.insert(best_.end(), other.best_.begin(), other.best_.end());
}

void TopKCollector::Rescore() {
  Select();
  std::erase_if(open_, [&](const Match& match) { return match.score < probe_.floor; });
  search_.Score(task_.query, open_);
  best_.insert(best_.end(), open_.begin(), open_.end());
  open_.clear();
  KeepBest(task_.k, best_);
}

TopKCollector::Result TopKCollector::Finish() {
  Rescore();
  return std::move(best_);
}

RankCollector::RankCollector(const ExactSearch& search, const ExactSearch::RankTask& task,
                             Probe& probe)
    : search_(search), task_(task), target_{task.target, task.score.value_or(0)} {
  if (!task.score) search.Score(task.query, {&target_, 1});
  probe.floor = probe.ceiling = target_.score;
}

void RankCollector::Collect(int first_entity, uint64_t rows, const PanelBounds& bounds) {
  standing_.above += std::popcount(rows & bounds.above_ceiling);
  for (rows &= ~bounds.above_ceiling; rows != 0; rows &= rows - 1) {
    open_.push_back({first_entity + std::countr_zero(rows), 0});
  }
  if (open_.size() > kMaxOpen) Finish();
}

void RankCollector::Absorb(RankCollector& other) {
  const Standing theirs = other.Finish();
  standing_.above += theirs.above;
  standing_.tied += theirs.tied;
}

RankCollector::Result RankCollector::Finish() {
  search_.Score(task_.query, open_);
  for (const Match& match : open_) {
    standing_.above += match.score > target_.score ? 1 : 0;
    standing_.tied += match.score == target_.score ? 1 : 0;
  }
  open_.clear();
  return standing_;
}

}  // namespace kgserve
