// The API's calls, with no transport and no threads of their own. The proto file says what each
// means, and Method what Weigh and Begin do.

#ifndef KGSERVE_SERVER_HANDLERS_H_
#define KGSERVE_SERVER_HANDLERS_H_

#include <map>
#include <memory>
#include <span>

#include "kgserve/v1/link_prediction.pb.h"
#include "kgserve/wire/shard.pb.h"
#include "server/model_set.h"
#include "server/work.h"

namespace kgserve {

using Models = std::shared_ptr<const ModelSet>;

absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::PredictRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::BatchPredictRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::ScoreRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::DiscoverRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::ExplainRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::SimilarRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::GetEmbeddingsRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::LookupRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const v1::ListModelsRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const wire::ListPartsRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const wire::ReadFileRequest&);
absl::StatusOr<Demand> Weigh(const ModelSet&, const wire::AskRequest&);

// These take requests that Weigh has let pass.
Work Begin(Models, const v1::PredictRequest&, v1::PredictResponse&);
Work Begin(Models, const v1::BatchPredictRequest&, v1::BatchPredictResponse&);
Work Begin(Models, const v1::ScoreRequest&, v1::ScoreResponse&);
Work Begin(Models, const v1::DiscoverRequest&, v1::DiscoverResponse&);
Work Begin(Models, const v1::ExplainRequest&, v1::ExplainResponse&);
Work Begin(Models, const v1::SimilarRequest&, v1::SimilarResponse&);
Work Begin(Models, const v1::GetEmbeddingsRequest&, v1::GetEmbeddingsResponse&);
Work Begin(Models, const v1::LookupRequest&, v1::LookupResponse&);
Work Begin(Models, const v1::ListModelsRequest&, v1::ListModelsResponse&);
Work Begin(Models, const wire::ListPartsRequest&, wire::ListPartsResponse&);
Work Begin(Models, const wire::ReadFileRequest&, wire::ReadFileResponse&);
Work Begin(Models, const wire::AskRequest&, wire::AskResponse&);

// Answers predictions together: those for one model share their passes over it.
class Predictions {
 public:
  struct Call {
    const v1::PredictRequest* request;
    v1::PredictResponse* response;
    absl::Status status = {};
  };

  explicit Predictions(Models models) : models_(std::move(models)) {}

  // Fills in each call's response or status. If a whole model fails, as when it lacks a shard, that
  // is the status of its calls, and is returned too.
  absl::Status Answer(std::span<Call> calls);

 private:
  Models models_;
  std::map<const Predictor*, Directory::Resolver> resolvers_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_HANDLERS_H_
