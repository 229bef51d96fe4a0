#include "trainer/ranker_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/random.h"
#include "core/evidence/features.h"
#include "core/evidence/ranker.h"
#include "core/kernels/rows.h"
#include "core/kernels/update.h"

namespace kgserve {
namespace {

using W = RankerWeights;

constexpr int kShards = 4;
constexpr int kPoolsInAShard = 8;
constexpr int kEpochs = 15;
constexpr int kLeastSteps = 100;
constexpr float kRate = 0.01F;
// The precisions of the priors: on the network's weights, and on a way's departure from the mean.
constexpr float kNetworkPrior = 5;
constexpr float kWayPrior = 20;

constexpr std::array kTrained = {&W::linear, &W::first, &W::second, &W::last};

Matrix ScalingFor(std::span<const LabelledPool> pools) {
  std::array<double, W::kFeatures> sums = {};
  std::array<double, W::kFeatures> squares = {};
  double count = 0;
  for (const LabelledPool& labelled : pools) {
    for (int row = 0; row < std::ssize(labelled.pool.matches); ++row, ++count) {
      for (int i = 0; const double value : labelled.pool.features[row]) {
        sums[i] += value;
        squares[i++] += value * value;
      }
    }
  }
  Matrix scaling(2, W::kFeatures);
  for (int i = 0; i < W::kFeatures; ++i) {
    const double mean = sums[i] / count;
    scaling[0][i] = static_cast<float>(i == feature::kOne ? 0 : mean);
    // The floor keeps a flag that is seldom set from being blown up.
    scaling[1][i] = static_cast<float>(
        i == feature::kOne ? 1 : 1 / std::sqrt(std::max(0.04, squares[i] / count - mean * mean)));
  }
  return scaling;
}

W Zeros(int ways) {
  W weights;
  weights.linear.Resize(ways, W::kFeatures).Zero();
  weights.first.Resize(W::kFirst, W::kFeatures).Zero();
  weights.second.Resize(W::kSecond, W::kFirst).Zero();
  weights.last.Resize(1, W::kSecond).Zero();
  return weights;
}

// Replaces the logits with the gradient of Σ -ln(e^a / (e^a + Σ e^n)), over the answers a.
void Differentiate(const LabelledPool& labelled, Row padded) {
  const Row logits = padded.first(labelled.pool.matches.size());
  std::ranges::fill(padded.subspan(logits.size()), 0);
  Exponentiate(1, -Max(logits), logits);
  std::vector<float> answers;
  std::vector<int> places;
  for (const auto [place, teaches] : labelled.answers) {
    const float answer = std::exchange(logits[place], 0);
    if (!teaches) continue;
    answers.push_back(answer);
    places.push_back(place);
  }
  const float others = std::reduce(logits.begin(), logits.end()) + 1e-20F;
  float pull = 0;
  for (const float answer : answers) pull += 1 / (answer + others);
  Affine(pull, 0, logits);
  for (size_t i = 0; i < answers.size(); ++i) logits[places[i]] = -others / (answers[i] + others);
}

// Adam. A way's linear weights are the sum of shared ones and its own, which are the ones trained.
class Descent {
 public:
  Descent(int ways, Rng& rng)
      : own_(Zeros(ways + 1)), means_(own_), squares_(own_), whole_(Zeros(ways)) {
    // It starts out with the embedding's order.
    own_.linear[ways][feature::kLogShare] = 1;
    for (const auto layer : {&W::first, &W::second})
      rng.FillSymmetric((own_.*layer).values(),
                        std::sqrt(3.0F / static_cast<float>((own_.*layer).cols())));
    rng.FillSymmetric(own_.last.values(), 0.05F);
    Compose();
  }

  const W& weights() const { return whole_; }
  W Blank() const { return Zeros(own_.linear.rows()); }

  // `share` is that of all the pools which gave `gradient`.
  void Step(W& gradient, float share, float rate) {
    const int ways = whole_.linear.rows();
    for (int way = 0; way < ways; ++way) {
      AddScaled(1, gradient.linear[way], gradient.linear[ways]);
      AddScaled(share * kWayPrior, own_.linear[way], gradient.linear[way]);
    }
    ++steps_;
    rate *=
        std::sqrt(1 - std::pow(kAdamSquareDecay, steps_)) / (1 - std::pow(kAdamMeanDecay, steps_));
    for (const auto part : kTrained) {
      if (part != &W::linear)
        AddScaled(share * kNetworkPrior, (own_.*part).values(), (gradient.*part).values());
      AdamStep(rate, (gradient.*part).values(), (means_.*part).values(), (squares_.*part).values(),
               (own_.*part).values());
    }
    Compose();
  }

 private:
  void Compose() {
    for (const auto part : kTrained)
      Convert((own_.*part).values().first((whole_.*part).values().size()), (whole_.*part).values());
    for (int way = 0; way < whole_.linear.rows(); ++way)
      AddScaled(1, own_.linear[whole_.linear.rows()], whole_.linear[way]);
  }

  W own_;  // Its last linear row is the shared one.
  W means_;
  W squares_;
  W whole_;
  float steps_ = 0;
};

}  // namespace

Matrix StandardizeAll(std::span<LabelledPool> pools) {
  Matrix scaling = ScalingFor(pools);
  for (LabelledPool& labelled : pools) Standardize(scaling, labelled.pool.features.view());
  return scaling;
}

RankerWeights FitRanker(std::vector<const LabelledPool*> pools, int ways, ThreadPool& threads) {
  Rng rng(0);
  Descent descent(ways, rng);
  constexpr int kBatch = kShards * kPoolsInAShard;
  const int steps = std::max(kLeastSteps, kEpochs * static_cast<int>(pools.size()) / kBatch);
  std::vector<W> gradients(kShards, descent.Blank());
  std::array<RankerPass, kShards> passes;
  for (size_t step = 0, next = pools.size(); static_cast<int>(step) < steps;
       ++step, next += kBatch) {
    if (next >= pools.size()) {
      rng.Shuffle(pools);
      next = 0;
    }
    threads.ParallelFor(kShards, [&](int shard) {
      for (const auto part : kTrained) (gradients[shard].*part).Zero();
      for (size_t i = next + shard; i < next + kBatch; i += kShards) {
        const LabelledPool& labelled = *pools[i % pools.size()];
        Differentiate(labelled, passes[shard].Forward(descent.weights(), labelled.pool.way,
                                                      labelled.pool.features.view()));
        passes[shard].Backward(descent.weights(), gradients[shard]);
      }
    });
    for (const auto part : kTrained) {
      for (int shard = 1; shard < kShards; ++shard)
        AddScaled(1, (gradients[shard].*part).values(), (gradients[0].*part).values());
    }
    descent.Step(gradients[0], kBatch / static_cast<float>(pools.size()),
                 kRate * (1 - static_cast<float>(step) / static_cast<float>(steps)));
  }
  return descent.weights();
}

}  // namespace kgserve
