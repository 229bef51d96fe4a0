#include "core/search/approximate_search.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/kernels/proxy.h"
#include "core/kernels/rows.h"
#include "core/kernels/score.h"

namespace kgserve {
namespace {

// A thread answers its queries in teams. The larger the team, the more of them meet in each list.
constexpr int kMinTeam = 4;
constexpr int kMaxTeam = 1024;
// So that a team's shortlists stay in cache.
constexpr int64_t kMaxTeamEntries = 1 << 19;

// out = features mapᵀ. Unlike a matrix product's, each value is the same in any batch.
void Reduce(ConstMatrixView features, const Matrix& map, MatrixView out) {
  std::vector<const float*> rows(map.rows());
  for (int i = 0; i < map.rows(); ++i) rows[i] = map[i].data();
  ScoreBlock(Metric::kDot, features, rows, out);
}

std::vector<int> FirstPanels(const Index& index) {
  std::vector<int> firsts(index.lists() + 1);
  for (const int list : index.list_of) ++firsts[list + 1];
  for (int& size : firsts) size = DivideRoundingUp(size, kPanelRows);
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  return firsts;
}

// For each entry of a shortlist, how many come before it.
absl::flat_hash_map<int, int> Places(const Shortlist& list) {
  std::vector<Match> entries(list.size);
  for (int i = 0; i < list.size; ++i) entries[i] = {list.slots[i], list.estimates[i]};
  std::ranges::sort(entries, std::greater(), &Match::score);
  absl::flat_hash_map<int, int> places(entries.size());
  for (int i = 0; i < list.size; ++i) places[entries[i].entity] = i;
  return places;
}

}  // namespace

void SketchEntities(const ExactSearch& search, const Index& index, std::span<const int> entities,
                    MatrixView sketches) {
  constexpr int kBlock = 16;  // Its features stay in the first cache.
  Matrix features(kBlock, index.entity_map.cols());
  for (int first = 0; first < sketches.rows; first += kBlock) {
    const int count = std::min(kBlock, sketches.rows - first);
    for (int i = 0; i < count; ++i)
      CandidateFeatures(search.metric(), search.rows()[entities[first + i]], features[i]);
    Reduce(features.view().Rows(0, count), index.entity_map, sketches.Rows(first, count));
  }
  for (int i = 0; i < sketches.rows; ++i) AddScaled(-1, index.center[0], sketches[i]);
}

// The stages, for the queries of one thread.
class ApproximateSearch::Team {
 public:
  Team(const ApproximateSearch& search, std::span<const Task> tasks)
      : search_(search), tasks_(tasks) {
    constexpr int kBlock = 16;
    const Index& index = search.index_;
    const int size = static_cast<int>(tasks.size());
    Matrix features(std::min(size, kBlock), index.query_map.cols());
    sketches_.Resize(size, index.width());
    for (int first = 0; first < size; first += kBlock) {
      const int count = std::min(kBlock, size - first);
      for (int i = 0; i < count; ++i)
        QueryFeatures(search.exact_.metric(), tasks[first + i].query.vector, features[i]);
      Reduce(features.view().Rows(0, count), index.query_map, sketches_.view().Rows(first, count));
    }
    probes_.reserve(size);
    for (int i = 0; i < size; ++i) probes_.push_back({QuantizedQuery(Metric::kDot, sketches_[i])});
  }

  const Shortlist& shortlist(int i) const { return probes_[i].shortlist; }

  // Leaves each task's nearest lists in its shortlist.
  void Route() {
    std::vector<SketchProbe*> all;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Aim(i, std::min(tasks_[i].effort.lists, search_.lists()), search_.ListBiasOffset());
      all.push_back(&probes_[i]);
    }
    for (size_t first = 0; first < all.size(); first += kMaxProbes) {
      const auto group =
          std::span(all).subspan(first, std::min<size_t>(kMaxProbes, all.size() - first));
      ScanSketches(search_.centroids_, 0, search_.centroids_.codes.rows(), group);
      for (SketchProbe* probe : group) probe->shortlist.Trim();
    }
  }

