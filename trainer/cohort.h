#ifndef KGSERVE_TRAINER_COHORT_H_
#define KGSERVE_TRAINER_COHORT_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"
#include "core/graph/partition.h"

namespace kgserve {

// The processes that train one model together: MPI's ranks or, as this class has it, one alone.
// All must make the same calls in the same order, but for Send and Receive. One thread at a time
// may use it. If a rank is lost, mpirun ends the rest.
class Cohort {
 public:
  // Items of one size, in order of the rank that they are for or from.
  struct Parcels {
    void* items;
    std::span<const int> counts;
  };

  static Cohort& Alone();
  // How many copies of this program Open MPI's mpirun started; 1 without it.
  static int Launched();
  // At most once in a process.
  static absl::StatusOr<std::unique_ptr<Cohort>> Join();

  explicit Cohort(Part part = {}) : part_(part) {}
  virtual ~Cohort() = default;

  Part part() const { return part_; }
  bool alone() const { return part_.count == 1; }
  bool leads() const { return part_.index == 0; }
  Partition PartitionOf(int entities) const {
    return Partition::Interleaved(entities, part_.count);
  }

  virtual void SumEach(Row /*values*/) {}
  virtual double Sum(double value) { return value; }
  virtual double Max(double value) { return value; }
  virtual void Broadcast(std::span<std::byte> /*bytes*/, int /*from*/) {}

  bool Any(bool holds) { return Max(holds ? 1 : 0) > 0; }
  std::string TextOf(int rank, std::string text);
  // On every rank, the failure of the first that has one.
  absl::Status Agree(const absl::Status& status);

  // These are for a cohort of several.
  virtual void Swap(Parcels /*sent*/, Parcels /*received*/, size_t /*item_bytes*/) {}
  virtual void Send(int /*rank*/, const std::string& /*message*/) {}
  virtual std::string Receive(int /*rank*/) { return {}; }

 private:
  const Part part_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_COHORT_H_
