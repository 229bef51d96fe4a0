// How kgctl prints responses.

#ifndef KGSERVE_CLIENT_OUTPUT_H_
#define KGSERVE_CLIENT_OUTPUT_H_

#include <string>

#include "client/load.h"
#include "kgserve/v1/link_prediction.pb.h"

namespace kgserve {

enum class Style {
  kText,
  kJson,
  kCsv,
};

struct Output {
  std::string header = {};  // Of CSV: printed once, however many outputs follow it.
  std::string body = {};
  int64_t failures = 0;  // The items that have an error for an answer.
};

// Where a response stands among those of one command.
struct Place {
  Style style;
  bool alone = true;  // If not, text says what each answer is to.
  int64_t first = 1;  // The number of its first item.
};

Output Render(const v1::BatchPredictRequest& request, const v1::BatchPredictResponse& response,
              Place place);
Output Render(const v1::ScoreRequest& request, const v1::ScoreResponse& response, Place place);
Output Render(const v1::SimilarRequest& request,
              const absl::StatusOr<v1::SimilarResponse>& response, Place place);
Output Render(const v1::LookupRequest& request, const v1::LookupResponse& response, Place place);
Output Render(const v1::GetEmbeddingsRequest& request, const v1::GetEmbeddingsResponse& response,
              Place place);
Output Render(const v1::ExplainRequest& request,
              const absl::StatusOr<v1::ExplainResponse>& response, Place place);
Output Render(const v1::DiscoverRequest& request, const v1::DiscoverResponse& response,
              Place place);
Output Render(const v1::ListModelsResponse& response, Style style);
Output Render(const LoadReport& report, Style style);

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_OUTPUT_H_
