#include "trainer/calibrate.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/base/reservoir.h"
#include "core/base/status.h"
#include "core/graph/roles.h"
#include "core/predict/features.h"
#include "trainer/logistic.h"

namespace kgserve {
namespace {

constexpr size_t kLeastHeld = 50;
constexpr size_t kMostHeld = 20'000;
// Each kind of search gets as many questions as this much work allows.
constexpr double kSearchWork = 4e11;
constexpr double kLeastQuestions = 1'000;
constexpr double kMostQuestions = 6'000;

constexpr double kPlausibilityShrinkage = 2;  // By cross-validation on CoDEx's validation splits.
constexpr int kCorruptions = 2;               // Of each end of a fact.
constexpr int kRivalRelations = 12;
// Beyond the field, a few places stand for the rest of a long list.
constexpr std::array kDeepPlaces = {13, 19, 29};

class Calibrator {
 public:
  Calibrator(const Scorer& scorer, const CalibrationData& data, std::vector<Triple> held)
      : scorer_(scorer),
        train_(data.train),
        truth_(data.truth),
        roles_(data.train),
        held_(std::move(held)),
        questions_(static_cast<size_t>(
            std::clamp(kSearchWork / scorer.ExactWork(), kLeastQuestions, kMostQuestions))) {}

  // True and false triples count the same in all, however many there are of each.
  Matrix Plausibility(std::vector<Triple> negatives) {
    if (negatives.empty()) negatives = Corruptions();
    LogisticFit fit(train_.relations(), kPlausibilityShrinkage);
    AddTriples(held_, true, 1, fit);
    AddTriples(negatives, false,
               static_cast<double>(held_.size()) / static_cast<double>(negatives.size()), fit);
    return fit.Solve();
  }

  Matrix Relation() {
    const int relations = train_.relations();
    const int rivals = std::min(relations, kRivalRelations);
    const auto facts = std::span(held_).first(std::min(held_.size(), questions_));
    std::vector<Triple> negatives;
    for (const auto [head, relation, tail] : facts) {
      const auto start = static_cast<int>(rng_.Below(relations));
      for (int i = 0; i < rivals; ++i) {
        const Triple rival = {head, (start + i * relations / rivals) % relations, tail};
        if (truth_.Admits(rival) && !truth_.Contains(rival)) negatives.push_back(rival);
      }
    }
    LogisticFit fit(relations);
    AddTriples(facts, true, 1, fit);
    AddTriples(negatives, false, static_cast<double>(relations) / rivals, fit);
    return fit.Solve();
  }

  // A question counts once, however many held-out answers it has.
  Matrix Confidence(Side side) {
    Reservoir<Asked> sample(questions_, Rng(rng_.Next()));
    absl::flat_hash_set<std::pair<int, int>> seen;
    for (const Triple& fact : held_) {
      const Question question = QuestionOf(fact, side);
      if (seen.emplace(question.anchor, question.relation).second) sample.Offer({question, 1});
    }
    LogisticFit fit(train_.relations());
    AddAnswers(sample.items(), kDeepPlaces.back() + 1, 1, fit);
    return fit.Solve();
  }

  // Few of the questions that discovery asks have a held-out answer, so they are sampled apart.
  Matrix Discovery() {
    std::array<Reservoir<Asked>, 2> samples = {
        {{questions_, Rng(rng_.Next())}, {questions_ / 2, Rng(rng_.Next())}}};
    for (int relation = 0; relation < train_.relations(); ++relation) {
      for (const auto [entity, affinity] : roles_.Prospects(relation)) {
        const Question question = {entity, relation, Side::kTail};
        samples[truth_.Answers(question).size() > train_.Answers(question).size() ? 1 : 0].Offer(
            {question, affinity});
      }
    }
    LogisticFit fit(train_.relations());
    for (Reservoir<Asked>& sample : samples)
      AddAnswers(sample.items(), Field::kSize, sample.Weight() / samples[1].Weight(), fit);
    return fit.Solve();
  }

 private:
  struct Asked {
    Question question;
    float affinity;
  };

