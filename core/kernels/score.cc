#include "core/kernels/score.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/score.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Covers a block with register tiles, as tile(Constant<rows>, Constant<columns>, row, column).
// Candidates are the outer loop: they are scattered over a table, and each is fetched only once.
template <typename Term, typename Tile>
HWY_INLINE void ForEachTile(int rows, int columns, const Tile& tile) {
  constexpr int kTileRows = Term::kHeavy || kLanes < 8 ? 1 : kLanes / 4;
  constexpr int kTileColumns = kLanes >= 8 ? 4 : 1;
  int column = 0;
  for (; column + kTileColumns <= columns; column += kTileColumns) {
    int row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) {
      tile(Constant<kTileRows>{}, Constant<kTileColumns>{}, row, column);
    }
    if constexpr (kTileRows > 1) {
      for (; row < rows; ++row) tile(Constant<1>{}, Constant<kTileColumns>{}, row, column);
    }
  }
  for (; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) tile(Constant<1>{}, Constant<1>{}, row, column);
  }
}

template <int kPlanes, typename Position>
HWY_INLINE void LoadPlanes(Position at, const float* vector, size_t length, Floats* planes) {
  KG_UNROLL for (int p = 0; p < kPlanes; ++p) planes[p] = at.Load(vector + p * length);
}

template <int kPlanes, typename Position>
HWY_INLINE void AddToPlanes(Position at, const Floats* planes, size_t length, float* vector) {
  KG_UNROLL for (int p = 0; p < kPlanes; ++p) {
    at.Store(at.Load(vector + p * length) + planes[p], vector + p * length);
  }
}

template <typename Term, int kRows, int kColumns>
HWY_INLINE void ScoreTile(ConstMatrixView queries, const float* const* candidates,
                          MatrixView scores) {
  const size_t length = queries.cols / Term::kQueryPlanes;
  Floats sums[kRows][kColumns];
  KG_UNROLL for (auto& row : sums) { KG_UNROLL for (Floats& sum : row) sum = Splat(0); }
  ForEachVector(length, [&](auto at) KG_SIMD {
    Floats c[kColumns][Term::kCandidatePlanes];
    KG_UNROLL for (int j = 0; j < kColumns; ++j) {
      LoadPlanes<Term::kCandidatePlanes>(at, candidates[j], length, c[j]);
    }
    KG_UNROLL for (int i = 0; i < kRows; ++i) {
      Floats q[Term::kQueryPlanes];
      LoadPlanes<Term::kQueryPlanes>(at, queries[i].data(), length, q);
      KG_UNROLL for (int j = 0; j < kColumns; ++j) {
        sums[i][j] = at.Select(Term::Add(sums[i][j], q, c[j]), sums[i][j]);
      }
    }
  });
  KG_UNROLL for (int i = 0; i < kRows; ++i) {
    KG_UNROLL for (int j = 0; j < kColumns; ++j) {
      const float sum = Total(sums[i][j]);
      scores[i][j] = Term::kRooted ? -std::sqrt(-sum) : sum;
    }
  }
}

template <typename Term, int kRows, int kColumns>
HWY_INLINE void SlopeTile(ConstMatrixView queries, const float* const* candidates,
                          ConstMatrixView d_scores, MatrixView d_queries,
                          float* const* d_candidates) {
  float weights[kRows][kColumns];
  bool any = false;
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) any |= (weights[i][j] = d_scores[i][j]) != 0;
  }
  if (!any) return;
  if constexpr (Term::kRooted) {
    float roots[kRows][kColumns];
    ScoreTile<Term, kRows, kColumns>(queries, candidates,
                                     {&roots[0][0], kRows, kColumns, kColumns});
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kColumns; ++j) weights[i][j] /= 2 * std::max(-roots[i][j], 1e-12F);
    }
  }

  const size_t length = queries.cols / Term::kQueryPlanes;
  ForEachVector(length, [&](auto at) KG_SIMD {
    Floats c[kColumns][Term::kCandidatePlanes];
    Floats dc[kColumns][Term::kCandidatePlanes];
    KG_UNROLL for (int j = 0; j < kColumns; ++j) {
      LoadPlanes<Term::kCandidatePlanes>(at, candidates[j], length, c[j]);
      KG_UNROLL for (Floats& plane : dc[j]) plane = Splat(0);
    }
    KG_UNROLL for (int i = 0; i < kRows; ++i) {
      Floats q[Term::kQueryPlanes];
      Floats dq[Term::kQueryPlanes];
      LoadPlanes<Term::kQueryPlanes>(at, queries[i].data(), length, q);
      KG_UNROLL for (Floats& plane : dq) plane = Splat(0);
      KG_UNROLL for (int j = 0; j < kColumns; ++j) {
        Term::Slope(Splat(weights[i][j]), q, c[j], dq, dc[j]);
      }
      AddToPlanes<Term::kQueryPlanes>(at, dq, length, d_queries[i].data());
    }
    KG_UNROLL for (int j = 0; j < kColumns; ++j) {
      AddToPlanes<Term::kCandidatePlanes>(at, dc[j], length, d_candidates[j]);
    }
  });
}

void ScoreBlock(Metric metric, ConstMatrixView queries, std::span<const float* const> candidates,
                MatrixView scores) {
  WithTerm(metric, [&](auto term) KG_SIMD {
    ForEachTile<decltype(term)>(
        scores.rows, scores.cols, [&](auto rows, auto columns, int i, int j) HWY_ATTR {
          ScoreTile<decltype(term), rows, columns>(queries.Rows(i, rows), &candidates[j],
                                                   scores.Rows(i, rows).Cols(j, columns));
        });
  });
}

void ScoreBlockBackward(Metric metric, ConstMatrixView queries,
                        std::span<const float* const> candidates, ConstMatrixView d_scores,
                        MatrixView d_queries, std::span<float* const> d_candidates) {
  WithTerm(metric, [&](auto term) KG_SIMD {
    ForEachTile<decltype(term)>(
        d_scores.rows, d_scores.cols, [&](auto rows, auto columns, int i, int j) HWY_ATTR {
          SlopeTile<decltype(term), rows, columns>(queries.Rows(i, rows), &candidates[j],
                                                   d_scores.Rows(i, rows).Cols(j, columns),
                                                   d_queries.Rows(i, rows), &d_candidates[j]);
        });
  });
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {

HWY_EXPORT(ScoreBlock);
void ScoreBlock(Metric metric, ConstMatrixView queries, std::span<const float* const> candidates,
                MatrixView scores) {
  HWY_DYNAMIC_DISPATCH(ScoreBlock)(metric, queries, candidates, scores);
}

HWY_EXPORT(ScoreBlockBackward);
void ScoreBlockBackward(Metric metric, ConstMatrixView queries,
                        std::span<const float* const> candidates, ConstMatrixView d_scores,
                        MatrixView d_queries, std::span<float* const> d_candidates) {
  HWY_DYNAMIC_DISPATCH(ScoreBlockBackward)
  (metric, queries, candidates, d_scores, d_queries, d_candidates);
}

}  // namespace kgserve
#endif  // HWY_ONCE
