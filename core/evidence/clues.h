#ifndef KGSERVE_CORE_EVIDENCE_CLUES_H_
#define KGSERVE_CORE_EVIDENCE_CLUES_H_

#include <vector>

#include "core/base/matrix.h"
#include "core/evidence/rule_book.h"

namespace kgserve {

// What the known facts say about the answers to one question. Every loop has a cap, so the work
// does not depend on the size of the graph or of its hubs. A thread has one at a time.
class Clues {
 public:
  // The arguments must outlive it.
  Clues(const RuleBook& book, const Origin& origin, int way);
  Clues(const Clues&) = delete;
  ~Clues();

  // The entities that the rules point to most strongly, among those that are `wanted`.
  std::vector<int> Suggest(size_t most, absl::FunctionRef<bool(int)> wanted) const;

  // Fills in the features that come from the graph, other than gaps.
  void Describe(int entity, Row features) const;

 private:
  struct Tally;
  struct Memory;

  Tally& TallyOf(int entity);
  void FollowRules(const RuleTrie& trie);
  void AskPeers();
  void AskPeersOf(std::span<const int> peers);
  void CollectTraits();
  void MarkNeighbours();
  void Spread();

  const FactIndex& facts_;
  const Origin& origin_;
  const int way_;
  Memory& memory_;
  int64_t degree_ = 0;
  int vote_ = 0;  // The number of the rule, or the group of peers, that is being counted.
  int peer_groups_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_CLUES_H_
