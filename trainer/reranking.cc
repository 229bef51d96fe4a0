#include "trainer/reranking.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/evidence/miner.h"
#include "core/predict/features.h"
#include "trainer/logistic.h"
#include "trainer/mean.h"
#include "trainer/ranker_fit.h"

namespace kgserve {
namespace {

constexpr size_t kLeastQuestions = 100;
// As many questions as this much work of searching allows.
constexpr double kSearchWork = 1.2e12;
constexpr double kFewestSearched = 4'000;
constexpr double kMostSearched = 24'000;
// The ranker is judged on one fold of the questions, having learned from the rest. With few
// questions each fold takes a turn. If it wins, it learns from all.
constexpr size_t kFolds = 5;
constexpr size_t kFewQuestions = 3'000;
constexpr double kStandardErrorsToWin = 1.5;
constexpr size_t kPlacesCalibrated = 20;

// `plain` is the target's standing by the embedding alone, among all entities but `excluded`.
Standing StandingIn(const Pool& pool, std::span<const float> logits, const Scorer::RankTask& task,
                    Standing plain, float target_score) {
  const size_t place =
      std::ranges::find(pool.matches, task.target, &Match::entity) - pool.matches.begin();
  Standing standing = place < pool.matches.size() ? Standing() : plain;
  for (size_t i = 0; i < pool.matches.size(); ++i) {
    if (i == place || std::ranges::binary_search(task.excluded, pool.matches[i].entity)) continue;
    if (place < pool.matches.size()) {
      standing.above += logits[i] > logits[place] ? 1 : 0;
      standing.tied += logits[i] == logits[place] ? 1 : 0;
    } else {
      standing.above +=
          pool.matches[i].score <= target_score ? 1 : 0;  // The rest are there already.
      standing.tied -= pool.matches[i].score == target_score && standing.tied > 0 ? 1 : 0;
    }
  }
  return standing;
}

std::pair<int, int> KeyOf(const Question& question) { return {question.anchor, WayOf(question)}; }

std::vector<Question> QuestionsFor(const CalibrationData& data, size_t most) {
  std::vector<Question> questions;
  absl::flat_hash_set<std::pair<int, int>> seen;
  for (const Triple& fact : data.held) {
    if (fact.HasUnknown() || data.train.Contains(fact)) continue;
    for (const Side side : kSides) {
      const Question question = QuestionOf(fact, side);
      if (questions.size() < most && seen.insert(KeyOf(question)).second)
        questions.push_back(question);
    }
  }
  // The first to be met are those with many answers.
  Rng(0).Shuffle(questions);
  return questions;
}

// The pools of validation questions. Question i is in fold i % kFolds.
class Folds {
 public:
  static constexpr size_t kNone = kFolds;

  Folds(const Scorer& scorer, const RuleBook& book, std::span<const Question> questions,
        const CalibrationData& data, ThreadPool& threads)
      : questions_(questions), pools_(questions.size()), held_(data.held.begin(), data.held.end()) {
    std::ranges::sort(held_);
    for (size_t i = 0; i < questions.size(); ++i) fold_of_[KeyOf(questions[i])] = i % kFolds;
    ForEachPool(scorer, book, questions, threads, [&](size_t i, Pool& pool) {
      for (int place = 0; place < std::ssize(pool.matches); ++place) {
        if (data.truth.Contains(Completed(questions[i], pool.matches[place].entity)))
          pools_[i].answers.push_back({place});
      }
      if (i % kFolds < judged() || !pools_[i].answers.empty()) pools_[i].pool = std::move(pool);
    });
  }

  // The first so many folds each take a turn at being judged.
  size_t judged() const { return questions_.size() <= kFewQuestions ? kFolds : 1; }
  std::span<LabelledPool> pools() { return pools_; }

  // Marks the answers that count while `fold` is judged, and returns the pools to learn from.
  //
  // A fact that is judged from one side must not be learned from the other. Nor may one that an
  // earlier embedding was trained on, which is true but not held out.
  std::vector<const LabelledPool*> AllBut(size_t fold) {
    std::vector<const LabelledPool*> chosen;
    for (size_t i = 0; i < pools_.size(); ++i) {
      const bool kept_aside = i % kFolds == fold;
      for (auto& [place, teaches] : pools_[i].answers) {
        const Triple fact = Completed(questions_[i], pools_[i].pool.matches[place].entity);
        const auto twin = fold_of_.find(KeyOf(QuestionOf(fact, Opposite(questions_[i].side))));
        teaches = std::ranges::binary_search(held_, fact) &&
                  (kept_aside || twin == fold_of_.end() || twin->second != fold);
      }
      if (!kept_aside && std::ranges::any_of(pools_[i].answers, &LabelledPool::Answer::teaches))
        chosen.push_back(&pools_[i]);
    }
    return chosen;
  }

 private:
  std::span<const Question> questions_;
  std::vector<LabelledPool> pools_;
  std::vector<Triple> held_;  // Sorted.
  absl::flat_hash_map<std::pair<int, int>, size_t> fold_of_;
};

// Judges rankers on pools that they have not seen, and calibrates them there.
class Jury {
 public:
  explicit Jury(const CalibrationData& data) : data_(data), calibration_(data.train.relations()) {}

