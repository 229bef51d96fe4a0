#include <utility>
#include <vector>

#include "core/kernels/score.h"
#include "trainer/candidate_rows.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

class BlockNegatives : public Negatives {
 public:
  BlockNegatives(const Model& model, Sampler sampler, int block_rows, TrainedTable& entities,
                 int lanes)
      : metric_(model.layout().metric), sampler_(std::move(sampler)), block_rows_(block_rows) {
    for (int lane = 0; lane < lanes; ++lane) lanes_.push_back({{model, entities, lane}, {}, {}});
  }

  int block_rows() const override { return block_rows_; }

  void Contrast(const Block& block, Differentiate differentiate) override {
    auto& [candidates, sample, scores] = lanes_[block.lane];
    sampler_.Draw(block.rng, sample);
    candidates.Gather(sample.entities, block.run);
    scores.Resize(block.queries.rows, sampler_.size());
    ScoreBlock(metric_, block.queries, candidates.rows(), scores.view());
    for (int i = 0; i < scores.rows(); ++i) {
      differentiate(i, sample, scores[i]);
      std::ranges::fill(block.d_queries[i], 0);
    }
    ScoreBlockBackward(metric_, block.queries, candidates.rows(), scores.view(), block.d_queries,
                       candidates.gradients());
    candidates.Backward();
  }

 private:
  struct alignas(64) Lane {
    CandidateRows candidates;
    Sample sample;
    Matrix scores;
  };

  Metric metric_;
  Sampler sampler_;
  int block_rows_;
  std::vector<Lane> lanes_;
};

}  // namespace

std::unique_ptr<Negatives> MakeBlockNegatives(const Model& model, Sampler sampler, int block_rows,
                                              TrainedTable& entities, int lanes) {
  return std::make_unique<BlockNegatives>(model, std::move(sampler), block_rows, entities, lanes);
}

}  // namespace kgserve
