#ifndef KGSERVE_CORE_SEARCH_APPROXIMATE_SEARCH_H_
#define KGSERVE_CORE_SEARCH_APPROXIMATE_SEARCH_H_

#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/kernels/sketch.h"
#include "core/search/exact_search.h"
#include "core/store/index.h"

namespace kgserve {

// Searches an inverted file of sketches, in three stages that each see fewer rows more closely:
// the lists' centroids in eight bits, how the sketches in the nearest lists differ from those in
// four, and a shortlist in f32. The queries of a call share their passes over each list, yet an
// answer never depends on its batch. Thread-safe.
class ApproximateSearch {
 public:
  struct Task {
    Query query;  // Its bias, if it has one, has been through AppendBiases.
    Filter filter;
    int k;
    Effort effort = {};
  };

  // The arguments must outlive the search.
  ApproximateSearch(const ExactSearch& exact, const Index& index, ThreadPool& pool);

  int lists() const { return static_cast<int>(first_panels_.size()) - 1; }
  int panels() const { return first_panels_.back(); }

  // Takes a bias for each entity, and adds those of the slots and the lists.
  void AppendBiases(Buffer<float>& bias) const;

  // For each task, the best k that its effort finds, in order. There may be fewer.
  std::vector<std::vector<Match>> TopK(std::span<const Task> tasks) const;

  // For each task, the least effort that would find each of its `answers`. A shortlist beyond the
  // task's own is given as INT_MAX.
  std::vector<std::vector<Effort>> Locate(std::span<const Task> tasks,
                                          std::span<const std::vector<Match>> answers) const;

 private:
  class Team;

  void FillList(int list, int size);
  size_t SlotBiasOffset() const { return index_.list_of.size() + kPanelRows; }
  size_t ListBiasOffset() const { return SlotBiasOffset() + entity_at_.size(); }

  const ExactSearch& exact_;
  const Index& index_;
  ThreadPool& pool_;
  // A list has the panels from its entry to the next. Its empty slots are at the end.
  std::vector<int> first_panels_;
  Buffer<int> entity_at_;  // By slot, or kUnknown.
  SketchTable residuals_;
  SketchTable centroids_;
};

// Writes the sketch of each of `entities`, which are rows of the search's table.
void SketchEntities(const ExactSearch& search, const Index& index, std::span<const int> entities,
                    MatrixView sketches);

}  // namespace kgserve

#endif  // KGSERVE_CORE_SEARCH_APPROXIMATE_SEARCH_H_
