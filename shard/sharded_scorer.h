#ifndef KGSERVE_SHARD_SHARDED_SCORER_H_
#define KGSERVE_SHARD_SHARDED_SCORER_H_

#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/partition.h"
#include "core/predict/scorer.h"
#include "kgserve/wire/shard.pb.h"

namespace kgserve {

// A scorer whose entity table is in parts, elsewhere. It fetches each anchor's row from its owner,
// has every part answer for its own entities, and merges. If a part fails, it throws Abandoned.
class ShardedScorer : public Scorer {
 public:
  // Takes a request for each part, and gives each one's Answer. A request with no tasks need not be
  // sent. Thread-safe.
  using Transport =
      std::function<absl::StatusOr<std::vector<wire::AskResponse>>(std::span<wire::AskRequest>)>;

  // `weights` needs no entities. It and the model must outlive the scorer.
  ShardedScorer(const Model& model, bool reciprocal, const Weights& weights, Partition partition,
                Transport transport)
      : Scorer(model, reciprocal, weights),
        partition_(partition),
        transport_(std::move(transport)) {}

  int entities() const override { return partition_.entities(); }
  Rows Fetch(std::span<const int> entities) const override;
  std::vector<Ranking> TopK(std::span<const TopKTask> tasks) const override;
  std::vector<Standing> Rank(std::span<const RankTask> tasks) const override;
  void Score(std::span<const ScoreTask> tasks) const override;
  std::vector<Match> Nearest(ConstRow row, const Filter& filter, int k) const override;

 private:
  using Operation = wire::AskRequest::Operation;
  using Result = wire::AskResponse::Result;
  using Merge = absl::FunctionRef<void(size_t task, int part, const Result&)>;

  // Shows `merge` each result of each part that had anything to do. `scores` is for RANK.
  void Ask(Operation operation, std::span<const TopKTask> tasks, Merge merge,
           std::span<const Match> scores = {}) const;
  std::vector<Ranking> Best(Operation operation, std::span<const TopKTask> tasks) const;
  // Shows `take` the `width` values that the owner gives for each entity in a task's `only`.
  void LookUp(Operation operation, std::span<const TopKTask> tasks, int width,
              absl::FunctionRef<void(size_t task, int entity, ConstRow)> take) const;

  const Partition partition_;
  const Transport transport_;
};

}  // namespace kgserve

#endif  // KGSERVE_SHARD_SHARDED_SCORER_H_
