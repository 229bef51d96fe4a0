#include "server/handlers.h"

#include <map>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

absl::Status CheckLimit(std::string_view what, int64_t value, int64_t limit) {
  if (value <= limit) return absl::OkStatus();
  return InvalidArgument("{} is {}, and the limit is {}", what, WithCommas(value),
                         WithCommas(limit));
}

int KOf(const v1::PredictRequest& request) { return request.k() == 0 ? kDefaultK : request.k(); }

absl::StatusOr<const Predictor*> Admit(const ModelSet& models, const v1::PredictRequest& request) {
  KG_RETURN_IF_ERROR(CheckLimit("k", request.k(), kMaxK));
  if (!v1::Search_IsValid(request.search())) {
    return InvalidArgument("there is no search mode {}", static_cast<int>(request.search()));
  }
  if (!(request.effort() >= 0 && request.effort() <= kMaxEffort)) {
    return InvalidArgument("effort is {}, and must be from 0 to {}", request.effort(), kMaxEffort);
  }
  return models.Find(request.model());
}

void PredictWith(const Predictor& predictor, std::span<PredictCall* const> calls) {
  std::vector<Predictor::Request> requests;
  requests.reserve(calls.size());
  for (const PredictCall* call : calls) {
    const v1::PredictRequest& request = *call->request;
    requests.push_back({.pattern = {request.head(), request.relation(), request.tail()},
                        .k = KOf(request),
                        .include_known = request.include_known(),
                        .candidates = {request.candidates().begin(), request.candidates().end()},
                        .search = std::array{Search::kAuto, Search::kExact,
                                             Search::kApproximate}[request.search()],
                        .effort = request.effort() == 0 ? 1 : request.effort()});
  }
  const auto results = predictor.Predict(requests);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i]->status = results[i].status();
    if (!results[i].ok()) continue;
    v1::PredictResponse& response = *calls[i]->response;
    for (const auto& [label, score, known] : results[i]->best) {
      v1::Prediction& prediction = *response.add_predictions();
      prediction.set_label(label.data(), label.size());
      prediction.set_score(score);
      prediction.set_known(known);
    }
    response.set_model_version(predictor.file().version);
    response.set_exact(results[i]->exact);
  }
}

void Describe(const Index& index, const Vocabulary& relations, v1::IndexInfo& info) {
  info.set_target_recall(index.target_recall);
  info.set_lists(index.lists());
  for (const int number : index.MeasuredCells()) {
    const Cell cell = Cell::At(number);
    v1::IndexInfo::Effort& effort = *info.add_efforts();
    effort.set_relation(std::string(relations[cell.relation]));
    effort.set_side(cell.side == Side::kTail ? v1::SIDE_TAIL : v1::SIDE_HEAD);
    effort.set_k(kFittedK[cell.band]);
    effort.set_lists(index.efforts[number].lists);
    effort.set_shortlist(index.efforts[number].shortlist);
    effort.set_recall(index.findings[number].recall);
    effort.set_work(index.findings[number].work);
    effort.set_used_by_auto(index.Pays(number));
  }
}

void SetError(const absl::Status& status, v1::Error& error) {
  error.set_code(status.raw_code());
  error.set_message(std::string{MessageOf(status)});
}

}  // namespace

void HandlePredicts(const ModelSet& models, std::span<PredictCall> calls) {
  std::map<const Predictor*, std::vector<PredictCall*>> by_model;
  for (PredictCall& call : calls) {
    const absl::StatusOr<const Predictor*> predictor = Admit(models, *call.request);
    call.status = predictor.status();
    if (predictor.ok()) by_model[*predictor].push_back(&call);
  }
  for (const auto& [predictor, its_calls] : by_model) PredictWith(*predictor, its_calls);
}

absl::Status Handle(const ModelSet& models, const v1::BatchPredictRequest& request,
                    v1::BatchPredictResponse& response) {
  KG_RETURN_IF_ERROR(CheckLimit("the number of requests", request.requests_size(), kMaxBatchItems));
  int64_t answers = 0;
  for (const v1::PredictRequest& item : request.requests()) {
    // A k that is out of range fails its own request, not the batch.
    if (item.k() >= 0 && item.k() <= kMaxK) answers += KOf(item);
  }
  KG_RETURN_IF_ERROR(CheckLimit("the sum of k over the batch", answers, kMaxBatchAnswers));

  std::vector<PredictCall> calls;
  for (const v1::PredictRequest& item : request.requests()) {
    calls.push_back({&item, response.add_results()->mutable_response()});
  }
  HandlePredicts(models, calls);
  for (int i = 0; i < response.results_size(); ++i) {
    if (!calls[i].status.ok())
      SetError(calls[i].status, *response.mutable_results(i)->mutable_error());
  }
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::ScoreRequest& request,
                    v1::ScoreResponse& response) {
  KG_RETURN_IF_ERROR(CheckLimit("the number of triples", request.triples_size(), kMaxBatchItems));
  KG_ASSIGN_OR_RETURN(const Predictor* predictor, models.Find(request.model()));
  std::vector<LabelledTriple> triples;
  for (const v1::Triple& triple : request.triples()) {
    triples.push_back({triple.head(), triple.relation(), triple.tail()});
  }
  for (const absl::StatusOr<Predictor::Verdict>& verdict : predictor->Score(triples)) {
    v1::ScoreResponse::Result& result = *response.add_results();
    if (verdict.ok()) {
      result.set_score(verdict->score);
      result.set_known(verdict->known);
    } else {
      SetError(verdict.status(), *result.mutable_error());
    }
  }
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::ListModelsRequest& /*request*/,
                    v1::ListModelsResponse& response) {
  for (const auto& [name, predictor] : models.all()) {
    const ModelFile& file = predictor->file();
    v1::ModelInfo& info = *response.add_models();
    info.set_name(name);
    info.set_version(file.version);
    info.set_model(file.spec.name);
    info.set_dim(file.spec.dim);
    info.set_entities(file.labels.entities.size());
    info.set_relations(file.labels.relations.size());
    info.set_triples(predictor->known().size());
    if (file.index) Describe(*file.index, file.labels.relations, *info.mutable_index());
  }
  return absl::OkStatus();
}

}  // namespace kgserve
