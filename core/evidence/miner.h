#ifndef KGSERVE_CORE_EVIDENCE_MINER_H_
#define KGSERVE_CORE_EVIDENCE_MINER_H_

#include <cstdint>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/evidence/walker.h"

namespace kgserve {

struct MiningPlan {
  // Long paths and many rules for a sparse graph, where they are cheap and needed; few for a dense
  // one.
  static MiningPlan For(const FactIndex& facts);
  // Every rule of one step, counted on every fact.
  static MiningPlan Exhaustive();

  int longest;
  // For each conclusion: the paths that are tested, and the rules that are kept.
  size_t candidates;
  size_t rules;
  int least_support;
  size_t facts;  // Of each relation, the most to learn from.
  int64_t work;  // For each relation, to find paths; and as much for each side, to test them.
  Walker::Limits limits = {};
};

// For each relation: samples its facts, lists the paths that join each pair, tests the commonest
// from each side, and keeps the most useful. The rules are in order, and do not depend on the pool.
std::vector<PathRule> MineRules(const FactIndex& facts, const MiningPlan& plan, ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_MINER_H_
