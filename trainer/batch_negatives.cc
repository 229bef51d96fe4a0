// With Q the queries, C the candidates and G the gradient of the scores, a step is
//
//   scores = Q Cᵀ  and  dQ = G C,   split among threads by query;
//   dC = Gᵀ Q,                      split by candidate.
//
// So no two threads sum into the same gradient. Scores exist only a block at a time, and each tile
// of dC goes through the penalty and the optimiser while it is still in cache.

#include <numeric>
#include <utility>
#include <vector>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

constexpr int kBlockRows = 128;
constexpr int kTileRows = 256;

// T is the type that the products read. Weights, scores and sums are always f32.
template <typename T>
class BatchNegatives : public Negatives {
 public:
  BatchNegatives(Learner& learner, Sampler sampler, ThreadPool& pool)
      : sampler_(std::move(sampler)),
        entities_(learner.entities),
        dropout_(learner.settings.entity_dropout),
        pool_(pool),
        candidates_(sampler_.size(), entities_.cols()) {}

  int block_rows() const override { return kBlockRows; }

  void BeginStep(int batch_rows, Rng& rng) override {
    queries_.Resize(batch_rows, candidates_.cols());
    d_scores_.Resize(batch_rows, candidates_.rows());
    sampler_.Draw(rng, sample_);
    seed_ = rng.Next();
    pool_.ParallelRanges(candidates_.rows(), kTileRows, [&](int first, int count) {
      std::vector<float> dropped;
      for (int i = first; i < first + count; ++i) {
        ConstRow row = entities_[sample_.entities[i]];
        if (dropout_ > 0) {
          dropped.assign(row.begin(), row.end());
          Dropout(dropout_, seed_, i, dropped);
          row = dropped;
        }
        Convert(row, candidates_[i]);
      }
    });
  }

  void Contrast(const Block& block, Differentiate differentiate) override {
    const int rows = block.queries.rows;
    const View<T> queries = queries_.view().Rows(block.first, rows);
    const View<T> d_scores = d_scores_.view().Rows(block.first, rows);
    for (int i = 0; i < rows; ++i) Convert(block.queries[i], queries[i]);

    thread_local Matrix scores;
    scores.Resize(rows, candidates_.rows());
    Multiply(queries, candidates_.view(), Transpose::kSecond, scores.view());
    for (int i = 0; i < rows; ++i) {
      differentiate(i, sample_, scores[i]);
      Convert(scores[i], d_scores[i]);
    }
    Multiply(d_scores, candidates_.view(), Transpose::kNeither, block.d_queries);
  }

  double FinishStep() override {
    std::vector<double> penalties(DivideRoundingUp(candidates_.rows(), kTileRows));
    pool_.ParallelRanges(candidates_.rows(), kTileRows, [&](int first, int count) {
      thread_local Matrix d_tile;
      d_tile.Resize(count, candidates_.cols());
      Multiply(d_scores_.view().Cols(first, count), queries_.view(), Transpose::kFirst,
               d_tile.view());
      double penalty = 0;
      for (int i = 0; i < count; ++i) {
        Dropout(dropout_, seed_, first + i, d_tile[i]);
        penalty += entities_.Update(sample_.entities[first + i], d_tile[i]);
      }
      penalties[first / kTileRows] = penalty;
    });
    return std::reduce(penalties.begin(), penalties.end());
  }

 private:
  Sampler sampler_;
  EntityTable& entities_;
  float dropout_;
  ThreadPool& pool_;
  uint64_t seed_ = 0;
  Sample sample_;
  BasicMatrix<T> candidates_;
  BasicMatrix<T> queries_;
  BasicMatrix<T> d_scores_;
};

}  // namespace

std::unique_ptr<Negatives> MakeBatchNegatives(Learner& learner, Sampler sampler, ThreadPool& pool) {
  if (learner.settings.bfloat16 && HasFastBFloat16()) {
    return std::make_unique<BatchNegatives<BFloat16>>(learner, std::move(sampler), pool);
  }
  return std::make_unique<BatchNegatives<float>>(learner, std::move(sampler), pool);
}

}  // namespace kgserve
