#ifndef KGSERVE_TRAINER_WHOLE_TABLE_H_
#define KGSERVE_TRAINER_WHOLE_TABLE_H_

#include "absl/functional/function_ref.h"
#include "core/base/thread_pool.h"
#include "core/predict/scorer.h"
#include "trainer/cohort.h"

namespace kgserve {

// Lets validation, calibration and saving see a cohort's entities as one table.
struct WholeTable {
  // Every rank calls it with its own part. The first runs `use`, and the others answer its scorer
  // meanwhile, as shards answer a router.
  void Show(const Weights& part, absl::FunctionRef<void(const Scorer&)> use) const;

  const Model& model;
  bool reciprocal;
  int entities;
  Cohort& cohort;
  ThreadPool& pool;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_WHOLE_TABLE_H_
