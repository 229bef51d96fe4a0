#include "trainer/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kgserve {
namespace {

// Scales `weights` into chances that sum to `total`. Those that would exceed 1 become 1, and the
// others share what they leave.
void ToChances(int total, std::vector<double>& weights) {
  double scale = 0;
  for (int certain = -1, before = -2; certain != before;) {
    before = std::exchange(certain, 0);
    double rest = 0;
    for (const double weight : weights) {
      certain += weight * scale >= 1 ? 1 : 0;
      rest += weight * scale >= 1 ? 0 : weight;
    }
    scale = std::max(scale, (total - certain) / rest);
  }
  for (double& weight : weights) weight = std::min(1.0, weight * scale);
}

}  // namespace

void Sample::Locate(std::span<const int> wanted, std::vector<int>& positions) const {
  // Each search starts where the last one ended, in whichever list is behind.
  auto drawn = entities.begin();
  for (auto next = wanted.begin(); next != wanted.end();) {
    drawn = std::lower_bound(drawn, entities.end(), *next);
    if (drawn == entities.end()) return;
    if (*drawn == *next) {
      positions.push_back(static_cast<int>(drawn - entities.begin()));
      ++next;
    } else {
      next = std::lower_bound(next, wanted.end(), *drawn);
    }
  }
}

Sampler::Sampler(const FactIndex& facts, const Settings& settings, Part part)
    : partition_(Partition::Interleaved(facts.entities(), part.count)),
      part_(part.index),
      entities_(partition_.Size(part_)),
      size_(SizeFor(entities_, settings)),
      corrects_(settings.loss == Loss::kCrossEntropy && size_ < facts.entities()) {
  if (size_ == entities_ || !corrects_) return;
  // Uniform draws have equal chances, which still need correcting.
  const double by_degree = settings.sampling == Sampling::kDegree ? 1 : 0;
  const double mean_degree = 2 * static_cast<double>(facts.size()) / facts.entities();
  std::vector<double> chances(entities_);
  for (int e = 0; e < entities_; ++e)
    chances[e] =
        mean_degree + by_degree * static_cast<double>(facts.Degree(partition_.EntityAt(part_, e)));
  ToChances(size_, chances);
  cumulative_.resize(entities_ + 1);
  std::partial_sum(chances.begin(), chances.end(), cumulative_.begin() + 1);
}

void Sampler::Draw(Rng& rng, Sample& sample) const {
  sample.entities.resize(size_);
  sample.corrections.assign(corrects_ ? size_ : 0,
                            std::log(static_cast<float>(partition_.parts())));
  if (size_ == entities_) {
    std::iota(sample.entities.begin(), sample.entities.end(), 0);
  } else {
    DrawPlaces(rng, sample);
  }
  if (partition_.parts() == 1) return;
  for (int& entity : sample.entities) entity = partition_.EntityAt(part_, entity);
}

void Sampler::DrawPlaces(Rng& rng, Sample& sample) const {
  // One offset for all weighted draws: then an entity is drawn with exactly its chance, never
  // twice.
  const double offset = rng.Uniform();
  int least = 0;
  for (int i = 0; i < size_; ++i) {
    auto place = static_cast<int64_t>((i + rng.Uniform()) * entities_ / size_);
    if (corrects_)
      place = std::ranges::upper_bound(cumulative_, i + offset) - cumulative_.begin() - 1;
    place = std::clamp<int64_t>(place, least, entities_ - (size_ - i));
    sample.entities[i] = static_cast<int>(place);
    least = sample.entities[i] + 1;
    if (corrects_)
      sample.corrections[i] -=
          std::log(static_cast<float>(cumulative_[place + 1] - cumulative_[place]));
  }
}

void DrawNear(const Example& example, const FactIndex& facts, int most, Rng& rng,
              std::vector<int>& entities) {
  if (most == 0) return;
  const int anchor = example.question.anchor;
  const std::span<const int> tails = facts.EdgesOf(anchor, Side::kTail).answers;
  const std::span<const int> heads = facts.EdgesOf(anchor, Side::kHead).answers;
  const auto first = std::ssize(entities);
  for (int i = 0; i < most; ++i) {
    const size_t edge = rng.Below(std::ssize(tails) + std::ssize(heads));
    const int neighbour = edge < tails.size() ? tails[edge] : heads[edge - tails.size()];
    const int entity = i == 0 ? anchor : neighbour;
    if (!std::ranges::binary_search(example.AnswersIn(facts), entity)) entities.push_back(entity);
  }
  std::sort(entities.begin() + first, entities.end());
  entities.erase(std::unique(entities.begin() + first, entities.end()), entities.end());
}

}  // namespace kgserve
