// The API's calls as plain functions from requests to responses, with no transport and no threads
// of their own. The proto file says what each means.

#ifndef KGSERVE_SERVER_HANDLERS_H_
#define KGSERVE_SERVER_HANDLERS_H_

#include <span>

#include "absl/status/status.h"
#include "kgserve/v1/link_prediction.pb.h"
#include "server/messages.h"
#include "server/model_set.h"

namespace kgserve {

struct PredictCall {
  const v1::PredictRequest* request;
  v1::PredictResponse* response;
  absl::Status status = {};
};

// Fills in each call's response or status. Calls to the same model share their passes over it.
void HandlePredicts(const ModelSet& models, std::span<PredictCall> calls);

absl::Status Handle(const ModelSet& models, const v1::BatchPredictRequest& request,
                    v1::BatchPredictResponse& response);
absl::Status Handle(const ModelSet& models, const v1::ScoreRequest& request,
                    v1::ScoreResponse& response);
absl::Status Handle(const ModelSet& models, const v1::SimilarRequest& request,
                    v1::SimilarResponse& response);
absl::Status Handle(const ModelSet& models, const v1::GetEmbeddingsRequest& request,
                    v1::GetEmbeddingsResponse& response);
absl::Status Handle(const ModelSet& models, const v1::LookupRequest& request,
                    v1::LookupResponse& response);
absl::Status Handle(const ModelSet& models, const v1::ListModelsRequest& request,
                    v1::ListModelsResponse& response);

}  // namespace kgserve

#endif  // KGSERVE_SERVER_HANDLERS_H_
