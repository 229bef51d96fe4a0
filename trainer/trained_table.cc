#include "trainer/trained_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/kernels/rows.h"
#include "core/kernels/update.h"

namespace kgserve {
namespace {

// Rows of state for each row of weights.
int StateRows(Optimizer optimizer) {
  if (optimizer == Optimizer::kSgd) return 0;
  return optimizer == Optimizer::kAdagrad ? 1 : 2;
}

}  // namespace

TrainedTable::TrainedTable(Matrix& weights, Optimizer optimizer, Options options)
    : weights_(weights),
      optimizer_(optimizer),
      options_(std::move(options)),
      lanes_(options_.lanes) {
  state_.Resize(rows() * StateRows(optimizer), cols()).Zero();
  for (Lane& lane : lanes_) {
    lane.slots.assign(rows() + options_.guests, -1);
    lane.gradients.Resize(rows() + options_.guests, cols());
  }
}

void TrainedTable::ConstrainAll(Matrix& copy, bool spare_inherited, ThreadPool& pool) const {
  if (!options_.constrain) return;
  pool.ParallelRanges(rows(), 1024, [&](int first, int count) {
    for (int row = first; row < first + count; ++row) {
      if (!spare_inherited || !Inherited(row)) options_.constrain(copy[row]);
    }
  });
}

void TrainedTable::BeginStep(const Pace& pace) {
  pace_ = pace;
  pace_.rate *= options_.relative_rate;
  if (optimizer_ == Optimizer::kAdam) {
    const auto steps = static_cast<float>(pace.step + 1);
    pace_.rate *=
        std::sqrt(1 - std::pow(kAdamSquareDecay, steps)) / (1 - std::pow(kAdamMeanDecay, steps));
  }
}

Row TrainedTable::Gradient(int lane, int row) {
  auto& [slots, touched, penalties, gradients] = lanes_[lane];
  if (slots[row] < 0) {
    slots[row] = static_cast<int>(touched.size());
    touched.push_back(row);
    penalties.push_back(0);
    std::ranges::fill(gradients[slots[row]], 0);
  }
  return gradients[slots[row]];
}

void TrainedTable::Penalize(int lane, int row, float times) {
  Gradient(lane, row);
  lanes_[lane].penalties[lanes_[lane].slots[row]] += times;
}

float TrainedTable::Collect(int row, Row gradient) {
  float times = 0;
  for (Lane& lane : lanes_) {
    if (lane.slots[row] < 0) continue;
    const int slot = std::exchange(lane.slots[row], -1);
    if (lane.gradients[slot].data() != gradient.data())
      AddScaled(1, lane.gradients[slot], gradient);
    times += lane.penalties[slot];
  }
  return times;
}

double TrainedTable::Update(int row, Row gradient) {
  return Apply(row, gradient, Collect(row, gradient));
}

double TrainedTable::Apply(int row, Row gradient, float times) {
  const Row weights = weights_[row];
  float penalty = 0;
  if (times * options_.penalty_weight > 0) {
    penalty = AddPowerPenalty(options_.penalty_power, options_.complex,
                              times * options_.penalty_weight, weights, gradient);
  }
  // A row that is held still feeds its optimiser all the same, so that it starts gently if let go.
  const float rate = pace_.rate * (Inherited(row) ? pace_.inherited_share : 1);
  switch (optimizer_) {
    case Optimizer::kSgd:
      AddScaled(-rate, gradient, weights);
      break;
    case Optimizer::kAdagrad:
      AdagradStep(rate, gradient, state_[row], weights);
      break;
    case Optimizer::kAdam:
      AdamStep(rate, gradient, state_[2 * row], state_[2 * row + 1], weights);
      break;
  }
  if (rate > 0 && options_.constrain) options_.constrain(weights);
  return penalty;
}

double TrainedTable::FinishStep(ThreadPool& pool) {
  const int parts = std::min(options_.lanes, rows());
  std::vector<double> penalties(parts);
  pool.ParallelFor(parts, [&](int part) {
    double penalty = 0;
    for (Lane& lane : lanes_) {
      for (const int row : lane.touched) {
        if (row % parts != part || lane.slots[row] < 0) continue;
        penalty += Update(row, lane.gradients[lane.slots[row]]);
      }
    }
    penalties[part] = penalty;
  });
  for (Lane& lane : lanes_) {
    lane.touched.clear();
    lane.penalties.clear();
  }
  return std::reduce(penalties.begin(), penalties.end());
}

double TrainedTable::FinishStep(ThreadPool& pool, Cohort& cohort) {
  if (cohort.alone() || cols() == 0) return FinishStep(pool);
  std::vector<float> touches(rows());
  for (const Lane& lane : lanes_) {
    for (const int row : lane.touched) touches[row] = 1;
  }
  cohort.SumEach(touches);
  std::vector<int> touched;
  for (int row = 0; row < rows(); ++row) {
    if (touches[row] > 0) touched.push_back(row);
  }

  // Each gradient is followed by its penalty's count.
  sums_.Resize(static_cast<int>(touched.size()), cols() + 1).Zero();
  for (int i = 0; i < sums_.rows(); ++i)
    sums_[i].back() = Collect(touched[i], sums_[i].first(cols()));
  cohort.SumEach(sums_.values());
  std::vector<double> penalties(touched.size());
  pool.ParallelRanges(sums_.rows(), 16, [&](int first, int count) {
    for (int i = first; i < first + count; ++i)
      penalties[i] = Apply(touched[i], sums_[i].first(cols()), sums_[i].back());
  });
  return std::reduce(penalties.begin(), penalties.end(), FinishStep(pool));
}

}  // namespace kgserve
