#ifndef KGSERVE_TRAINER_ENTITY_TABLE_H_
#define KGSERVE_TRAINER_ENTITY_TABLE_H_

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trainer/cohort.h"
#include "trainer/trained_table.h"

namespace kgserve {

// The entities in training, by id. Each rank of a cohort owns a part of them, with its optimiser's
// state. For a step it borrows the other rows that its examples name, and repays their gradients.
class EntityTable {
 public:
  // `weights` is this rank's part. `options.guests` bounds what a step borrows.
  EntityTable(Matrix& weights, int entities, Cohort& cohort, Optimizer optimizer,
              TrainedTable::Options options)
      : own_(weights, optimizer, std::move(options)),
        cohort_(cohort),
        partition_(cohort.PartitionOf(entities)) {}

  TrainedTable& own() { return own_; }
  const TrainedTable& own() const { return own_; }
  int cols() const { return own_.cols(); }

  // Every rank calls these, at the start of a step and once its gradients are whole.
  void Borrow(std::span<const int> entities);
  void Repay();

  int ranks() const { return partition_.parts(); }
  bool Owns(int entity) const {
    return cohort_.alone() || partition_.Owner(entity) == cohort_.part().index;
  }

  // As TrainedTable's, for the entities that are owned or borrowed. Only an owner updates.
  ConstRow operator[](int entity) const {
    const int place = Place(entity);
    return place < own_.rows() ? own_[place] : borrowed_[place - own_.rows()];
  }
  Row Gradient(int lane, int entity) { return own_.Gradient(lane, Place(entity)); }
  void Penalize(int lane, int entity, float times) { own_.Penalize(lane, Place(entity), times); }
  double Update(int entity, Row gradient) { return own_.Update(Place(entity), gradient); }

 private:
  int Place(int entity) const {
    if (cohort_.alone()) return entity;
    return Owns(entity) ? partition_.Place(entity) : own_.rows() + guests_.at(entity);
  }

  TrainedTable own_;
  Cohort& cohort_;
  const Partition partition_;

  // Of the current step, in order of the other rank.
  absl::flat_hash_map<int, int> guests_;  // Each one's row in `borrowed_`.
  Matrix borrowed_;
  std::vector<int> borrowed_counts_;
  std::vector<int> lent_;  // Places.
  std::vector<int> lent_counts_;
  Matrix outgoing_;
  Matrix incoming_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_ENTITY_TABLE_H_
