#ifndef KGSERVE_TRAINER_TRAINED_TABLE_H_
#define KGSERVE_TRAINER_TRAINED_TABLE_H_

#include <cstdint>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "trainer/settings.h"

namespace kgserve {

// A table of weights, with its optimiser's state and the gradient of the current step.
//
// A step costs only as much as the rows that it touches. Each lane (a thread's share of a batch)
// sums into rows of its own, and lanes are added up in order, so there are no locks or atomics, and
// the result does not depend on timing.
class TrainedTable {
 public:
  struct Options {
    int lanes = 1;
    bool complex = false;
    float relative_rate = 1;
  };

  // `weights` and `settings` must outlive the table.
  TrainedTable(Matrix& weights, const Settings& settings, const Options& options);

  int rows() const { return weights_.rows(); }
  int cols() const { return weights_.cols(); }
  ConstRow operator[](int row) const { return weights_[row]; }

  // `step` counts from 0.
  void BeginStep(int64_t step, float learning_rate);

  // Where `lane` adds to the gradient of a row. Valid until the row is updated.
  Row Gradient(int lane, int row);
  // Counts the row's penalty `times` more. It is worked out once, when the row is updated.
  void Penalize(int lane, int row, float times);

  // Updates one row by `gradient` plus what the lanes hold, and returns its penalty. Overwrites
  // `gradient`. Threads may update different rows at once, each row at most once a step.
  double Update(int row, Row gradient);
  // Updates the touched rows that remain, and returns their penalty.
  double FinishStep(ThreadPool& pool);

 private:
  struct alignas(64) Lane {
    std::vector<int> slots;  // For each row of the table; -1 if untouched.
    std::vector<int> touched;
    std::vector<float> penalties;
    Matrix gradients;  // By slot. Only the pages in use take memory.
  };

  Matrix& weights_;
  const Settings& settings_;
  const Options options_;
  Matrix state_;
  std::vector<Lane> lanes_;
  float rate_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINED_TABLE_H_
