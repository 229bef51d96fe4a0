// The calls that look around a model: Explain, Similar, GetEmbeddings, Lookup and ListModels.

#include "core/base/status.h"
#include "core/base/text.h"
#include "server/handlers.h"
#include "server/messages.h"

namespace kgserve {
namespace {

constexpr int kDefaultReasons = 3;
constexpr double kValuesInAQuery = 10'000;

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

absl::Status Handle(const ModelSet& models, const v1::ExplainRequest& request,
                    v1::ExplainResponse& response) {
  KG_ASSIGN_OR_RETURN(const int limit,
                      CountOf("limit", request.limit(), kDefaultReasons, kMaxReasons));
  KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
  const v1::Triple& triple = request.triple();
  KG_ASSIGN_OR_RETURN(const Predictor::Explanation explanation,
                      predictor->Explain({triple.head(), triple.relation(), triple.tail()}, limit));
  AddReasons(explanation.reasons, *predictor, *response.mutable_reasons());
  response.set_known(explanation.known);
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::SimilarRequest& request,
                    v1::SimilarResponse& response) {
  KG_ASSIGN_OR_RETURN(const int k, CountOf("k", request.k(), kDefaultK, kMaxK));
  KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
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
  KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
  Directory::Resolver resolver(predictor->directory());
  std::vector<int> ids;
  for (const std::string& label : request.labels()) {
    KG_ASSIGN_OR_RETURN(ids.emplace_back(),
                        resolver.Find(kind, kind == Kind::kEntity ? "entity" : "relation", label));
  }
  const Scorer::Rows rows = kind == Kind::kEntity ? predictor->scorer().Fetch(ids) : Scorer::Rows();
  for (int i = 0; i < request.labels_size(); ++i) {
    const ConstRow row =
        kind == Kind::kEntity ? rows.of[i] : predictor->file().weights.relations[ids[i]];
    v1::GetEmbeddingsResponse::Embedding& embedding = *response.add_embeddings();
    embedding.set_label(request.labels(i));
    embedding.mutable_values()->Add(row.begin(), row.end());
  }
  response.set_model_version(predictor->file().version);
  return absl::OkStatus();
}

absl::Status Handle(const ModelSet& models, const v1::LookupRequest& request,
                    v1::LookupResponse& response) {
  KG_ASSIGN_OR_RETURN(const Kind kind, KindOf(request.kind()));
  KG_ASSIGN_OR_RETURN(const int limit, CountOf("limit", request.limit(), kDefaultK, kMaxLookups));
  KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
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
  for (const auto& [name, served] : models.models) {
    const ModelFile& file = served.file();
    v1::ModelInfo& info = *response.add_models();
    info.set_name(name);
    info.set_version(file.version);
    info.set_model(file.spec.name);
    info.set_dim(file.spec.dim);
    info.set_written_at(served.written_at);
    info.set_loaded_at(served.loaded_at);
    if (served.predictor == nullptr) continue;
    info.set_entities(file.labels.entities.size());
    info.set_relations(file.labels.relations.size());
    info.set_triples(served.predictor->known().size());
    info.set_calibrated(file.calibration.plausibility.rows() > 0);
    info.set_types(file.labels.types.size());
    if (file.index) Describe(*file.index, file.labels.relations, *info.mutable_index());
    info.set_rules(static_cast<int>(file.evidence.rules.size()));
    info.set_reranks(file.evidence.ranker.has_value());
  }
  for (const auto& [model, status] : models.failures) {
    v1::LoadFailure& failure = *response.add_failures();
    failure.set_model(IsUtf8(model) ? model : Printable(model));
    failure.set_message(Printable(MessageOf(status)));
  }
  return absl::OkStatus();
}

Work InOneStep(Models models, const auto& request, auto& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    KG_RETURN_IF_ERROR(Handle(*models, request, response));
    return Next::kEnd;
  };
}

}  // namespace

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::ExplainRequest& /*request*/) {
  return Demand{kQueriesInAnExplanation, kMaxReasons * kReasonBytes};
}

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::SimilarRequest& request) {
  KG_ASSIGN_OR_RETURN(const int k, CountOf("k", request.k(), kDefaultK, kMaxK));
  return DemandOfList(k);
}

absl::StatusOr<Demand> Weigh(const ModelSet& models, const v1::GetEmbeddingsRequest& request) {
  KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
  KG_ASSIGN_OR_RETURN(const Kind kind, KindOf(request.kind()));
  if (kind == Kind::kType) return InvalidArgument("types have no vectors");
  const Layout& layout = predictor->file().model->layout();
  const int64_t values = int64_t{request.labels_size()} *
                         (kind == Kind::kEntity ? layout.entity_width : layout.relation_width);
  KG_RETURN_IF_ERROR(CheckLimit("the number of values", values, kMaxValues));
  Demand demand = DemandOfList(request.labels_size());
  demand.queries += static_cast<double>(values) / kValuesInAQuery;
  demand.bytes += 2 * values * int64_t{sizeof(float)};
  return demand;
}

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::LookupRequest& request) {
  KG_ASSIGN_OR_RETURN(const int limit, CountOf("limit", request.limit(), kDefaultK, kMaxLookups));
  return DemandOfList(limit);
}

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::ListModelsRequest& /*request*/) {
  return Demand();
}

Work Begin(Models models, const v1::ExplainRequest& request, v1::ExplainResponse& response) {
  return InOneStep(std::move(models), request, response);
}

Work Begin(Models models, const v1::SimilarRequest& request, v1::SimilarResponse& response) {
  return InOneStep(std::move(models), request, response);
}

Work Begin(Models models, const v1::GetEmbeddingsRequest& request,
           v1::GetEmbeddingsResponse& response) {
  return InOneStep(std::move(models), request, response);
}

Work Begin(Models models, const v1::LookupRequest& request, v1::LookupResponse& response) {
  return InOneStep(std::move(models), request, response);
}

Work Begin(Models models, const v1::ListModelsRequest& request, v1::ListModelsResponse& response) {
  return InOneStep(std::move(models), request, response);
}

}  // namespace kgserve