  // Each has one end replaced by another entity that stands at that end of the relation.
  std::vector<Triple> Corruptions() {
    std::vector<Triple> corrupted;
    for (const Triple& fact : held_) {
      for (int i = 0; i < 2 * kCorruptions; ++i) {
        const Side side = kSides[i % 2];
        const std::span<const int> players = roles_.Players(fact.relation, side);
        const auto entity =
            static_cast<int>(rng_.Below(players.empty() ? train_.entities() : std::ssize(players)));
        const Triple triple =
            Completed(QuestionOf(fact, side), players.empty() ? entity : players[entity]);
        if (truth_.Admits(triple) && !truth_.Contains(triple)) corrupted.push_back(triple);
      }
    }
    return corrupted;
  }

  void AddTriples(std::span<const Triple> triples, bool positive, double weight,
                  LogisticFit& fit) const {
    for (size_t i = 0; const TripleFeatures& features : FeaturesOf(triples, scorer_, train_))
      fit.Add(triples[i++].relation, features, positive, weight);
  }

  void AddAnswers(std::span<const Asked> sample, int k, double weight, LogisticFit& fit) const {
    std::vector<Scorer::TopKTask> tasks;
    for (const Asked& asked : sample)
      tasks.push_back({asked.question, FilterFor(asked.question, train_, false), k});
    const std::vector<Ranking> rankings = scorer_.TopK(tasks);
    for (size_t i = 0; i < sample.size(); ++i) {
      const auto& [question, affinity] = sample[i];
      const std::vector<Match>& matches = rankings[i].matches;
      if (matches.empty()) continue;
      const Field field(matches, train_.Answers(question).size(), affinity);
      for (int place = 0; place < std::ssize(matches); ++place) {
        if (place >= Field::kSize && std::ranges::count(kDeepPlaces, place) == 0) continue;
        fit.Add(question.relation, field.FeaturesOf(matches[place].score),
                truth_.Contains(Completed(question, matches[place].entity)), weight);
      }
    }
  }

  const Scorer& scorer_;
  const FactIndex& train_;
  const FactIndex& truth_;
  const Roles roles_;
  const std::vector<Triple> held_;
  const size_t questions_;
  Rng rng_{0};
};

}  // namespace

Calibration Calibrate(const Scorer& scorer, const CalibrationData& data) {
  std::vector<Triple> held;
  for (const Triple& fact : data.held) {
    if (held.size() < kMostHeld && !fact.HasUnknown() && !data.train.Contains(fact))
      held.push_back(fact);
  }
  if (held.size() < kLeastHeld) return {};
  Calibrator calibrator(scorer, data, std::move(held));
  return {.plausibility = calibrator.Plausibility({data.negatives.begin(), data.negatives.end()}),
          .relation = calibrator.Relation(),
          .tail = calibrator.Confidence(Side::kTail),
          .head = calibrator.Confidence(Side::kHead),
          .discovery = calibrator.Discovery()};
}

absl::Status VetNegatives(const FactIndex& truth, std::vector<Triple>& negatives) {
  const int64_t given = std::ssize(negatives);
  std::erase_if(negatives, [&](const Triple& t) {
    return t.HasUnknown() || truth.Contains(t) || !truth.Admits(t);
  });
  if (given == 0 || std::ssize(negatives) >= LogisticFit::kLeastOfEachLabel)
    return absl::OkStatus();
  return InvalidArgument(
      "--valid-negatives needs at least {} false triples, and has {} that count{}; without it, "
      "false triples are made up",
      LogisticFit::kLeastOfEachLabel, negatives.size(),
      given > std::ssize(negatives) ? " (the rest are facts or self-loops, or have unknown labels)"
                                    : "");
}

std::string Describe(const Calibration& calibration) {
  const bool confidence = calibration.tail.rows() + calibration.head.rows() > 0;
  if (calibration.plausibility.rows() == 0) {
    return confidence
               ? "calibrated confidence; too few triples are false to give plausibility"
               : "too few validation triples to calibrate on, so answers will have scores alone";
  }
  return confidence
             ? "calibrated confidence and plausibility"
             : "calibrated plausibility; too few validation answers rank well to give confidence";
}

}  // namespace kgserve