  // Follows Route, and leaves the best entities of those lists that each task's filter allows.
  void Scan() {
    // The nearest lists go first, in a wave of their own, and lift the floor above most other rows.
    const int lists = search_.lists();
    std::vector<int> ends(2 * static_cast<size_t>(lists) + 1);
    std::vector<float> cuts;
    const auto for_each_visit = [&](const auto& visit) {
      for (size_t i = 0; i < probes_.size(); ++i) {
        const Shortlist& route = probes_[i].shortlist;
        for (int j = 0; j < route.size; ++j)
          visit(route.slots[j] + (route.estimates[j] < cuts[i] ? lists : 0),
                Visit{static_cast<int>(i), route.estimates[j]});
      }
    };
    for (const SketchProbe& probe : probes_) {
      const int nearest = 1 + probe.shortlist.size / 8;
      cuts.push_back(probe.shortlist.Threshold(nearest, nearest / 2));
    }
    for_each_visit([&](int stop, Visit) { ++ends[stop + 1]; });
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    Buffer<Visit> visits(ends.back());
    for_each_visit([&](int stop, Visit visit) { visits[ends[stop]++] = visit; });

    for (size_t i = 0; i < tasks_.size(); ++i) {
      // There is room for all that the filter may remove.
      const int64_t wanted = 1 + tasks_[i].effort.shortlist + std::ssize(tasks_[i].filter.excluded);
      Aim(i, static_cast<int>(std::min(wanted, std::ssize(search_.entity_at_))),
          search_.SlotBiasOffset());
    }
    std::vector<SketchProbe*> visitors;
    for (int stop = 0, begin = 0; stop < 2 * lists; begin = ends[stop++]) {
      if (begin == ends[stop]) continue;
      const int* panels = &search_.first_panels_[stop < lists ? stop : stop - lists];
      visitors.clear();
      for (const auto [task, centroid_score] : std::span(visits).subspan(begin, ends[stop] - begin))
        visitors.emplace_back(&probes_[task])->offset = centroid_score;
      ScanSketches(search_.residuals_, panels[0], panels[1], visitors);
    }
    for (size_t i = 0; i < tasks_.size(); ++i) ApplyFilter(tasks_[i], probes_[i].shortlist);
  }

  // Follows Scan.
  std::vector<Match> Rescore(int i) const {
    const Shortlist& list = shortlist(i);
    std::vector<Match> matches(list.size);
    for (int j = 0; j < list.size; ++j) matches[j].entity = list.slots[j];
    search_.exact_.Score(tasks_[i].query, matches);
    KeepBest(tasks_[i].k, matches);
    return matches;
  }

 private:
  struct Visit {
    int task;
    float centroid_score;
  };

  void Aim(size_t i, int wanted, size_t bias_offset) {
    const float* bias = tasks_[i].query.bias;
    probes_[i].bias = bias != nullptr ? bias + bias_offset : nullptr;
    probes_[i].shortlist.Reset(wanted);
  }

  // Also turns the list's slots into entities.
  void ApplyFilter(const Task& task, Shortlist& list) const {
    list.Trim();
    // A hub has thousands of known answers, which a search for each would take long to rule out.
    thread_local std::vector<bool> excluded;
    excluded.resize(std::max(excluded.size(), search_.index_.list_of.size()));
    for (const int entity : task.filter.excluded) excluded[entity] = true;
    int kept = 0;
    for (int j = 0; j < list.size; ++j) {
      const int entity = search_.entity_at_[list.slots[j]];
      list.slots[kept] = entity;
      list.estimates[kept] = list.estimates[j];
      kept += excluded[entity] || entity == task.filter.also_excluded ? 0 : 1;
    }
    for (const int entity : task.filter.excluded) excluded[entity] = false;
    list.size = kept;
    list.wanted = task.effort.shortlist;
    list.Trim();
  }

  const ApproximateSearch& search_;
  std::span<const Task> tasks_;
  Matrix sketches_;
  std::vector<SketchProbe> probes_;
};

