#include "trainer/whole_table.h"

#include <mutex>

#include "core/predict/table_scorer.h"
#include "shard/answer.h"
#include "shard/sharded_scorer.h"

namespace kgserve {
namespace {

// Until an empty message.
void Serve(const Scorer& own, Cohort& cohort) {
  for (std::string message; !(message = cohort.Receive(0)).empty();) {
    wire::AskRequest request;
    wire::AskResponse response;
    if (request.ParseFromString(message)) Answer(own, request, response);
    cohort.Send(0, response.SerializeAsString());
  }
}

// A response that does not parse has too few results, which the scorer notices.
std::vector<wire::AskResponse> AskAll(const Scorer& own, Cohort& cohort,
                                      std::span<const wire::AskRequest> requests) {
  const int ranks = cohort.part().count;
  for (int rank = 1; rank < ranks; ++rank) {
    if (!requests[rank].tasks().empty()) cohort.Send(rank, requests[rank].SerializeAsString());
  }
  std::vector<wire::AskResponse> responses(ranks);
  Answer(own, requests[0], responses[0]);
  for (int rank = 1; rank < ranks; ++rank) {
    if (!requests[rank].tasks().empty()) responses[rank].ParseFromString(cohort.Receive(rank));
  }
  return responses;
}

}  // namespace

void WholeTable::Show(const Weights& part, absl::FunctionRef<void(const Scorer&)> use) const {
  const TableScorer own(model, reciprocal, part, pool);
  if (cohort.alone()) return use(own);
  if (!cohort.leads()) return Serve(own, cohort);
  std::mutex mutex;
  use(ShardedScorer(model, reciprocal, part, cohort.PartitionOf(entities),
                    [&](std::span<wire::AskRequest> requests) {
                      const std::lock_guard lock(mutex);
                      return AskAll(own, cohort, requests);
                    }));
  for (int rank = 1; rank < cohort.part().count; ++rank) cohort.Send(rank, "");
}

}  // namespace kgserve
