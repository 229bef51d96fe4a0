#ifndef KGSERVE_TRAINER_TRAINED_TABLE_H_
#define KGSERVE_TRAINER_TRAINED_TABLE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "trainer/cohort.h"
#include "trainer/settings.h"

namespace kgserve {

struct Pace {
  int64_t step = 0;  // From 0.
  float rate = 0;
  float inherited_share = 1;  // Of the rate, for inherited rows. At 0 they do not change at all.
};

// A table of weights, with its optimiser's state and the gradient of the current step.
//
// A step costs only as much as the rows that it touches. Each lane (a thread's share of a batch)
// sums into rows of its own, and lanes are added up in order, so there are no locks or atomics, and
// the result does not depend on timing.
class TrainedTable {
 public:
  struct Options {
    int lanes = 1;
    float relative_rate = 1;
    int penalty_power = 2;
    float penalty_weight = 0;
    bool complex = false;  // Whether the penalty takes moduli.
    std::function<void(Row)> constrain = {};
    int guests = 0;  // Rows after the last, which have gradients here but no weights.
  };

  // `weights` must outlive the table.
  TrainedTable(Matrix& weights, Optimizer optimizer, Options options);

  int rows() const { return weights_.rows(); }
  int cols() const { return weights_.cols(); }
  ConstMatrixView view() const { return weights_.view(); }
  ConstRow operator[](int row) const { return weights_[row]; }

  Matrix& optimizer_state() { return state_; }

  // Marks the rows that come from an earlier model, which move at their own rate.
  void Inherit(std::vector<bool> rows) { inherited_ = std::move(rows); }
  // Constrains each row of `copy`, a table of this shape.
  void ConstrainAll(Matrix& copy, bool spare_inherited, ThreadPool& pool) const;

  void BeginStep(const Pace& pace);

  // Where `lane` adds to the gradient of a row. Valid until the row is updated.
  Row Gradient(int lane, int row);
  // Counts the row's penalty `times` more. It is worked out once, when the row is updated.
  void Penalize(int lane, int row, float times);

  // Adds what the lanes hold for a row to `gradient`, and forgets it. Returns the penalty's count.
  float Collect(int row, Row gradient);
  // Updates one row by `gradient` plus what the lanes hold, and returns its penalty. Overwrites
  // `gradient`. Threads may update different rows at once, each row at most once a step.
  double Update(int row, Row gradient);
  // Updates the touched rows that remain, and returns their penalty.
  double FinishStep(ThreadPool& pool);
  // The same for a table that each rank has a copy of, by the sum of all their gradients.
  double FinishStep(ThreadPool& pool, Cohort& cohort);

 private:
  double Apply(int row, Row gradient, float times);
  bool Inherited(int row) const { return !inherited_.empty() && inherited_[row]; }

  struct alignas(64) Lane {
    std::vector<int> slots;  // For each row of the table; -1 if untouched.
    std::vector<int> touched;
    std::vector<float> penalties;
    Matrix gradients;  // By slot. Only the pages in use take memory.
  };

  Matrix& weights_;
  const Optimizer optimizer_;
  const Options options_;
  Matrix state_;
  std::vector<Lane> lanes_;
  Matrix sums_;  // Over a cohort.
  std::vector<bool> inherited_;
  Pace pace_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINED_TABLE_H_
