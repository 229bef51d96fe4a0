#include "shard/sharded_scorer.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "core/base/program.h"
#include "core/kernels/rows.h"

namespace kgserve {
namespace {

using Request = wire::AskRequest;

// A round of requests ends once it has about this many values: of rows, of lists and of answers.
constexpr int64_t kRoundValues = 1 << 21;
constexpr int64_t kTaskValues = 64;

void Expect(bool holds) {
  if (!holds) throw Abandoned{absl::InternalError("a shard's answer does not fit the request")};
}

// One request for each part, with entities turned into that part's places.
class Round {
 public:
  Round(const Partition& partition, Request::Operation operation)
      : partition_(partition), requests_(partition.parts()), needed_(partition.parts()) {
    for (Request& request : requests_) request.set_operation(operation);
  }

  bool full() const { return values_ >= kRoundValues; }

  void Add(const Scorer::TopKTask& task, ConstRow row, float score) {
    const Filter& filter = task.filter;
    Request::Task common;
    common.mutable_row()->Add(row.begin(), row.end());
    common.set_relation(task.question.relation);
    common.set_asks_for_head(task.question.side == Side::kHead);
    if (!filter.excluded.empty()) common.set_excluded(ListOf(filter.excluded));
    if (filter.only) common.set_only(ListOf(*filter.only));
    common.set_k(task.k);
    common.set_search(static_cast<int>(task.search));
    common.set_effort(task.effort);
    common.set_score(score);
    values_ += kTaskValues + std::ssize(row) + task.k;

    for (int part = 0; part < partition_.parts(); ++part) {
      Request& request = requests_[part];
      Request::Task& own = *request.add_tasks() = common;
      if (filter.also_excluded != kUnknown && partition_.Owner(filter.also_excluded) == part)
        own.set_also_excluded(partition_.Place(filter.also_excluded));
      if (!filter.only || request.lists(own.only()).entities_size() > 0) needed_[part] = true;
    }
  }

  std::span<Request> Finish() {
    for (int part = 0; part < partition_.parts(); ++part) {
      if (!needed_[part]) requests_[part].clear_tasks();
    }
    return requests_;
  }

 private:
  // Many tasks may share a long list, such as the members of a type. It is sent once.
  int ListOf(std::span<const int> entities) {
    const auto [found, fresh] =
        lists_.try_emplace(std::pair(entities.data(), entities.size()), requests_[0].lists_size());
    if (!fresh) return found->second;
    for (Request& request : requests_) request.add_lists();
    for (const int entity : entities) {
      requests_[partition_.Owner(entity)]
          .mutable_lists(found->second)
          ->add_entities(partition_.Place(entity));
    }
    values_ += std::ssize(entities);
    return found->second;
  }

