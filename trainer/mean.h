#ifndef KGSERVE_TRAINER_MEAN_H_
#define KGSERVE_TRAINER_MEAN_H_

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

namespace kgserve {

struct Mean {
  double value;
  double error;  // The standard error.
};

// Of `function` over a sample. Both are 0 for an empty one.
template <typename Function = std::identity>
Mean MeanOf(std::span<const double> sample, const Function& function = {}) {
  const auto count = static_cast<double>(std::max<size_t>(1, sample.size()));
  double sum = 0;
  for (const double x : sample) sum += function(x);
  double squares = 0;
  for (const double x : sample) squares += std::pow(function(x) - sum / count, 2);
  return {sum / count, std::sqrt(squares) / count};
}

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_MEAN_H_
