// What calibration sees of a triple or an answer. Raw scores compare only within one query, so each
// is set beside its query's other scores, and beside what the graph already says.
//
// Fitted weights are stored in model files, so a feature may never change its meaning.

#ifndef KGSERVE_CORE_PREDICT_FEATURES_H_
#define KGSERVE_CORE_PREDICT_FEATURES_H_

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "core/predict/scorer.h"
#include "core/store/calibration.h"

namespace kgserve {

using TripleFeatures = std::array<float, kTripleFeatures>;
using AnswerFeatures = std::array<float, kAnswerFeatures>;

// Scores each triple from both sides, with no search.
std::vector<TripleFeatures> FeaturesOf(std::span<const Triple> triples, const Scorer& scorer,
                                       const FactIndex& known);

// The score of the tail as an answer to (head, relation, ?).
inline float TailScore(const TripleFeatures& features) { return features[1]; }

// The best unknown answers to a question, with no other filter. Every answer is judged beside them,
// whatever list it is on, so its confidence does not depend on k or on a restriction.
class Field {
 public:
  static constexpr int kSize = 10;

  // `best` is not empty, and must outlive the field. `affinity` is Roles', for discovery.
  Field(std::span<const Match> best, size_t known_answers, float affinity = 1);

  std::span<const Match> best() const { return best_; }
  AnswerFeatures FeaturesOf(float score) const;

 private:
  std::span<const Match> best_;
  float log_total_;
  float log_known_;
  float log_affinity_;
};

float Sigmoid(float logit);

// The logit of a calibration's row. For a model that lacks the calibration it is a stand-in, which
// ranks sensibly across queries but is no chance.
float Logit(const Matrix& weights, int relation, const TripleFeatures& features);
float Logit(const Matrix& weights, int relation, const AnswerFeatures& features);

// The logits of a list's answers. A fitted logit may rise here and there as the score falls, so
// each is the least that any score as high would get, whether or not the list has such an answer.
class Descent {
 public:
  Descent(const Field& field, const Matrix& weights, int relation)
      : field_(field), weights_(weights), relation_(relation), ahead_(field.best()) {}

  // Scores must not rise from one call to the next.
  float To(float score);

 private:
  const Field& field_;
  const Matrix& weights_;
  int relation_;
  std::span<const Match> ahead_;
  float least_ = INFINITY;
};

// Nothing if the calibration is absent.
inline std::optional<float> Chance(const Matrix& weights, float logit) {
  return weights.rows() > 0 ? std::optional(Sigmoid(logit)) : std::nullopt;
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_FEATURES_H_