ApproximateSearch::ApproximateSearch(const ExactSearch& exact, const Index& index, ThreadPool& pool)
    : exact_(exact),
      index_(index),
      pool_(pool),
      first_panels_(FirstPanels(index)),
      entity_at_(static_cast<size_t>(panels()) * kPanelRows, kUnknown),
      residuals_(panels(), index.width(), 4),
      centroids_(DivideRoundingUp(lists(), kPanelRows), index.width(), 8) {
  std::vector<int> sizes(lists());
  for (int entity = 0; const int list : index.list_of)
    entity_at_[first_panels_[list] * kPanelRows + sizes[list]++] = entity++;
  pool.ParallelRanges(lists(), 16, [&](int first, int count) {
    for (int list = first; list < first + count; ++list) FillList(list, sizes[list]);
  });
}

void ApproximateSearch::FillList(int list, int size) {
  if (size == 0) return;
  const int first = first_panels_[list] * kPanelRows;
  Matrix sketches(size, index_.width());
  SketchEntities(exact_, index_, std::span(entity_at_).subspan(first, size), sketches.view());
  std::vector<float> centroid(index_.width());
  for (int i = 0; i < size; ++i) AddScaled(1 / static_cast<float>(size), sketches[i], centroid);
  for (int i = 0; i < size; ++i) {
    AddScaled(-1, centroid, sketches[i]);
    residuals_.Set(first + i, sketches[i]);
  }
  centroids_.Set(list, centroid);
}

void ApproximateSearch::AppendBiases(Buffer<float>& bias) const {
  bias.resize(ListBiasOffset() + centroids_.scale.size(), 0.0F);
  for (int list = 0; list < lists(); ++list) {
    const int* first = entity_at_.data() + ptrdiff_t{first_panels_[list]} * kPanelRows;
    const std::span members(
        first, std::find(first, entity_at_.data() + ptrdiff_t{first_panels_[list + 1]} * kPanelRows,
                         kUnknown));
    float mean = 0;
    for (const int entity : members) mean += bias[entity] / static_cast<float>(members.size());
    for (const int& entity : members)
      bias[SlotBiasOffset() + (&entity - entity_at_.data())] = bias[entity] - mean;
    bias[ListBiasOffset() + list] = mean;
  }
}

std::vector<std::vector<Match>> ApproximateSearch::TopK(std::span<const Task> tasks) const {
  std::vector<std::vector<Match>> results(tasks.size());
  const int total = static_cast<int>(tasks.size());
  int64_t entries = 1;
  for (const Task& task : tasks)
    entries += task.effort.lists + task.effort.shortlist + std::ssize(task.filter.excluded);
  const int threads = pool_.threads();
  const auto rounds =
      static_cast<int>(std::max(DivideRoundingUp<int64_t>(total, threads * kMaxTeam),
                                DivideRoundingUp(entries, threads * kMaxTeamEntries)));
  const int size = std::max(kMinTeam, DivideRoundingUp(total, threads * rounds));
  pool_.ParallelRanges(total, size, [&](int first, int count) {
    Team team(*this, tasks.subspan(first, count));
    team.Route();
    team.Scan();
    for (int i = 0; i < count; ++i) results[first + i] = team.Rescore(i);
  });
  return results;
}

std::vector<std::vector<Effort>> ApproximateSearch::Locate(
    std::span<const Task> tasks, std::span<const std::vector<Match>> answers) const {
  std::vector<Task> everywhere(tasks.begin(), tasks.end());
  for (Task& task : everywhere) task.effort.lists = lists();
  std::vector<std::vector<Effort>> needs(tasks.size());
  pool_.ParallelRanges(static_cast<int>(tasks.size()), 4 * kMaxProbes, [&](int first, int count) {
    Team team(*this, std::span(everywhere).subspan(first, count));
    team.Route();
    for (int i = 0; i < count; ++i) {
      auto places = Places(team.shortlist(i));
      for (const Match& answer : answers[first + i])
        needs[first + i].push_back({.lists = 1 + places[index_.list_of[answer.entity]]});
    }
    team.Scan();
    for (int i = 0; i < count; ++i) {
      const auto places = Places(team.shortlist(i));
      for (size_t j = 0; j < answers[first + i].size(); ++j) {
        const auto found = places.find(answers[first + i][j].entity);
        needs[first + i][j].shortlist = found == places.end() ? INT_MAX : 1 + found->second;
      }
    }
  });
  return needs;
}

}  // namespace kgserve
