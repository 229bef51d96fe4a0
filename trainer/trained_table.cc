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

TrainedTable::TrainedTable(Matrix& weights, const Settings& settings, const Options& options)
    : weights_(weights), settings_(settings), options_(options), lanes_(options.lanes) {
  state_.Resize(rows() * StateRows(settings.optimizer), cols()).Zero();
  for (Lane& lane : lanes_) {
    lane.slots.assign(rows(), -1);
    lane.gradients.Resize(rows(), cols());
  }
}

void TrainedTable::BeginStep(int64_t step, float learning_rate) {
  rate_ = learning_rate * options_.relative_rate;
  if (settings_.optimizer == Optimizer::kAdam) {
    const auto steps = static_cast<float>(step + 1);
    rate_ *=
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

double TrainedTable::Update(int row, Row gradient) {
  float times = 0;
  for (Lane& lane : lanes_) {
    if (lane.slots[row] < 0) continue;
    const int slot = std::exchange(lane.slots[row], -1);
    if (lane.gradients[slot].data() != gradient.data())
      AddScaled(1, lane.gradients[slot], gradient);
    times += lane.penalties[slot];
  }

  const Row weights = weights_[row];
  float penalty = 0;
  if (times > 0 && settings_.penalty != Penalty::kNone) {
    const bool n3 = settings_.penalty == Penalty::kN3;
    penalty = AddPowerPenalty(n3 ? 3 : 2, n3 && options_.complex, times * settings_.penalty_weight,
                              weights, gradient);
  }
  switch (settings_.optimizer) {
    case Optimizer::kSgd:
      AddScaled(-rate_, gradient, weights);
      break;
    case Optimizer::kAdagrad:
      AdagradStep(rate_, gradient, state_[row], weights);
      break;
    case Optimizer::kAdam:
      AdamStep(rate_, gradient, state_[2 * row], state_[2 * row + 1], weights);
      break;
  }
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

}  // namespace kgserve
