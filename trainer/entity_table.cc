#include "trainer/entity_table.h"

#include <algorithm>
#include <numeric>

#include "core/kernels/rows.h"

namespace kgserve {

void EntityTable::Borrow(std::span<const int> entities) {
  const int ranks = partition_.parts();
  std::vector<std::vector<int>> wanted(ranks);
  guests_.clear();
  for (const int entity : entities) {
    if (!Owns(entity) && guests_.emplace(entity, 0).second)
      wanted[partition_.Owner(entity)].push_back(entity);
  }
  std::vector<int> places;
  borrowed_counts_.clear();
  for (const std::vector<int>& of_owner : wanted) {
    borrowed_counts_.push_back(static_cast<int>(of_owner.size()));
    for (const int entity : of_owner) {
      guests_[entity] = static_cast<int>(places.size());
      places.push_back(partition_.Place(entity));
    }
  }

  const std::vector<int> one_each(ranks, 1);
  lent_counts_.resize(ranks);
  cohort_.Swap({borrowed_counts_.data(), one_each}, {lent_counts_.data(), one_each}, sizeof(int));
  lent_.resize(std::reduce(lent_counts_.begin(), lent_counts_.end()));
  cohort_.Swap({places.data(), borrowed_counts_}, {lent_.data(), lent_counts_}, sizeof(int));

  outgoing_.Resize(static_cast<int>(lent_.size()), cols());
  for (int i = 0; i < outgoing_.rows(); ++i) Convert(own_[lent_[i]], outgoing_[i]);
  borrowed_.Resize(static_cast<int>(places.size()), cols());
  cohort_.Swap({outgoing_.values().data(), lent_counts_},
               {borrowed_.values().data(), borrowed_counts_}, sizeof(float) * cols());
}

// Each gradient is followed by how many times its row is to be penalised.
void EntityTable::Repay() {
  outgoing_.Resize(borrowed_.rows(), cols() + 1).Zero();
  for (int i = 0; i < outgoing_.rows(); ++i)
    outgoing_[i].back() = own_.Collect(own_.rows() + i, outgoing_[i].first(cols()));
  incoming_.Resize(static_cast<int>(lent_.size()), cols() + 1);
  cohort_.Swap({outgoing_.values().data(), borrowed_counts_},
               {incoming_.values().data(), lent_counts_}, sizeof(float) * (cols() + 1));
  for (int i = 0; i < incoming_.rows(); ++i) {
    AddScaled(1, incoming_[i].first(cols()), own_.Gradient(0, lent_[i]));
    own_.Penalize(0, lent_[i], incoming_[i].back());
  }
}

}  // namespace kgserve
