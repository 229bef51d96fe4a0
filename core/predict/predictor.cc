#include "core/predict/predictor.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

absl::StatusOr<int> Lookup(const Vocabulary& vocabulary, std::string_view role,
                           std::string_view label) {
  if (label.empty()) return InvalidArgument("the {} is empty", role);
  const int id = vocabulary.Find(label);
  if (id == kUnknown) return NotFound("unknown {} {}", role, Quoted(label));
  return id;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Predictor>> Predictor::Load(const std::string& path,
                                                           ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, LoadModel(path, pool));
  return std::make_unique<Predictor>(std::move(file), pool);
}

Predictor::Predictor(ModelFile file, ThreadPool& pool)
    : file_(std::move(file)),
      known_(file_.labels.entities.size(), file_.labels.relations.size(),
             {file_.train, file_.valid}, pool),
      scorer_(*file_.model, file_.spec.reciprocal, file_.weights, pool) {
  file_.train = std::vector<Triple>();
  file_.valid = std::vector<Triple>();
  if (file_.index) scorer_.UseIndex(*file_.index);
}

absl::StatusOr<Scorer::TopKTask> Predictor::Resolve(const Request& request,
                                                    std::vector<int>& candidates) const {
  const auto& [head, relation, tail] = request.pattern;
  if (head.empty() == tail.empty()) {
    return InvalidArgument("ask for either the head or the tail, and give the other two");
  }
  if (request.k < 1) return InvalidArgument("k must be positive, not {}", request.k);
  const Vocabulary& entities = file_.labels.entities;
  Question question = {
      .anchor = 0, .relation = 0, .side = tail.empty() ? Side::kTail : Side::kHead};
  KG_ASSIGN_OR_RETURN(question.anchor, tail.empty() ? Lookup(entities, "head", head)
                                                    : Lookup(entities, "tail", tail));
  KG_ASSIGN_OR_RETURN(question.relation, Lookup(file_.labels.relations, "relation", relation));

  for (const std::string_view label : request.candidates) {
    KG_ASSIGN_OR_RETURN(candidates.emplace_back(), Lookup(entities, "candidate", label));
  }
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());

  return Scorer::TopKTask{question,       FilterFor(question, known_, request.include_known),
                          request.k,      candidates,
                          request.search, request.effort};
}

absl::StatusOr<Triple> Predictor::Resolve(const LabelledTriple& triple) const {
  Triple ids = {};
  KG_ASSIGN_OR_RETURN(ids.head, Lookup(file_.labels.entities, "head", triple.head));
  KG_ASSIGN_OR_RETURN(ids.relation, Lookup(file_.labels.relations, "relation", triple.relation));
  KG_ASSIGN_OR_RETURN(ids.tail, Lookup(file_.labels.entities, "tail", triple.tail));
  return ids;
}

std::vector<absl::StatusOr<Predictor::Answers>> Predictor::Predict(
    std::span<const Request> requests) const {
  std::vector<absl::StatusOr<Answers>> results(requests.size(), Answers());
  std::vector<std::vector<int>> candidates(requests.size());
  std::vector<Scorer::TopKTask> tasks;
  for (size_t i = 0; i < requests.size(); ++i) {
    const absl::StatusOr<Scorer::TopKTask> task = Resolve(requests[i], candidates[i]);
    if (task.ok()) {
      tasks.push_back(*task);
    } else {
      results[i] = task.status();
    }
  }

  const std::vector<Ranking> rankings = scorer_.TopK(tasks);
  size_t task = 0;
  for (auto& result : results) {
    if (!result.ok()) continue;
    const std::span<const int> known = known_.Answers(tasks[task].question);
    result->exact = rankings[task].exact;
    result->best.reserve(rankings[task].matches.size());
    for (const auto [entity, score] : rankings[task++].matches) {
      result->best.push_back(
          {file_.labels.entities[entity], score, std::ranges::binary_search(known, entity)});
    }
  }
  return results;
}

std::vector<absl::StatusOr<Predictor::Verdict>> Predictor::Score(
    std::span<const LabelledTriple> triples) const {
  std::vector<absl::StatusOr<Verdict>> results;
  std::vector<Triple> resolved;
  for (const LabelledTriple& triple : triples) {
    const absl::StatusOr<Triple> ids = Resolve(triple);
    if (ids.ok()) {
      resolved.push_back(*ids);
      results.emplace_back(Verdict{0, known_.Contains(*ids)});
    } else {
      results.emplace_back(ids.status());
    }
  }

  const std::vector<float> scores = scorer_.Score(resolved);
  auto score = scores.begin();
  for (auto& result : results) {
    if (result.ok()) result->score = *score++;
  }
  return results;
}

}  // namespace kgserve
