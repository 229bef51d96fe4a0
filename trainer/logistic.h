#ifndef KGSERVE_TRAINER_LOGISTIC_H_
#define KGSERVE_TRAINER_LOGISTIC_H_

#include <vector>

#include "core/base/matrix.h"

namespace kgserve {

// A logistic regression for each relation, each shrunk toward one that all of them share. A
// relation with few examples therefore gets nearly the shared weights, and one with many gets its
// own.
class LogisticFit {
 public:
  static constexpr int kLeastOfEachLabel = 20;

  // `shrinkage` is the precision of the prior that does so, on features of unit variance.
  explicit LogisticFit(int relations, double shrinkage = 8)
      : relations_(relations), shrinkage_(shrinkage) {}

  // All examples have as many features, of which the first is 1.
  void Add(int relation, ConstRow features, bool positive, double weight = 1);

  // A row of weights for each relation, or no rows if either label is too rare to learn from.
  Matrix Solve() const;

 private:
  int relations_;
  double shrinkage_;
  std::vector<float> features_;
  std::vector<int> relation_of_;
  std::vector<double> labels_;
  std::vector<double> weights_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LOGISTIC_H_
