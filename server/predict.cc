// Predict, BatchPredict and Score.

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/base/program.h"
#include "core/base/status.h"
#include "core/base/stopwatch.h"
#include "server/handlers.h"
#include "server/messages.h"

namespace kgserve {
namespace {

// In plain queries: the work of scoring a whole triple, of re-ranking, and of fitting an entity.
constexpr double kTripleWork = 1.0 / 8;
constexpr double kRerankWork = 6;
constexpr double kNewcomerWork = 30;

int KOf(const v1::PredictRequest& request) { return request.k() == 0 ? kDefaultK : request.k(); }

absl::Status Check(const v1::PredictRequest& request) {
  KG_RETURN_IF_ERROR(CountOf("k", request.k(), kDefaultK, kMaxK).status());
  if (!(request.effort() >= 0 && request.effort() <= kMaxEffort))
    return InvalidArgument("effort is {}, and must be from 0 to {}", request.effort(), kMaxEffort);
  KG_RETURN_IF_ERROR(CountOf("explain", request.explain(), 0, kMaxReasons).status());
  if (request.explain() > 0)
    KG_RETURN_IF_ERROR(CheckLimit("with explain, k", request.k(), kMaxExplained));
  KG_RETURN_IF_ERROR(CheckLimit("the number of facts", request.facts_size(), kMaxDescribingFacts));
  return SearchOf(request.search()).status();
}

void PredictWith(const Predictor& predictor, Directory::Resolver& resolver,
                 std::span<Predictions::Call* const> calls) {
  std::vector<Predictor::Request> requests;
  requests.reserve(calls.size());
  for (const Predictions::Call* call : calls) {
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
                        .confidence = !request.omit_confidence(),
                        .rerank = request.rerank(),
                        .explain = request.explain()});
    for (const v1::Triple& fact : request.facts())
      requests.back().facts.push_back({fact.head(), fact.relation(), fact.tail()});
  }
  const auto results = predictor.Predict(requests, &resolver);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i]->status = results[i].status();
    if (!results[i].ok()) continue;
    const auto& [head, relation, tail] = requests[i].pattern;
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
      AddReasons(answer.reasons, predictor, *prediction.mutable_reasons(),
                 head.empty() ? tail : head);
    }
    response.set_model_version(predictor.file().version);
    response.set_exact(results[i]->exact);
    response.set_reranked(results[i]->reranked);
  }
}

void SetError(const absl::Status& status, v1::Error& error) {
  error.set_code(status.raw_code());
  error.set_message(std::string{MessageOf(status)});
}

void SetResult(const absl::StatusOr<Predictor::Verdict>& verdict,
               v1::ScoreResponse::Result& result) {
  if (!verdict.ok()) return SetError(verdict.status(), *result.mutable_error());
  result.set_score(verdict->score);
  result.set_known(verdict->known);
  if (!verdict->plausibility) return;
  result.set_plausibility(*verdict->plausibility);
  result.set_plausible(verdict->plausible());
}

// Goes through `items` in runs that take a step each. `weigh(i)` gives an item's work, and
// `answer(first, count)` does a run.
Work InSteps(int items, auto weigh, auto answer) {
  return [=, done = 0, size = StepSize()]() mutable -> absl::StatusOr<Next> {
    const Stopwatch clock;
    const int first = done;
    double queries = 0;
    while (done < items && queries < size.queries()) queries += weigh(done++);
    KG_RETURN_IF_ERROR(answer(first, done - first));
    size.Took(queries, clock.Seconds());
    return done < items ? Next::kStep : Next::kEnd;
  };
}

}  // namespace

absl::Status Predictions::Answer(std::span<Call> calls) {
  std::map<const Predictor*, std::vector<Call*>> by_model;
  for (Call& call : calls) {
    const auto predictor = models_->Find(call.request->model());
    call.status = Check(*call.request);
    call.status.Update(predictor.status());
    if (call.status.ok()) by_model[predictor->get()].push_back(&call);
  }
  absl::Status failure;
  for (const auto& group : by_model) {
    const Predictor& predictor = *group.first;
    const absl::Status status = Contain([&] {
      PredictWith(predictor,
                  resolvers_.try_emplace(&predictor, predictor.directory()).first->second,
                  group.second);
      return absl::OkStatus();
    });
    for (Call* call : group.second) call->status.Update(status);
    failure.Update(status);
  }
  return failure;
}

