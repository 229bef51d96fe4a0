#include "core/predict/features.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kgserve {
namespace {

// A query's typical score is its mean over this many entities, evenly spread.
constexpr int kBystanders = 16;

constexpr TripleFeatures kTripleStandIn = {0, 0, 0.5F, 0, 0, 0, 0.5F, 0, 0};
constexpr AnswerFeatures kAnswerStandIn = {0, 1, 0, 0, 0, 0, 0, 0, 0, 1};

template <typename Features>
float LogitOr(const Features& stand_in, const Matrix& weights, int relation,
              const Features& features) {
  const float* row = weights.rows() > 0 ? weights[relation].data() : stand_in.data();
  return std::inner_product(features.begin(), features.end(), row, 0.0F);
}

// `matches` are the answer, then the bystanders.
std::array<float, 4> OneSide(std::span<const Match> matches, std::span<const int> known) {
  const auto [answer, score] = matches[0];
  float typical = 0;
  for (const Match& match : matches.subspan(1)) typical += match.score / kBystanders;
  const auto others =
      static_cast<float>(known.size() - (std::ranges::binary_search(known, answer) ? 1 : 0));
  return {score, score - typical, std::log1p(others), others == 0 ? 1.0F : 0.0F};
}

}  // namespace

std::vector<TripleFeatures> FeaturesOf(std::span<const Triple> triples, const Scorer& scorer,
                                       const FactIndex& known) {
  using Matches = std::array<Match, 1 + kBystanders>;
  Matches bystanders = {};
  for (int i = 0; i < kBystanders; ++i)
    bystanders[1 + i].entity =
        static_cast<int>(int64_t{known.entities()} * (2 * i + 1) / (2 * kBystanders));

  std::vector<Matches> matches(triples.size(), bystanders);
  std::vector<Scorer::ScoreTask> tasks(triples.size());
  std::vector<TripleFeatures> features(triples.size(), {1});
  // A side at a time, so that a network rounds a lone triple's query as it does a lone question's.
  for (const Side side : kSides) {
    for (size_t i = 0; i < triples.size(); ++i) {
      matches[i][0].entity = AnswerOf(triples[i], side);
      tasks[i] = {QuestionOf(triples[i], side), matches[i]};
    }
    scorer.Score(tasks);
    for (size_t i = 0; i < triples.size(); ++i) {
      std::ranges::copy(OneSide(matches[i], known.Answers(tasks[i].question)),
                        &features[i][side == Side::kTail ? 1 : 5]);
    }
  }
  return features;
}

Field::Field(std::span<const Match> best, size_t known_answers, float affinity)
    : best_(best.first(std::min<size_t>(kSize, best.size()))),
      log_known_(std::log1p(static_cast<float>(known_answers))),
      log_affinity_(std::log(std::max(affinity, 0.05F))) {
  float total = 0;
  for (const Match& match : best_) total += std::exp(match.score - best_[0].score);
  log_total_ = best_[0].score + std::log(total);
}

AnswerFeatures Field::FeaturesOf(float score) const {
  static const std::array<float, kSize + 1> kLogRanks = [] {
    std::array<float, kSize + 1> logs;
    for (int i = 0; i <= kSize; ++i) logs[i] = std::log1p(static_cast<float>(i));
    return logs;
  }();
  const auto above =
      std::ranges::count_if(best_, [&](const Match& match) { return match.score > score; });
  const float log_share = score - log_total_;
  return {1,
          log_share,
          score,
          kLogRanks[above],
          above == 0 ? score - best_[best_.size() > 1 ? 1 : 0].score : 0,  // The winner's lead.
          std::min(0.0F, score - best_.back().score),
          log_known_,
          log_known_ == 0 ? 1.0F : 0.0F,
          log_known_ * kLogRanks[above],
          log_affinity_};
}

float Sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

float Logit(const Matrix& weights, int relation, const TripleFeatures& features) {
  return LogitOr(kTripleStandIn, weights, relation, features);
}

float Logit(const Matrix& weights, int relation, const AnswerFeatures& features) {
  return LogitOr(kAnswerStandIn, weights, relation, features);
}

float Descent::To(float score) {
  const auto pass = [&](float at) {
    least_ = std::min(least_, Logit(weights_, relation_, field_.FeaturesOf(at)));
  };
  // Between two of the field's scores the logit is linear, so its least is at an end.
  for (; !ahead_.empty() && ahead_[0].score > score; ahead_ = ahead_.subspan(1)) {
    pass(ahead_[0].score);
    pass(std::nextafter(ahead_[0].score, score));
  }
  pass(score);
  return least_;
}

}  // namespace kgserve