  const Partition& partition_;
  std::vector<Request> requests_;
  std::vector<bool> needed_;
  absl::flat_hash_map<std::pair<const int*, size_t>, int> lists_;
  int64_t values_ = 0;
};

}  // namespace

void ShardedScorer::Ask(Operation operation, std::span<const TopKTask> tasks, Merge merge,
                        std::span<const Match> scores) const {
  std::vector<int> anchors;
  for (const TopKTask& task : tasks) {
    if (task.question.anchor != kUnknown) anchors.push_back(task.question.anchor);
  }
  const Rows rows = Fetch(anchors);
  auto next_row = rows.of.begin();

  for (size_t first = 0, end = 0; first < tasks.size(); first = end) {
    Round round(partition_, operation);
    for (; end < tasks.size() && !round.full(); ++end) {
      round.Add(tasks[end], tasks[end].question.anchor != kUnknown ? *next_row++ : tasks[end].row,
                scores.empty() ? 0 : scores[end].score);
    }
    const std::span<Request> requests = round.Finish();
    const absl::StatusOr<std::vector<wire::AskResponse>> responses = transport_(requests);
    if (!responses.ok()) throw Abandoned{responses.status()};
    for (int part = 0; part < partition_.parts(); ++part) {
      const wire::AskResponse& response = (*responses)[part];
      Expect(response.results_size() == requests[part].tasks_size());
      for (int i = 0; i < response.results_size(); ++i) merge(first + i, part, response.results(i));
    }
  }
}

std::vector<Ranking> ShardedScorer::Best(Operation operation,
                                         std::span<const TopKTask> tasks) const {
  std::vector<Ranking> rankings(tasks.size());
  Ask(operation, tasks, [&](size_t task, int part, const Result& result) {
    Ranking& ranking = rankings[task];
    Expect(result.entities_size() == result.values_size());
    for (int i = 0; const int place : result.entities()) {
      Expect(place >= 0 && place < partition_.Size(part));
      ranking.matches.push_back({partition_.EntityAt(part, place), result.values(i++)});
    }
    KeepBest(tasks[task].k, ranking.matches);
    ranking.exact &= !result.approximate();
  });
  return rankings;
}

void ShardedScorer::LookUp(Operation operation, std::span<const TopKTask> tasks, int width,
                           absl::FunctionRef<void(size_t, int, ConstRow)> take) const {
  Ask(operation, tasks, [&](size_t task, int part, const Result& result) {
    ConstRow values(result.values().data(), result.values_size());
    for (int i = 0; const int entity : *tasks[task].filter.only) {
      if (partition_.Owner(entity) == part) {
        Expect(std::ssize(values) >= width);
        take(task, i, values.first(width));
        values = values.subspan(width);
      }
      ++i;
    }
  });
}

Scorer::Rows ShardedScorer::Fetch(std::span<const int> entities) const {
  const int width = model().layout().entity_width;
  Rows rows = {{}, {static_cast<int>(entities.size()), width}};
  const int most = static_cast<int>(kRoundValues / width);
  for (int first = 0; first < rows.copies.rows(); first += most) {
    const Filter some = {.only =
                             entities.subspan(first, std::min(most, rows.copies.rows() - first))};
    LookUp(Request::FETCH, {{{{kUnknown, 0, Side::kTail}, some, 1}}}, width,
           [&](size_t, int i, ConstRow row) { Convert(row, rows.copies[first + i]); });
  }
  for (int i = 0; i < rows.copies.rows(); ++i) rows.of.push_back(rows.copies[i]);
  return rows;
}

std::vector<Ranking> ShardedScorer::TopK(std::span<const TopKTask> tasks) const {
  return Best(Request::TOP_K, tasks);
}

std::vector<Match> ShardedScorer::Nearest(ConstRow row, const Filter& filter, int k) const {
  const TopKTask task = {
      .question = {kUnknown, 0, Side::kTail}, .filter = filter, .k = k, .row = row};
  return Best(Request::NEAREST, {&task, 1})[0].matches;
}

void ShardedScorer::Score(std::span<const ScoreTask> tasks) const {
  std::vector<std::vector<int>> lists;
  std::vector<TopKTask> asked;
  for (const auto& [question, matches, row] : tasks) {
    const Filter wanted = {.only = lists.emplace_back(EntitiesOf(matches))};
    asked.push_back({.question = question, .filter = wanted, .k = 1, .row = row});
  }
  LookUp(Request::SCORE, asked, 1,
         [&](size_t task, int i, ConstRow score) { tasks[task].matches[i].score = score[0]; });
}

std::vector<Standing> ShardedScorer::Rank(std::span<const RankTask> tasks) const {
  std::vector<Match> targets(tasks.size());
  std::vector<ScoreTask> unscored;
  std::vector<TopKTask> asked;
  for (size_t i = 0; const auto& [question, excluded, target, row, score] : tasks) {
    targets[i] = {target, score.value_or(0)};
    if (!score) unscored.push_back({question, {&targets[i], 1}, row});
    asked.push_back({.question = question, .filter = {excluded, target}, .k = 1, .row = row});
    ++i;
  }
  Score(unscored);
  std::vector<Standing> standings(tasks.size());
  const auto add = [&](size_t task, int /*part*/, const Result& result) {
    standings[task].above += result.above();
    standings[task].tied += result.tied();
  };
  Ask(Request::RANK, asked, add, targets);
  return standings;
}

}  // namespace kgserve
