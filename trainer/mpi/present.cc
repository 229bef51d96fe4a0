// Cohort::Join, in a build with MPI.

#include <mpi.h>

#include <exception>
#include <numeric>
#include <vector>

#include "trainer/cohort.h"

namespace kgserve {
namespace {

int CountOf(const auto& items) { return static_cast<int>(items.size()); }

std::vector<int> OffsetsOf(std::span<const int> counts) {
  std::vector<int> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  return offsets;
}

// MPI's own handler ends the job at any error, so there are no results to check.
class MpiCohort : public Cohort {
 public:
  using Cohort::Cohort;

  // After an exception the others are not coming, and would be waited for forever.
  ~MpiCohort() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  void SumEach(Row values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), CountOf(values), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
  double Sum(double value) override { return Reduce(value, MPI_SUM); }
  double Max(double value) override { return Reduce(value, MPI_MAX); }

  void Broadcast(std::span<std::byte> bytes, int from) override {
    MPI_Bcast(bytes.data(), CountOf(bytes), MPI_BYTE, from, MPI_COMM_WORLD);
  }

  void Swap(Parcels sent, Parcels received, size_t item_bytes) override {
    MPI_Datatype item = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(static_cast<int>(item_bytes), MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Alltoallv(sent.items, sent.counts.data(), OffsetsOf(sent.counts).data(), item,
                  received.items, received.counts.data(), OffsetsOf(received.counts).data(), item,
                  MPI_COMM_WORLD);
    MPI_Type_free(&item);
  }

  void Send(int rank, const std::string& message) override {
    MPI_Send(message.data(), CountOf(message), MPI_BYTE, rank, 0, MPI_COMM_WORLD);
  }

  std::string Receive(int rank) override {
    MPI_Status status;
    MPI_Probe(rank, 0, MPI_COMM_WORLD, &status);
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    std::string message(size, '\0');
    MPI_Recv(message.data(), size, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return message;
  }

 private:
  static double Reduce(double value, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
    return value;
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Cohort>> Cohort::Join() {
  if (Launched() == 1) return std::make_unique<Cohort>();
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  Part part;
  MPI_Comm_rank(MPI_COMM_WORLD, &part.index);
  MPI_Comm_size(MPI_COMM_WORLD, &part.count);
  auto cohort = std::make_unique<MpiCohort>(part);
  if (part.count != Launched())
    return absl::FailedPreconditionError(
        "this mpirun is not of the MPI that kgtrain was built with");
  if (threading < MPI_THREAD_SERIALIZED)
    return absl::FailedPreconditionError("this MPI was built without support for threads");
  return cohort;
}

}  // namespace kgserve
