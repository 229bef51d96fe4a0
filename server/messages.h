// What the handlers share: the API's limits, and conversions to and from its messages.

#ifndef KGSERVE_SERVER_MESSAGES_H_
#define KGSERVE_SERVER_MESSAGES_H_

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/predict/predictor.h"
#include "kgserve/v1/link_prediction.pb.h"
#include "server/work.h"

namespace kgserve {

inline constexpr int kDefaultK = 10;
inline constexpr int kMaxK = 100'000;
inline constexpr float kMaxEffort = 1000;
inline constexpr int kMaxBatchItems = 100'000;
inline constexpr int kMaxBatchAnswers = 1'000'000;
inline constexpr int kMaxCandidates = 10'000'000;
inline constexpr int kMaxReasons = 10;
inline constexpr int kMaxExplained = 1'000;
inline constexpr int kMaxDescribingFacts = 1'000;
inline constexpr int kMaxLookups = 10'000;
inline constexpr int kMaxValues = 1 << 24;
inline constexpr int kMaxRequestBytes = 64 << 20;

// Roughly: the memory of an answer, and how many take as long as a query.
inline constexpr int64_t kAnswerBytes = 256;
inline constexpr double kAnswersInAQuery = 100;

// The same for an explanation, and for each of its reasons.
inline constexpr double kQueriesInAnExplanation = 2;
inline constexpr int64_t kReasonBytes = 8 * kAnswerBytes;

inline Demand DemandOfList(int answers) {
  return {1 + answers / kAnswersInAQuery, kAnswerBytes * answers};
}

absl::Status CheckLimit(std::string_view what, int64_t value, int64_t limit);

// A positive count, for which 0 means `usual`.
absl::StatusOr<int> CountOf(std::string_view what, int value, int usual, int limit);

absl::StatusOr<Search> SearchOf(v1::Search search);

void AddLinks(std::span<const Link> links, const Predictor& predictor,
              google::protobuf::RepeatedPtrField<v1::Link>& messages);

// An entity that is kUnknown is `newcomer`, which has no display name.
void SetTriple(const Triple& triple, const Predictor& predictor, v1::Triple& labels,
               v1::Triple& names, std::string_view newcomer = {});

void AddReasons(std::span<const Reason> reasons, const Predictor& predictor,
                google::protobuf::RepeatedPtrField<v1::Reason>& messages,
                std::string_view newcomer = {});

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MESSAGES_H_
