#ifndef KGSERVE_CORE_EVIDENCE_WALKER_H_
#define KGSERVE_CORE_EVIDENCE_WALKER_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/graph/fact_index.h"
#include "core/graph/path.h"

namespace kgserve {

// Where paths start: an entity and its facts, which need not be in the index.
struct Origin {
  struct Fan {
    int way;
    std::span<const int> entities;  // In increasing order.
  };

  static Origin Of(int entity, const FactIndex& facts);
  std::span<const int> Along(int way) const;

  int entity;             // kUnknown if the index lacks it.
  std::vector<Fan> fans;  // In order of way.
};

// Calls visit(i) for each i below `size`, or for `most` of them that are evenly spread.
void ForSomeOf(size_t size, size_t most, const auto& visit) {
  if (size <= most) {
    for (size_t i = 0; i < size; ++i) visit(i);
  } else {
    const size_t stride = (size << 16) / std::max<size_t>(most, 1);  // In fixed point.
    for (size_t i = 0; i < most; ++i) visit(i * stride >> 16);
  }
}

// The rules of one conclusion, with their common beginnings shared.
class RuleTrie {
 public:
  struct Node {
    int way;
    int rule;  // That ends here, or kUnknown.
    int end;   // The nodes after this one and before `end` are its descendants.
  };

  RuleTrie() = default;
  // `rules` are in order, and must outlive the trie.
  explicit RuleTrie(std::span<const PathRule> rules);

  std::span<const PathRule> rules() const { return rules_; }
  std::span<const Node> nodes() const { return nodes_; }

 private:
  std::span<const PathRule> rules_;
  std::vector<Node> nodes_;
};

// Follows rules through the facts, by paths that meet no entity twice. One thread uses it at a
// time.
class Walker {
 public:
  // Where there are more, an even sample is taken, so a hub costs no more than any other entity.
  struct Limits {
    size_t ends = 384;      // Paths of one rule.
    size_t continued = 40;  // Paths that are taken a step further.
    int64_t work = 100'000;
  };
  struct Step {
    int entity;
    int before;  // Among the steps; kUnknown for the origin.
  };
  // Takes a rule's number in the trie, and the last step of each of its paths.
  using Visitor = absl::FunctionRef<void(int, std::span<const Step>)>;

  Walker(const FactIndex& facts, Limits limits) : facts_(facts), limits_(limits) {}

  // With a `target`, only the paths that end there are shown. Returns the work done, in about the
  // time that a step takes.
  int64_t Walk(const Origin& origin, const RuleTrie& trie, Visitor visit, int target = kUnknown);

  // During a visit: the entities of a path, from the origin on.
  std::vector<int> Trace(const Step& last) const;

 private:
  void Descend(int first_node, int end_node, size_t first, size_t count, Visitor visit);
  std::span<const int> FanOf(size_t step, int way);
  bool Extends(size_t step, int entity) const;

  const FactIndex& facts_;
  const Limits limits_;
  const Origin* origin_ = nullptr;
  std::span<const RuleTrie::Node> nodes_;
  int target_ = kUnknown;
  int64_t work_ = 0;
  std::vector<Step> steps_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_WALKER_H_
