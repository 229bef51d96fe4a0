#include "trainer/evaluate.h"

#include <algorithm>
#include <vector>

#include "trainer/mean.h"

namespace kgserve {
namespace {

class FrequencyRanker {
 public:
  explicit FrequencyRanker(const FactIndex& train) : train_(train) {
    for (const Side side : kSides) {
      auto& counts = sorted_counts_[static_cast<int>(side)];
      counts.resize(train.relations());
      train.ForEachQuestion(Opposite(side),
                            [&](const Question& question, std::span<const int> anchors) {
                              counts[question.relation].push_back(anchors.size());
                            });
      for (std::vector<size_t>& of_relation : counts) std::ranges::sort(of_relation);
    }
  }

  Standing Rank(const Scorer::RankTask& task) const {
    const Question& question = task.question;
    const auto count_of = [&](int entity) {
      return train_.Answers({entity, question.relation, Opposite(question.side)}).size();
    };
    const size_t count = count_of(task.target);
    const std::vector<size_t>& counts =
        sorted_counts_[static_cast<int>(question.side)][question.relation];
    const auto [first, last] = std::equal_range(counts.begin(), counts.end(), count);
    Standing standing = {
        .above = counts.end() - last,
        .tied = (count > 0 ? last - first : train_.entities() - std::ssize(counts)) - 1};
    for (const int entity : task.excluded) {
      if (entity == task.target) continue;
      const size_t other = count_of(entity);
      standing.above -= other > count ? 1 : 0;
      standing.tied -= other == count ? 1 : 0;
    }
    return standing;
  }

 private:
  const FactIndex& train_;
  // By side and relation: how often each entity that ever answers does so.
  std::array<std::vector<std::vector<size_t>>, 2> sorted_counts_;
};

}  // namespace

Metrics Summarize(std::span<const double> ranks) {
  const auto hits_at = [&](int k) {
    return MeanOf(ranks, [k](double rank) { return rank <= k ? 1 : 0; }).value;
  };
  const Mean mrr = MeanOf(ranks, [](double rank) { return 1 / rank; });
  return {.mrr = mrr.value,
          .mrr_error = mrr.error,
          .mean_rank = MeanOf(ranks).value,
          .hits_at_1 = hits_at(1),
          .hits_at_3 = hits_at(3),
          .hits_at_10 = hits_at(10)};
}

Ranks RanksOf(Ranker ranker, std::span<const Triple> triples, const FactIndex& truth) {
  std::vector<Scorer::RankTask> tasks;
  for (const Side side : kSides) {
    for (const Triple& triple : triples) {
      if (triple.HasUnknown()) continue;
      const Question question = QuestionOf(triple, side);
      tasks.push_back({question, truth.Answers(question), AnswerOf(triple, side)});
    }
  }
  const std::vector<Standing> standings = ranker(tasks);
  const Standing chance = {.tied = truth.entities() - 1};
  Ranks ranks;
  for (size_t next = 0; std::vector<double> & of_side : ranks) {
    for (const Triple& triple : triples)
      of_side.push_back((triple.HasUnknown() ? chance : standings[next++]).Rank());
  }
  return ranks;
}

Ranks RanksOf(const Scorer& scorer, std::span<const Triple> triples, const FactIndex& truth) {
  return RanksOf([&](std::span<const Scorer::RankTask> tasks) { return scorer.Rank(tasks); },
                 triples, truth);
}

Evaluation Evaluate(const Ranks& ranks, std::span<const Triple> triples) {
  std::vector<double> all;
  std::vector<double> known;
  for (const std::vector<double>& of_side : ranks) {
    for (size_t i = 0; i < triples.size(); ++i) {
      all.push_back(of_side[i]);
      if (!triples[i].HasUnknown()) known.push_back(of_side[i]);
    }
  }
  return {.triples = std::ssize(triples),
          .unknown_triples = std::ssize(triples) - std::ssize(known) / 2,
          .overall = Summarize(all),
          .tail = Summarize(ranks[0]),
          .head = Summarize(ranks[1]),
          .without_unknown = Summarize(known)};
}

Ranks BaselineRanks(const FactIndex& train, std::span<const Triple> triples,
                    const FactIndex& truth) {
  const FrequencyRanker ranker(train);
  const auto rank_all = [&](std::span<const Scorer::RankTask> tasks) {
    std::vector<Standing> standings;
    for (const Scorer::RankTask& task : tasks) standings.push_back(ranker.Rank(task));
    return standings;
  };
  return RanksOf(rank_all, triples, truth);
}

}  // namespace kgserve
