#include "trainer/holdout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kgserve {
namespace {

// Finds the facts from one entity to another.
class PairIndex {
 public:
  explicit PairIndex(std::span<const Triple> facts) : facts_(facts), order_(facts.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    // The facts are already in order of head, so each head's are sorted apart.
    for (auto first = order_.begin(), last = first; first != order_.end(); first = last) {
      while (last != order_.end() && facts[*last].head == facts[*first].head) ++last;
      std::ranges::sort(first, last, {}, [&](int64_t i) { return std::pair(facts[i].tail, i); });
    }
  }

  std::span<const int64_t> Between(int head, int tail) const {
    const auto ends = [&](int64_t i) { return std::pair(facts_[i].head, facts_[i].tail); };
    return {std::ranges::lower_bound(order_, std::pair(head, tail), {}, ends),
            std::ranges::upper_bound(order_, std::pair(head, tail), {}, ends)};
  }

 private:
  std::span<const Triple> facts_;
  std::vector<int64_t> order_;
};

// Relations p and q are inverses if nearly every p(x, y) comes with q(y, x), and the other way.
class Inverses {
 public:
  Inverses(std::span<const Triple> facts, const PairIndex& pairs, std::span<const int64_t> sizes)
      : seen_(sizes.size()) {
    // A few hundred facts of a relation, spread evenly, are enough to tell.
    std::vector<int64_t> passed(sizes.size());
    for (const auto [head, relation, tail] : facts) {
      if (passed[relation]++ % (1 + sizes[relation] / 500) != 0) continue;
      ++seen_[relation];
      for (const int64_t i : pairs.Between(tail, head)) ++mirrored_[{relation, facts[i].relation}];
    }
  }

  bool Mirror(int p, int q) const { return p == q || (Implies(p, q) && Implies(q, p)); }

 private:
  bool Implies(int p, int q) const {
    const auto found = mirrored_.find({p, q});
    return found != mirrored_.end() && 5 * found->second >= 4 * seen_[p];
  }

  std::vector<int64_t> seen_;
  absl::flat_hash_map<std::pair<int, int>, int64_t> mirrored_;
};

// How many of the kept facts name each entity and relation.
struct Uses {
  std::vector<int64_t> entities;
  std::vector<int64_t> relations;

  void Add(const Triple& fact, int count) {
    entities[fact.head] += count;
    entities[fact.tail] += count;
    relations[fact.relation] += count;
  }
  bool Cover(const Triple& fact) const {
    return entities[fact.head] > 0 && entities[fact.tail] > 0 && relations[fact.relation] > 0;
  }
};

}  // namespace

Holdout HoldOut(std::span<const Triple> facts, int entities, int relations, int64_t wanted,
                absl::FunctionRef<bool(const Triple&)> eligible, Rng rng) {
  Uses uses = {std::vector<int64_t>(entities), std::vector<int64_t>(relations)};
  for (const Triple& fact : facts) uses.Add(fact, 1);
  const PairIndex pairs(facts);
  const Inverses inverses(facts, pairs, uses.relations);

  std::vector<int64_t> order(facts.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<bool> held(facts.size());
  for (int64_t left = std::ssize(order); left > 0 && wanted > 0; --left) {
    std::swap(order[left - 1], order[rng.Below(left)]);
    if (held[order[left - 1]]) continue;

    std::vector<int64_t> family = {order[left - 1]};
    for (size_t next = 0; next < family.size(); ++next) {
      const auto [head, relation, tail] = facts[family[next]];
      for (const int64_t i : pairs.Between(tail, head)) {
        if (inverses.Mirror(relation, facts[i].relation) && std::ranges::count(family, i) == 0) {
          family.push_back(i);
        }
      }
    }
    for (const int64_t i : family) uses.Add(facts[i], -1);
    if (std::ranges::all_of(
            family, [&](int64_t i) { return uses.Cover(facts[i]) && eligible(facts[i]); })) {
      for (const int64_t i : family) held[i] = true;
      wanted -= std::ssize(family);
    } else {
      for (const int64_t i : family) uses.Add(facts[i], 1);
    }
  }

  Holdout holdout;
  for (size_t i = 0; i < facts.size(); ++i)
    (held[i] ? holdout.held : holdout.kept).push_back(facts[i]);
  return holdout;
}

}  // namespace kgserve