absl::StatusOr<Demand> Weigh(const ModelSet& models, const v1::PredictRequest& request) {
  KG_RETURN_IF_ERROR(Check(request));
  Demand demand = DemandOfList(KOf(request));
  demand.queries += request.candidates_size() / kAnswersInAQuery;
  demand.queries +=
      (request.rerank() ? kRerankWork : 0) + (request.facts().empty() ? 0 : kNewcomerWork);
  if (request.explain() > 0) {
    demand.queries += kQueriesInAnExplanation * KOf(request);
    demand.bytes += kReasonBytes * request.explain() * KOf(request);
  }
  if (request.relation().empty()) {
    KG_ASSIGN_OR_RETURN(const auto predictor, models.Find(request.model()));
    demand.queries += kTripleWork * predictor->known().relations();
  }
  return demand;
}

Work Begin(Models models, const v1::PredictRequest& request, v1::PredictResponse& response) {
  return [models = std::move(models), &request, &response]() -> absl::StatusOr<Next> {
    Predictions::Call call = {&request, &response};
    KG_RETURN_IF_ERROR(Predictions(models).Answer({&call, 1}));
    KG_RETURN_IF_ERROR(call.status);
    return Next::kEnd;
  };
}

absl::StatusOr<Demand> Weigh(const ModelSet& models, const v1::BatchPredictRequest& request) {
  Demand total = {0, 0};
  int64_t answers = 0;
  for (const v1::PredictRequest& item : request.requests()) {
    // A bad request fails alone, later.
    const absl::StatusOr<Demand> demand = Weigh(models, item);
    total.queries += demand.value_or(Demand()).queries;
    total.bytes += demand.value_or(Demand()).bytes;
    answers += demand.ok() ? demand->bytes / kAnswerBytes : 0;
  }
  KG_RETURN_IF_ERROR(CheckLimit("the sum of k over the batch, with a reason counting as 8 answers,",
                                answers, kMaxBatchAnswers));
  return total;
}

Work Begin(Models models, const v1::BatchPredictRequest& request,
           v1::BatchPredictResponse& response) {
  // A step of few relations encodes them together, and needs few of a projected model's biases.
  auto order = std::make_shared<std::vector<int>>(request.requests_size());
  std::iota(order->begin(), order->end(), 0);
  std::ranges::stable_sort(
      *order, {}, [&](int i) -> const std::string& { return request.requests(i).relation(); });
  for (int i = 0; i < request.requests_size(); ++i) response.add_results();

  const auto weigh = [models, order, &request](int i) {
    return Weigh(*models, request.requests((*order)[i])).value_or(Demand()).queries;
  };
  const auto answer = [predictions = std::make_shared<Predictions>(std::move(models)), order,
                       &request, &response](int first, int count) {
    const std::span<const int> items = std::span(*order).subspan(first, count);
    std::vector<Predictions::Call> calls;
    for (const int i : items)
      calls.push_back({&request.requests(i), response.mutable_results(i)->mutable_response()});
    KG_RETURN_IF_ERROR(predictions->Answer(calls));
    for (int i = 0; i < count; ++i) {
      if (!calls[i].status.ok())
        SetError(calls[i].status, *response.mutable_results(items[i])->mutable_error());
    }
    return absl::OkStatus();
  };
  return InSteps(request.requests_size(), weigh, answer);
}

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::ScoreRequest& request) {
  return Demand{kTripleWork * request.triples_size(), kAnswerBytes * request.triples_size()};
}

Work Begin(Models models, const v1::ScoreRequest& request, v1::ScoreResponse& response) {
  const auto found = models->Find(request.model());
  if (!found.ok()) return [status = found.status()] { return status; };
  const std::shared_ptr<const Predictor>& predictor = *found;
  response.set_model_version(predictor->file().version);
  const auto answer = [predictor, resolver = Directory::Resolver(predictor->directory()), &request,
                       &response](int first, int count) mutable {
    std::vector<LabelledTriple> triples;
    for (int i = first; i < first + count; ++i) {
      const v1::Triple& triple = request.triples(i);
      triples.push_back({triple.head(), triple.relation(), triple.tail()});
    }
    for (const auto& verdict : predictor->Score(triples, &resolver))
      SetResult(verdict, *response.add_results());
    return absl::OkStatus();
  };
  return InSteps(
      request.triples_size(), [](int) { return kTripleWork; }, answer);
}

}  // namespace kgserve
