#ifndef KGSERVE_SHARD_ANSWER_H_
#define KGSERVE_SHARD_ANSWER_H_

#include "absl/status/status.h"
#include "core/predict/scorer.h"
#include "kgserve/wire/shard.pb.h"

namespace kgserve {

// INVALID_ARGUMENT unless all that the request refers to is in `scorer`'s model.
absl::Status CheckAsk(const Scorer& scorer, const wire::AskRequest& request);

// A part's share of a ShardedScorer's call. The request must be one that CheckAsk would pass.
void Answer(const Scorer& scorer, const wire::AskRequest& request, wire::AskResponse& response);

}  // namespace kgserve

#endif  // KGSERVE_SHARD_ANSWER_H_
