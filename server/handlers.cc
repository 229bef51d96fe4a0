#include "server/handlers.h"

#include <map>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

int KOf(const v1::PredictRequest& request) { return request.k() == 0 ? kDefaultK : request.k(); }

absl::StatusOr<const Predictor*> Admit(const ModelSet& models, const v1::PredictRequest& request) {
  KG_RETURN_IF_ERROR(CheckLimit("k", request.k(), kMaxK));
  KG_RETURN_IF_ERROR(SearchOf(request.search()).status());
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
                        .type = request.type(),
                        .seen_only = request.seen_only(),
                        .exclude_linked = request.exclude_linked(),
                        .search = *SearchOf(request.search()),
                        .effort = request.effort() == 0 ? 1 : request.effort(),
                        .confidence = !request.omit_confidence()});
  }
  const auto results = predictor.Predict(requests);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i]->status = results[i].status();
    if (!results[i].ok()) continue;
    v1::PredictResponse& response = *calls[i]->response;
    response.mutable_predictions()->Reserve(static_cast<int>(results[i]->best.size()));
    for (const Predictor::Answer& answer : results[i]->best) {
      v1::Prediction& prediction = *response.add_predictions();
      prediction.set_label(answer.label.data(), answer.label.size());
      if (!answer.name.empty()) prediction.set_name(answer.name.data(), answer.name.size());
      prediction.set_score(answer.score);
      prediction.set_known(answer.known);
      if (answer.confidence) prediction.set_confidence(*answer.confidence);
      AddLinks(answer.links, predictor, *prediction.mutable_links());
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

absl::StatusOr<Kind> KindOf(v1::Kind kind) {
  if (!v1::Kind_IsValid(kind))
    return InvalidArgument("there is no kind {}", static_cast<int>(kind));
  return std::array{Kind::kEntity, Kind::kRelation, Kind::kType}[kind];
}

template <typename Message>
void SetLabel(const Predictor& predictor, Kind kind, int id, Message& message) {
  message.set_label(std::string(predictor.directory().Label(kind, id)));
  message.set_name(std::string(predictor.directory().Name(kind, id)));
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
      if (!verdict->plausibility) continue;
      result.set_plausibility(*verdict->plausibility);
      result.set_plausible(verdict->plausible());
    } else {
      SetError(verdict.status(), *result.mutable_error());
    }
  }
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::SimilarRequest& request,
                    v1::SimilarResponse& response) {
  KG_ASSIGN_OR_RETURN(const int k, CountOf("k", request.k(), kDefaultK, kMaxK));
  KG_ASSIGN_OR_RETURN(const Predictor* predictor, models.Find(request.model()));
  KG_ASSIGN_OR_RETURN(const std::vector<Match> matches,
                      predictor->Similar(request.entity(), k, request.type()));
  for (const auto [entity, score] : matches) {
    v1::SimilarResponse::Neighbour& neighbour = *response.add_neighbours();
    SetLabel(*predictor, Kind::kEntity, entity, neighbour);
    neighbour.set_score(score);
  }
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::GetEmbeddingsRequest& request,
                    v1::GetEmbeddingsResponse& response) {
  KG_ASSIGN_OR_RETURN(const Kind kind, KindOf(request.kind()));
  if (kind == Kind::kType) return InvalidArgument("types have no vectors");
  KG_ASSIGN_OR_RETURN(const Predictor* predictor, models.Find(request.model()));
  const Weights& weights = predictor->file().weights;
  const Matrix& table = kind == Kind::kEntity ? weights.entities : weights.relations;
  KG_RETURN_IF_ERROR(CheckLimit("the number of labels", request.labels_size(), kMaxBatchItems));
  KG_RETURN_IF_ERROR(CheckLimit("the number of values",
                                int64_t{request.labels_size()} * table.cols(), kMaxValues));
  Directory::Resolver resolver(predictor->directory());
  for (const std::string& label : request.labels()) {
    KG_ASSIGN_OR_RETURN(const int id,
                        resolver.Find(kind, kind == Kind::kEntity ? "entity" : "relation", label));
    v1::GetEmbeddingsResponse::Embedding& embedding = *response.add_embeddings();
    embedding.set_label(label);
    embedding.mutable_values()->Add(table[id].begin(), table[id].end());
  }
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::LookupRequest& request,
                    v1::LookupResponse& response) {
  KG_ASSIGN_OR_RETURN(const Kind kind, KindOf(request.kind()));
  KG_ASSIGN_OR_RETURN(const int limit, CountOf("limit", request.limit(), kDefaultK, kMaxLookups));
  KG_ASSIGN_OR_RETURN(const Predictor* predictor, models.Find(request.model()));
  const Directory& directory = predictor->directory();
  for (const int id : directory.Lookup(kind, request.prefix(), limit)) {
    v1::LookupResponse::Entry& entry = *response.add_entries();
    SetLabel(*predictor, kind, id, entry);
    entry.set_size(directory.Size(kind, id));
    if (kind != Kind::kEntity) continue;
    for (const Typing& typing : directory.TypesOf(id))
      entry.add_types(std::string(directory.Label(Kind::kType, typing.type)));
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
    info.set_calibrated(file.calibration.plausibility.rows() > 0);
    info.set_types(file.labels.types.size());
    if (file.index) Describe(*file.index, file.labels.relations, *info.mutable_index());
  }
  return absl::OkStatus();
}

}  // namespace kgserve
