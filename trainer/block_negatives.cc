#include <utility>
#include <vector>

#include "core/kernels/score.h"
#include "trainer/candidate_rows.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

class BlockNegatives : public Negatives {
 public:
  BlockNegatives(Learner& learner, Sampler sampler)
      : metric_(learner.model.layout().metric),
        sampler_(std::move(sampler)),
        block_rows_(learner.settings.share > 0 ? learner.settings.share
                                               : learner.settings.batch_size) {
    for (int lane = 0; lane < learner.lanes; ++lane) lanes_.push_back({{learner, lane}, {}, {}});
  }

  int block_rows() const override { return block_rows_; }

  void Contrast(const Block& block, Differentiate differentiate) override {
    auto& [candidates, sample, scores] = lanes_[block.lane];
    if (const int given = block.examples[0].negative; given != kUnknown) {
      sample.entities = {given};
    } else {
      sampler_.Draw(block.rng, sample);
    }
    candidates.Gather(sample.entities, block.run, block.rng);
    scores.Resize(block.queries.rows, static_cast<int>(sample.entities.size()));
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

std::unique_ptr<Negatives> MakeBlockNegatives(Learner& learner, Sampler sampler) {
  return std::make_unique<BlockNegatives>(learner, std::move(sampler));
}

}  // namespace kgserve
