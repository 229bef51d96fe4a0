#ifndef KGSERVE_CORE_GRAPH_PARTITION_H_
#define KGSERVE_CORE_GRAPH_PARTITION_H_

#include <algorithm>

namespace kgserve {

// One of the processes that share a table: a shard, or a rank.
struct Part {
  int index = 0;
  int count = 1;
};

// Deals the entities out to `parts` tables, a stripe of consecutive ids to each in turn. An
// entity's place is its row in its owner's table. Places keep the order of the ids, so ties break
// the same way in a part as in the whole.
class Partition {
 public:
  // Each part is a fair sample of the whole.
  static Partition Interleaved(int entities, int parts) { return {entities, parts, 1}; }
  // Each part is a few long reads of a file.
  static Partition Striped(int entities, int parts) {
    constexpr int kStripesInAPart = 32;
    return {entities, parts, std::max(1, entities / parts / kStripesInAPart)};
  }

  int entities() const { return entities_; }
  int parts() const { return parts_; }
  int stripe() const { return stripe_; }

  int Owner(int entity) const { return entity / stripe_ % parts_; }
  int Place(int entity) const { return entity / stripe_ / parts_ * stripe_ + entity % stripe_; }
  int EntityAt(int part, int place) const {
    return (place / stripe_ * parts_ + part) * stripe_ + place % stripe_;
  }
  int Size(int part) const {
    const int round = stripe_ * parts_;
    return entities_ / round * stripe_ + std::clamp(entities_ % round - part * stripe_, 0, stripe_);
  }

 private:
  Partition(int entities, int parts, int stripe)
      : entities_(entities), parts_(parts), stripe_(stripe) {}

  int entities_;
  int parts_;
  int stripe_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_PARTITION_H_