  void Hear(const RankerWeights& ranker, const Question& question, LabelledPool& labelled) {
    Pool& pool = labelled.pool;
    const std::span<const int> truth = data_.truth.Answers(question);
    const size_t known = data_.train.Answers(question).size();
    const std::vector<float> logits = pool.Judge(ranker);
    std::vector<float> scores;
    for (const Match& match : pool.matches) scores.push_back(match.score);
    double& gain = gains_.emplace_back();
    for (const LabelledPool::Answer& answer : labelled.answers) {
      if (!answer.teaches) continue;
      const int place = answer.place;
      const auto reciprocal = [&](std::span<const float> order) {
        return 1 /
               StandingIn(pool, order, {question, truth, pool.matches[place].entity}, {}, 0).Rank();
      };
      plain_ += reciprocal(scores);
      gain += reciprocal(logits) - reciprocal(scores);
    }
    answers_ += static_cast<int64_t>(truth.size() - known);

    const std::vector<Match> leaders = Leaders(pool.matches, logits, kPlacesCalibrated);
    if (leaders.empty()) return;
    for (const Field field(leaders, known); const auto [entity, logit] : leaders)
      calibration_.Add(question.relation, field.FeaturesOf(logit),
                       std::ranges::binary_search(truth, entity));
  }

  // Returns whether re-ranking clearly wins.
  bool Decide(FittedEvidence& fitted) const {
    fitted.answers = answers_;
    fitted.plain_mrr = plain_ / static_cast<double>(answers_);
    fitted.reranked_mrr =
        std::reduce(gains_.begin(), gains_.end(), plain_) / static_cast<double>(answers_);
    if (const Mean gain = MeanOf(gains_); !(gain.value > kStandardErrorsToWin * gain.error))
      return false;
    fitted.confidence = calibration_.Solve();
    return true;
  }

 private:
  const CalibrationData& data_;
  LogisticFit calibration_;
  std::vector<double> gains_;  // By question, since its answers rise and fall together.
  double plain_ = 0;
  int64_t answers_ = 0;
};

}  // namespace

std::string FittedEvidence::MoveInto(ModelFile& file, Json& metrics) && {
  std::string line = fmt::format("mined {} rules", WithCommas(std::ssize(evidence.rules)));
  if (answers > 0) {
    metrics["rerank"] = {{"answers", answers},
                         {"plain_mrr", Rounded(plain_mrr)},
                         {"reranked_mrr", Rounded(reranked_mrr)},
                         {"kept", evidence.ranker.has_value()}};
    line += fmt::format(
        "; on {} validation answers kept aside, re-ranking takes MRR from {:.4f} to {:.4f}{}",
        WithCommas(answers), plain_mrr, reranked_mrr,
        evidence.ranker ? "" : ", which is no clear gain, so it is left out");
  }
  file.evidence = std::move(evidence);
  file.calibration.reranked = std::move(confidence);
  return line;
}

FittedEvidence FitEvidence(const Scorer& scorer, const CalibrationData& data, ThreadPool& threads) {
  FittedEvidence fitted = {{MineRules(data.train, MiningPlan::For(data.train), threads)}};
  const std::vector<Question> questions =
      QuestionsFor(data, static_cast<size_t>(std::clamp(kSearchWork / scorer.ExactWork(),
                                                        kFewestSearched, kMostSearched)));
  if (questions.size() < kLeastQuestions) return fitted;

  Folds folds(scorer, RuleBook(fitted.evidence.rules, data.train), questions, data, threads);
  if (folds.AllBut(Folds::kNone).size() < kLeastQuestions) return fitted;

  Matrix scaling = StandardizeAll(folds.pools());
  const int ways = 2 * data.train.relations();
  Jury jury(data);
  for (size_t fold = 0; fold < folds.judged(); ++fold) {
    std::vector<const LabelledPool*> lessons = folds.AllBut(fold);
    if (lessons.empty()) return fitted;
    const RankerWeights ranker = FitRanker(std::move(lessons), ways, threads);
    for (size_t i = fold; i < questions.size(); i += kFolds)
      jury.Hear(ranker, questions[i], folds.pools()[i]);
  }
  if (!jury.Decide(fitted)) return fitted;
  fitted.evidence.ranker = FitRanker(folds.AllBut(Folds::kNone), ways, threads);
  fitted.evidence.ranker->scaling = std::move(scaling);
  return fitted;
}

Ranks ServedRanks(const Scorer& scorer, const RuleBook& book, const RankerWeights* ranker,
                  std::span<const Triple> triples, const FactIndex& truth, ThreadPool& threads) {
  const auto rank_all = [&](std::span<const Scorer::RankTask> tasks) {
    std::vector<Standing> standings = scorer.Rank(tasks);
    std::vector<std::array<Match, 2>> pairs(tasks.size());  // The target and the anchor.
    std::vector<Scorer::ScoreTask> scorings;
    for (size_t i = 0; i < tasks.size(); ++i) {
      pairs[i] = {{{tasks[i].target, 0}, {tasks[i].question.anchor, 0}}};
      scorings.push_back({tasks[i].question, pairs[i]});
    }
    scorer.Score(scorings);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const auto [target, anchor] = pairs[i];
      const bool dropped = !book.facts().HasSelfLoops(tasks[i].question.relation) &&
                           !std::ranges::binary_search(tasks[i].excluded, anchor.entity);
      if (dropped && anchor.score > target.score && standings[i].above > 0) --standings[i].above;
    }
    if (ranker == nullptr) return standings;
    ForEachPool(scorer, book, QuestionsOf(tasks), threads, [&](size_t i, Pool& pool) {
      // A target that is never listed, such as a known fact, keeps its standing.
      if (FilterFor(tasks[i].question, book.facts(), false).Allows(tasks[i].target))
        standings[i] =
            StandingIn(pool, pool.Judge(*ranker), tasks[i], standings[i], pairs[i][0].score);
    });
    return standings;
  };
  return RanksOf(rank_all, triples, truth);
}

}  // namespace kgserve
