#include "shard/answer.h"

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/store/model_file.h"

namespace kgserve {
namespace {

using Request = wire::AskRequest;
using Result = wire::AskResponse::Result;

template <typename T>
std::span<const T> SpanOf(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

Scorer::TopKTask TaskOf(const Request& request, const Request::Task& task) {
  Filter filter;
  if (task.has_excluded()) filter.excluded = SpanOf(request.lists(task.excluded()).entities());
  if (task.has_only()) filter.only = SpanOf(request.lists(task.only()).entities());
  if (task.has_also_excluded()) filter.also_excluded = task.also_excluded();
  return {{kUnknown, task.relation(), task.asks_for_head() ? Side::kHead : Side::kTail},
          filter,
          task.k(),
          static_cast<Search>(task.search()),
          task.effort(),
          SpanOf(task.row())};
}

void SetMatches(std::span<const Match> matches, Result& result) {
  for (const auto [entity, score] : matches) {
    result.add_entities(entity);
    result.add_values(score);
  }
}

void Rank(const Scorer& scorer, const Request& request, std::span<const Scorer::TopKTask> asked,
          wire::AskResponse& response) {
  std::vector<Scorer::RankTask> tasks;
  for (int i = 0; const Scorer::TopKTask& task : asked) {
    tasks.push_back({task.question, task.filter.excluded, task.filter.also_excluded, task.row,
                     request.tasks(i++).score()});
  }
  for (const auto [above, tied] : scorer.Rank(tasks)) {
    Result& result = *response.add_results();
    result.set_above(above);
    result.set_tied(tied);
  }
}

void Score(const Scorer& scorer, std::span<const Scorer::TopKTask> asked,
           wire::AskResponse& response) {
  std::vector<std::vector<Match>> lists(asked.size());
  std::vector<Scorer::ScoreTask> tasks;
  for (size_t i = 0; i < asked.size(); ++i) {
    for (const int entity : *asked[i].filter.only) lists[i].push_back({entity, 0});
    tasks.push_back({asked[i].question, lists[i], asked[i].row});
  }
  scorer.Score(tasks);
  for (const std::vector<Match>& matches : lists) {
    Result& result = *response.add_results();
    for (const Match& match : matches) result.add_values(match.score);
  }
}

}  // namespace

absl::Status CheckAsk(const Scorer& scorer, const Request& request) {
  const auto below = [](int value, int end) { return value >= 0 && value < end; };
  const bool fetches = request.operation() == Request::FETCH;
  const bool looks_up = fetches || request.operation() == Request::SCORE;
  const auto list_fits = [&](const Request::List& list) {
    const std::span<const int> entities = SpanOf(list.entities());
    return std::ranges::all_of(entities, [&](int e) { return below(e, scorer.entities()); }) &&
           (looks_up || std::ranges::is_sorted(entities));
  };
  const auto task_fits = [&](const Request::Task& task) {
    const auto sound = [](float value) { return std::abs(value) <= kMaxWeight * kMaxWeight; };
    return (fetches || task.row_size() == scorer.model().layout().entity_width) &&
           std::ranges::all_of(SpanOf(task.row()), sound) &&
           below(task.relation(), scorer.relations()) &&
           (!task.has_excluded() || below(task.excluded(), request.lists_size())) &&
           (task.has_only() ? below(task.only(), request.lists_size()) : !looks_up) &&
           below(task.also_excluded(), scorer.entities()) && task.k() > 0 &&
           below(task.search(), static_cast<int>(Search::kApproximate) + 1) && task.effort() > 0;
  };
  if (Request::Operation_IsValid(request.operation()) &&
      std::all_of(request.lists().begin(), request.lists().end(), list_fits) &&
      std::all_of(request.tasks().begin(), request.tasks().end(), task_fits))
    return absl::OkStatus();
  return InvalidArgument("the request does not fit the shard's model");
}

void Answer(const Scorer& scorer, const Request& request, wire::AskResponse& response) {
  std::vector<Scorer::TopKTask> tasks;
  for (const Request::Task& task : request.tasks()) tasks.push_back(TaskOf(request, task));
  switch (request.operation()) {
    case Request::TOP_K:
      for (const Ranking& ranking : scorer.TopK(tasks)) {
        Result& result = *response.add_results();
        SetMatches(ranking.matches, result);
        result.set_approximate(!ranking.exact);
      }
      return;
    case Request::RANK:
      return Rank(scorer, request, tasks, response);
    case Request::SCORE:
      return Score(scorer, tasks, response);
    case Request::NEAREST:
      for (const Scorer::TopKTask& task : tasks)
        SetMatches(scorer.Nearest(task.row, task.filter, task.k), *response.add_results());
      return;
    default:
      for (const Scorer::TopKTask& task : tasks) {
        google::protobuf::RepeatedField<float>& values = *response.add_results()->mutable_values();
        const Scorer::Rows rows = scorer.Fetch(*task.filter.only);
        for (const ConstRow row : rows.of) values.Add(row.begin(), row.end());
      }
  }
}

}  // namespace kgserve
