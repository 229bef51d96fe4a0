#ifndef KGSERVE_CORE_SEARCH_QUERY_H_
#define KGSERVE_CORE_SEARCH_QUERY_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/matrix.h"
#include "core/graph/triple.h"

namespace kgserve {

// The score of entity e is metric(vector, row e), or (that + bias[e]) + offset if there is a bias.
struct Query {
  ConstRow vector;
  const float* bias = nullptr;  // Padded to a whole panel.
  float offset = 0;
  const float* gain = nullptr;  // Instead of a bias: metric * gain[e]. Not negative; padded alike.
};

// The entities that may not be answers.
struct Filter {
  std::span<const int> excluded = {};  // In increasing order.
  int also_excluded = kUnknown;
  std::optional<std::span<const int>> only = {};  // If set, all others too. In increasing order.

  bool Allows(int entity) const {
    return entity != also_excluded && !std::ranges::binary_search(excluded, entity) &&
           (!only || std::ranges::binary_search(*only, entity));
  }
};

struct Match {
  int entity;
  float score;

  bool operator==(const Match&) const = default;
};

// Leaves the best k, in order. Ties go to the lower id, so a top 10 is the start of the top 1,000.
inline void KeepBest(size_t k, std::vector<Match>& matches) {
  const auto last = matches.begin() + static_cast<ptrdiff_t>(std::min(k, matches.size()));
  std::partial_sort(matches.begin(), last, matches.end(), [](const Match& a, const Match& b) {
    return a.score != b.score ? a.score > b.score : a.entity < b.entity;
  });
  matches.erase(last, matches.end());
}

// How many of an entity's competitors score higher, and how many the same.
struct Standing {
  int64_t above = 0;
  int64_t tied = 0;

  // The mean over every way of breaking the ties, so a constant scorer does no better than chance.
  double Rank() const { return 1 + static_cast<double>(above) + static_cast<double>(tied) / 2; }
  bool operator==(const Standing&) const = default;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_SEARCH_QUERY_H_
