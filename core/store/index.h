// A model's approximate index, as its file holds it. See docs/approximate-search.md.

#ifndef KGSERVE_CORE_STORE_INDEX_H_
#define KGSERVE_CORE_STORE_INDEX_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/base/matrix.h"
#include "core/graph/triple.h"

namespace kgserve {

// Effort is fitted for each of these k. A query takes the first that covers it.
inline constexpr std::array kFittedK = {10, 100};

struct Effort {
  int32_t lists = 1;      // How many of the nearest lists are scanned.
  int32_t shortlist = 1;  // How many of their best rows are scored in f32.

  bool operator==(const Effort&) const = default;
};

// What an effort gave on queries that it was not fitted on.
struct Finding {
  float recall = 0;  // 0 if it was never measured.
  float work = 1;    // As a share of an exact search's.

  bool operator==(const Finding&) const = default;
};

// The sketches themselves are not stored: they are quicker to compute than to read.
struct Index {
  // A sketch is a map times a vector's features (kernels/proxy.h), less `center` for an entity. The
  // dot product of two sketches estimates the score, up to a constant for each query.
  Matrix entity_map;
  Matrix query_map;
  Matrix center;  // One row.

  std::vector<int32_t> list_of;  // For each entity.

  float target_recall = 0;
  std::vector<Effort> efforts;    // By Cell.
  std::vector<Finding> findings;  // By Cell.

  int width() const { return center.cols(); }
  int lists() const { return 1 + std::ranges::max(list_of); }

  std::vector<int> MeasuredCells() const {
    std::vector<int> cells;
    for (int cell = 0; cell < std::ssize(findings); ++cell) {
      if (findings[cell].recall > 0) cells.push_back(cell);
    }
    return cells;
  }

  // Whether Search::kAuto may use the index there.
  bool Pays(int cell) const {
    return findings[cell].recall >= target_recall && findings[cell].work < 1;
  }

  bool operator==(const Index&) const = default;
};

// A kind of query, which has an effort of its own.
struct Cell {
  int relation;
  Side side;
  int band;  // In kFittedK.

  static constexpr int kPerRelation = kSides.size() * kFittedK.size();

  static Cell At(int number) {
    constexpr int kBands = kFittedK.size();
    return {number / kPerRelation, kSides[number % kPerRelation / kBands], number % kBands};
  }
  int number() const {
    return relation * kPerRelation + static_cast<int>(side) * int{kFittedK.size()} + band;
  }
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_INDEX_H_
