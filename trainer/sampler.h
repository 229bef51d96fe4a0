#ifndef KGSERVE_TRAINER_SAMPLER_H_
#define KGSERVE_TRAINER_SAMPLER_H_

#include <algorithm>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/graph/fact_index.h"
#include "trainer/epoch.h"
#include "trainer/settings.h"

namespace kgserve {

struct Sample {
  std::vector<int> entities;  // In increasing order.
  // To add to their scores, so that a softmax over the sample estimates the one over all entities:
  // -log of each one's chance to be drawn. Empty if nothing needs correcting.
  std::vector<float> corrections;

  // Appends where each of `wanted` (in increasing order) stands, if it was drawn.
  void Locate(std::span<const int> wanted, std::vector<int>& positions) const;
};

// Chooses the entities that answers are scored against. Thread-safe.
//
// Each draw comes from its own stretch of the ids, so a sample is distinct and sorted as drawn, and
// varies less than independent draws would. A softmax puts most of its mass on popular entities, so
// Sampling::kDegree makes half of the draws by degree. Every other way draws uniformly.
//
// A rank draws from its own `part` alone, so that no negative crosses the network. Examples go to
// ranks at random, so each still meets every entity with the chance that its correction says.
class Sampler {
 public:
  Sampler(const FactIndex& facts, const Settings& settings, Part part = {});

  static int SizeFor(int entities, const Settings& settings) {
    return settings.sampled() ? std::min(settings.negatives, entities) : entities;
  }
  int size() const { return size_; }
  void Draw(Rng& rng, Sample& sample) const;

 private:
  void DrawPlaces(Rng& rng, Sample& sample) const;

  Partition partition_;
  int part_;
  int entities_;  // In the part.
  int size_;
  bool corrects_;
  // Running sum of each entity's chance, which ends at `size_`. Empty unless a softmax has to
  // choose.
  std::vector<double> cumulative_;
};

// Appends up to `most` negatives that are near an example's anchor, in increasing order: the anchor
// itself, and neighbours at random. These are the likeliest rivals of its answers, and a sample
// from a large graph seldom has them.
void DrawNear(const Example& example, const FactIndex& facts, int most, Rng& rng,
              std::vector<int>& entities);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SAMPLER_H_
