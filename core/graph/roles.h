#ifndef KGSERVE_CORE_GRAPH_ROLES_H_
#define KGSERVE_CORE_GRAPH_ROLES_H_

#include <span>
#include <vector>

#include "core/graph/fact_index.h"

namespace kgserve {

// Who stands at each end of each relation. Where a graph has no types, these roles show them.
// Immutable.
class Roles {
 public:
  struct Prospect {
    int entity;
    // The share of the entities in some other role of this one's that are heads of the relation:
    // the highest such share, or 0 if none is worth counting.
    float affinity;
  };

  explicit Roles(const FactIndex& facts);

  // The entities on that side of the relation's facts, in increasing order.
  std::span<const int> Players(int relation, Side side) const {
    return players_[Role(relation, side)];
  }

  // The relation's heads, and the entities that are like them, in increasing order.
  std::vector<Prospect> Prospects(int relation) const;

 private:
  struct Kin {
    int role;
    float affinity;
  };

  static int Role(int relation, Side side) { return 2 * relation + static_cast<int>(side); }

  int entities_;
  std::vector<std::vector<int>> players_;  // By role.
  std::vector<std::vector<Kin>> kin_;      // By relation.
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_ROLES_H_
