#include <algorithm>
#include <set>

#include "core/base/status.h"
#include "core/base/stopwatch.h"
#include "core/predict/discovery.h"
#include "server/handlers.h"
#include "server/messages.h"

namespace kgserve {
namespace {

constexpr int kDefaultLimit = 100;
constexpr size_t kFactsPerMessage = 1000;
constexpr size_t kExplainedPerMessage = 100;

absl::StatusOr<int> LimitOf(const v1::DiscoverRequest& request) {
  return CountOf("limit", request.limit(),
                 request.min_confidence() > 0 ? kMaxBatchAnswers : kDefaultLimit, kMaxBatchAnswers);
}

// It holds its own model and not the whole set, since it may last through many reloads.
class DiscoverCall {
 public:
  absl::Status Start(const ModelSet& models, const v1::DiscoverRequest& request);

  Next Step(v1::DiscoverResponse& response) {
    if (discovery_->done()) return Fill(response) ? Next::kSend : Next::kEnd;
    const Stopwatch clock;
    const int asked = discovery_->Step(static_cast<size_t>(step_size_.queries()));
    step_size_.Took(asked, clock.Seconds());
    return Next::kStep;
  }

 private:
  // False once all are sent. There is always one message, which may have no facts.
  bool Fill(v1::DiscoverResponse& response);

  std::shared_ptr<const Predictor> predictor_;
  std::optional<Discovery> discovery_;
  StepSize step_size_;
  int explain_ = 0;
  size_t sent_ = 0;
};

absl::Status DiscoverCall::Start(const ModelSet& models, const v1::DiscoverRequest& request) {
  Discovery::Options options = {.relations = {},
                                .min_confidence = request.min_confidence(),
                                .exclude_linked = request.exclude_linked()};
  KG_ASSIGN_OR_RETURN(options.limit, LimitOf(request));
  KG_ASSIGN_OR_RETURN(explain_, CountOf("explain", request.explain(), 0, kMaxReasons));
  KG_ASSIGN_OR_RETURN(options.search, SearchOf(request.search()));
  if (!(options.min_confidence >= 0 && options.min_confidence <= 1))
    return InvalidArgument("min_confidence must be from 0 to 1");
  KG_ASSIGN_OR_RETURN(predictor_, models.Find(request.model()));
  if (predictor_->known().size() == 0)
    return absl::FailedPreconditionError(
        "the model has no known facts to start from; import it with --train");
  if (options.min_confidence > 0 && predictor_->file().calibration.discovery.rows() == 0)
    return absl::FailedPreconditionError(
        "min_confidence needs a calibrated model, and this one had too few validation triples");

  Directory::Resolver resolver(predictor_->directory());
  std::set<int> relations;
  for (const std::string& label : request.relations()) {
    KG_ASSIGN_OR_RETURN(const int relation, resolver.Find(Kind::kRelation, "relation", label));
    relations.insert(relation);
  }
  options.relations.assign(relations.begin(), relations.end());
  discovery_.emplace(*predictor_, std::move(options));
  return absl::OkStatus();
}

bool DiscoverCall::Fill(v1::DiscoverResponse& response) {
  const std::span<const Discovery::Fact> facts = discovery_->facts();
  const size_t per_message = explain_ > 0 ? kExplainedPerMessage : kFactsPerMessage;
  if (sent_ > 0 && sent_ >= facts.size()) return false;
  response.set_model_version(predictor_->file().version);
  response.set_exact(discovery_->exact());
  for (const Discovery::Fact& fact :
       facts.subspan(sent_, std::min(per_message, facts.size() - sent_))) {
    v1::DiscoverResponse::Fact& message = *response.add_facts();
    SetTriple(fact.triple, *predictor_, *message.mutable_triple(), *message.mutable_names());
    if (explain_ > 0)
      AddReasons(predictor_->ReasonsFor(fact.triple, explain_), *predictor_,
                 *message.mutable_reasons());
    message.set_score(fact.score);
    if (const std::optional<float> confidence = discovery_->Confidence(fact))
      message.set_confidence(*confidence);
    AddLinks(predictor_->known().Links(fact.triple.head, fact.triple.tail), *predictor_,
             *message.mutable_links());
  }
  sent_ += per_message;
  return true;
}

}  // namespace

absl::StatusOr<Demand> Weigh(const ModelSet& /*models*/, const v1::DiscoverRequest& request) {
  KG_ASSIGN_OR_RETURN(const int limit, LimitOf(request));
  return Demand{INFINITY, int64_t{2 * sizeof(Discovery::Fact)} * limit +
                              3 * kAnswerBytes * int64_t{kFactsPerMessage}};
}

Work Begin(Models models, const v1::DiscoverRequest& request, v1::DiscoverResponse& response) {
  auto call = std::make_shared<DiscoverCall>();
  if (absl::Status status = call->Start(*models, request); !status.ok())
    return [status] { return status; };
  return [call, &response] { return call->Step(response); };
}

}  // namespace kgserve
