#include "tests/core/plain_models.h"

#include <cmath>
#include <complex>
#include <map>
#include <vector>

namespace kgserve {
namespace {

using Vector = std::vector<double>;

struct Inputs {
  const ModelSpec& spec;
  int dim;
  Vector h;
  Vector r;
  Vector t;
  ConstRow dense;
  ConstRow statistics;
};

template <typename Term>
double Sum(int n, const Term& term) {
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += term(i);
  return sum;
}

std::complex<double> At(const Vector& row, int i) { return {row[i], row[row.size() / 2 + i]}; }

// `weights` begins with gains and shifts, and `statistics` with means and variances.
Vector Normalized(Vector x, ConstRow weights, ConstRow statistics) {
  const size_t n = x.size();
  for (size_t i = 0; i < n; ++i) {
    x[i] =
        (x[i] - statistics[i]) / std::sqrt(statistics[n + i] + 1e-5) * weights[i] + weights[n + i];
  }
  return x;
}

double ComplEx(const Inputs& in) {
  return Sum(in.dim,
             [&](int i) { return (At(in.h, i) * At(in.r, i) * std::conj(At(in.t, i))).real(); });
}

double RotatE(const Inputs& in) {
  return -Sum(in.dim, [&](int i) {
    return std::abs(At(in.h, i) * std::polar(1.0, in.r[i]) - At(in.t, i));
  });
}

double TransR(const Inputs& in) {
  const int k = in.spec.relation_dim;
  return -Sum(k, [&](int i) {
    const double moved =
        Sum(in.dim, [&](int j) { return in.r[k + i * in.dim + j] * (in.h[j] - in.t[j]); });
    return std::pow(moved + in.r[i], 2);
  });
}

double TuckER(const Inputs& in) {
  const int d = in.dim;
  const ConstRow norms = in.dense.last(4 * static_cast<size_t>(d));
  const Vector x = Normalized(in.h, norms, in.statistics);
  Vector y(d);
  for (int k = 0; k < d; ++k) {
    y[k] = Sum(in.spec.relation_dim * d,
               [&](int ji) { return in.r[ji / d] * x[ji % d] * in.dense[ji * d + k]; });
  }
  y = Normalized(y, norms.last(2 * y.size()), in.statistics.last(2 * y.size()));
  return Sum(d, [&](int k) { return y[k] * in.t[k]; });
}

}  // namespace

double PlainScore(const ModelFile& file, const Question& question, int answer) {
  static const std::map<std::string, double (*)(const Inputs&)> kFormulas = {
      {"complex", ComplEx}, {"rotate", RotatE}, {"transr", TransR}, {"tucker", TuckER}};

  Triple triple = {question.anchor, question.relation, answer};
  if (question.side == Side::kHead && file.spec.reciprocal)
    triple.relation += file.labels.relations.size();
  if (question.side == Side::kHead && !file.spec.reciprocal) std::swap(triple.head, triple.tail);
  const Weights& weights = file.weights;
  const auto widen = [](ConstRow row) { return Vector(row.begin(), row.end()); };
  return kFormulas.at(file.spec.name)(
      {file.spec, file.spec.dim, widen(weights.entities[triple.head]),
       widen(weights.relations[triple.relation]), widen(weights.entities[triple.tail]),
       weights.dense[0], weights.statistics[0]});
}

}  // namespace kgserve
