#include "core/predict/predictor.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/predict/features.h"
#include "core/predict/request_batch.h"
#include "core/predict/table_scorer.h"

namespace kgserve {

std::unique_ptr<Scorer> ScorerFor(const ModelFile& file, ThreadPool& pool) {
  auto scorer =
      std::make_unique<TableScorer>(*file.model, file.spec.reciprocal, file.weights, pool);
  if (file.index) scorer->UseIndex(*file.index);
  return scorer;
}

absl::StatusOr<std::unique_ptr<Predictor>> Predictor::Load(const std::string& path,
                                                           ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, LoadModel(path, pool));
  return std::make_unique<Predictor>(std::move(file), pool);
}

Predictor::Predictor(ModelFile file, ThreadPool& pool)
    : Predictor(std::move(file), pool, [&](const ModelFile& own) { return ScorerFor(own, pool); }) {
}

Predictor::Predictor(ModelFile file, ThreadPool& pool, ScorerFactory make_scorer)
    : file_(std::move(file)),
      pool_(pool),
      known_(file_.labels.entities.size(), file_.labels.relations.size(),
             {file_.train, file_.valid}, pool),
      directory_(file_.labels, known_),
      rules_(file_.evidence.rules, known_),
      scorer_(make_scorer(file_)) {
  file_.train = std::vector<Triple>();
  file_.valid = std::vector<Triple>();
}

int64_t Predictor::MemoryFor(const Outline& outline) {
  // Beside the file's content: the quantised tables; a projection's features and biases; the index
  // of facts, as it is sorted; and for each entity its bounds, and its place in the label indexes.
  const int64_t tables =
      outline.projected ? 2 * outline.table_bytes + kMinBiasBytes : outline.table_bytes / 2;
  return outline.bytes + tables + 24 * outline.facts + 128 * outline.entities;
}

void Predictor::Warm(const Predictor* earlier) const {
  if (earlier != nullptr) directory_.Follow(earlier->directory_);
  scorer_->Warm(earlier != nullptr ? &earlier->scorer() : nullptr);
}

std::vector<absl::StatusOr<Predictor::Answers>> Predictor::Predict(
    std::span<const Request> requests, Directory::Resolver* resolver) const {
  std::vector<absl::StatusOr<Answers>> results(requests.size(), Answers());
  Directory::Resolver own(directory_);
  for (size_t i = 0; i < requests.size();) {
    RequestBatch batch(*this, pool_, resolver != nullptr ? *resolver : own);
    for (; i < requests.size() && !batch.full(); ++i) {
      if (const absl::Status status = batch.Add(requests[i], *results[i]); !status.ok())
        results[i] = status;
    }
    batch.Run();
  }
  return results;
}

std::vector<absl::StatusOr<Predictor::Verdict>> Predictor::Score(
    std::span<const LabelledTriple> triples, Directory::Resolver* resolver) const {
  std::vector<absl::StatusOr<Verdict>> results;
  std::vector<Triple> resolved;
  Directory::Resolver own(directory_);
  for (const LabelledTriple& triple : triples) {
    const absl::StatusOr<Triple> ids = (resolver != nullptr ? *resolver : own).Find(triple);
    if (ids.ok()) {
      resolved.push_back(*ids);
      results.emplace_back(Verdict{0, known_.Contains(*ids)});
    } else {
      results.emplace_back(ids.status());
    }
  }

  const Matrix& weights = file_.calibration.plausibility;
  const std::vector<TripleFeatures> features = FeaturesOf(resolved, *scorer_, known_);
  for (size_t i = 0; auto& result : results) {
    if (!result.ok()) continue;
    result->score = TailScore(features[i]);
    // Many models score any entity highly beside itself, and no validation fact says otherwise.
    result->plausibility = Chance(weights, known_.Admits(resolved[i])
                                               ? Logit(weights, resolved[i].relation, features[i])
                                               : -INFINITY);
    ++i;
  }
  return results;
}

absl::StatusOr<Predictor::Explanation> Predictor::Explain(const LabelledTriple& triple,
                                                          int most) const {
  KG_ASSIGN_OR_RETURN(const Triple ids, Directory::Resolver(directory_).Find(triple));
  return Explanation{known_.Contains(ids), ReasonsFor(ids, most)};
}

std::vector<Reason> Predictor::ReasonsFor(const Triple& triple, int most) const {
  return rules_.Explain(Origin::Of(triple.head, known_), WayOf(triple.relation, Side::kTail),
                        triple.tail, most);
}

absl::StatusOr<std::vector<Match>> Predictor::Similar(std::string_view entity, int k,
                                                      std::string_view type) const {
  Directory::Resolver resolver(directory_);
  Filter filter;
  KG_ASSIGN_OR_RETURN(filter.also_excluded, resolver.Find(Kind::kEntity, "entity", entity));
  if (!type.empty()) {
    KG_ASSIGN_OR_RETURN(const int id, resolver.Find(Kind::kType, "type", type));
    filter.only = directory_.Members(id);
  }
  return scorer_->Nearest(scorer_->Fetch({&filter.also_excluded, 1}).of[0], filter, k);
}

}  // namespace kgserve
