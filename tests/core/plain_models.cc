#include "tests/core/plain_models.h"

#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <vector>

namespace kgserve {
namespace {

using std::numbers::pi;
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

// The L1 norm of `gap`, or the L2 norm if that is the model's distance.
template <typename Gap>
double Norm(const Inputs& in, const Gap& gap) {
  if (in.spec.distance == "l2")
    return std::sqrt(Sum(in.dim, [&](int i) { return std::norm(gap(i)); }));
  return Sum(in.dim, [&](int i) { return std::abs(gap(i)); });
}

double RotatE(const Inputs& in) {
  return -Norm(in, [&](int i) { return At(in.h, i) * std::polar(1.0, in.r[i]) - At(in.t, i); });
}

double TransE(const Inputs& in) {
  return -Norm(in, [&](int i) { return in.h[i] + in.r[i] - in.t[i]; });
}

double TorusE(const Inputs& in) {
  return -Sum(in.dim, [&](int i) {
    const double x = in.h[i] + in.r[i] - in.t[i] - std::floor(in.h[i] + in.r[i] - in.t[i]);
    const double u = std::min(x, 1 - x);
    if (in.spec.distance == "el2") return (2 - 2 * std::cos(2 * pi * u)) / 4;
    return in.spec.distance == "l2" ? 4 * u * u : 2 * u;
  });
}

double PRotatE(const Inputs& in) {
  return -std::exp(in.dense[0]) *
         Sum(in.dim, [&](int i) { return std::abs(std::sin(pi * (in.h[i] + in.r[i] - in.t[i]))); });
}

double Kg2e(const Inputs& in) {
  return -0.5 * Sum(in.dim, [&](int i) {
    const double m = in.t[i] - in.h[i] - in.r[i];
    const double v_e = in.h[in.dim + i] + in.t[in.dim + i];
    const double v_r = in.r[in.dim + i];
    if (in.spec.distance == "el")
      return m * m / (v_e + v_r) + std::log(v_e + v_r) + std::log(2 * pi);
    return v_e / v_r + m * m / v_r + std::log(v_r / v_e) - 1;
  });
}

// -‖P(h) + r - P(t)‖², where project(e, is_head, i) is component i of P(e).
template <typename Project>
double Projected(const Inputs& in, int space, const Project& project) {
  return -Sum(space, [&](int i) {
    return std::pow(project(in.h, true, i) + in.r[i] - project(in.t, false, i), 2);
  });
}

double TransH(const Inputs& in) {
  return Projected(in, in.dim, [&](const Vector& e, bool, int i) {
    return e[i] - in.r[in.dim + i] * Sum(in.dim, [&](int j) { return in.r[in.dim + j] * e[j]; });
  });
}

double TransD(const Inputs& in) {
  return Projected(in, in.dim, [&](const Vector& e, bool, int i) {
    return e[i] + in.r[in.dim + i] * Sum(in.dim, [&](int j) { return e[in.dim + j] * e[j]; });
  });
}

double TransR(const Inputs& in) {
  const int k = in.spec.relation_dim;
  return Projected(in, k, [&](const Vector& e, bool is_head, int i) {
    const int row = in.spec.name == "stranse" && is_head ? k + i : i;
    return Sum(in.dim, [&](int j) { return in.r[k + row * in.dim + j] * e[j]; });
  });
}

double Rescal(const Inputs& in) {
  return Sum(in.dim * in.dim,
             [&](int ij) { return in.h[ij / in.dim] * in.r[ij] * in.t[ij % in.dim]; });
}

double DistMult(const Inputs& in) {
  return Sum(in.dim, [&](int i) { return in.h[i] * in.r[i] * in.t[i]; });
}

double SimplE(const Inputs& in) {
  const int d = in.dim;
  return Sum(d,
             [&](int i) {
               return in.h[i] * in.r[i] * in.t[d + i] + in.t[i] * in.r[d + i] * in.h[d + i];
             }) /
         2;
}

// The real vector whose spectrum a HolE row holds, by the scaling in docs/models.md.
Vector FromSpectrum(const Vector& row) {
  const int d = static_cast<int>(row.size());
  Vector x(d);
  for (int i = 0; i < d; ++i) {
    const double waves = Sum(d / 2 - 1, [&](int k) {
      return 2 * (At(row, k + 1) * std::polar(1.0, 2 * pi * (k + 1) * i / d)).real();
    });
    x[i] = (std::cbrt(d) * (row[0] + (i % 2 == 0 ? 1 : -1) * row[d / 2]) +
            std::cbrt(d / 2.0) * waves) /
           d;
  }
  return x;
}

// By circular correlation, as the paper defines it.
double HolE(const Inputs& in) {
  const Vector h = FromSpectrum(in.h);
  const Vector r = FromSpectrum(in.r);
  const Vector t = FromSpectrum(in.t);
  return Sum(in.dim, [&](int k) {
    return r[k] * Sum(in.dim, [&](int i) { return h[i] * t[(i + k) % in.dim]; });
  });
}

Vector Joined(Vector a, const Vector& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// x W, taking W from the front of `weights`.
Vector Times(const Vector& x, int outputs, ConstRow& weights) {
  Vector y(outputs);
  for (int k = 0; k < outputs; ++k)
    y[k] = Sum(static_cast<int>(x.size()), [&](int i) { return x[i] * weights[i * outputs + k]; });
  weights = weights.subspan(x.size() * outputs);
  return y;
}

Vector Relu(Vector x) {
  for (double& value : x) value = std::max(value, 0.0);
  return x;
}

double Nam(const Inputs& in) {
  // A bias is the weight of an input that is always 1.
  const bool rmnn = in.spec.name == "nam-rmnn";
  ConstRow weights = in.dense;
  Vector z = Joined(Vector(in.h.begin(), in.h.begin() + in.dim), in.r);
  z = Relu(Times(rmnn ? z : Joined(z, {1}), 2 * in.dim, weights));
  z = Relu(Times(Joined(z, rmnn ? in.r : Vector{1}), in.dim, weights));
  return Sum(in.dim, [&](int i) { return z[i] * in.t[i]; }) +
         (rmnn ? Times(in.r, 1, weights)[0] : 0);
}

// For a dim of 18, whose image is 12 high and 3 wide.
double ConvE(const Inputs& in) {
  const ConstRow norms = in.dense.last(2 * (1 + 32 + 18));
  Vector image = Joined(Vector(in.h.begin(), in.h.end() - 1), in.r);
  for (double& pixel : image) pixel = Normalized({pixel}, norms, in.statistics)[0];
  Vector maps;
  ConstRow weights;
  for (ptrdiff_t y = 0; y < 10; ++y) {
    weights = in.dense;
    const Vector patch(image.begin() + 3 * y, image.begin() + 3 * y + 9);
    maps = Joined(maps, Relu(Normalized(Times(patch, 32, weights), norms.subspan(2),
                                        in.statistics.subspan(2))));
  }
  const Vector z =
      Relu(Normalized(Times(maps, 18, weights), norms.subspan(66), in.statistics.subspan(66)));
  return Sum(18, [&](int i) { return z[i] * in.t[i]; }) + in.t[18];
}

Vector ThroughCore(const Inputs& in, const Vector& x) {
  const int d = in.dim;
  Vector y(d);
  for (int k = 0; k < d; ++k) {
    y[k] = Sum(in.spec.relation_dim * d,
               [&](int ji) { return in.r[ji / d] * x[ji % d] * in.dense[ji * d + k]; });
  }
  return y;
}

double LinearTuckER(const Inputs& in) {
  const Vector y = ThroughCore(in, in.h);
  return Sum(in.dim, [&](int k) { return y[k] * in.t[k]; });
}

double TuckER(const Inputs& in) {
  const ConstRow norms = in.dense.last(4 * static_cast<size_t>(in.dim));
  Vector y = ThroughCore(in, Normalized(in.h, norms, in.statistics));
  y = Normalized(y, norms.last(2 * y.size()), in.statistics.last(2 * y.size()));
  return Sum(in.dim, [&](int k) { return y[k] * in.t[k]; });
}

}  // namespace

double PlainScore(const ModelFile& file, const Question& question, int answer) {
  static const std::map<std::string, double (*)(const Inputs&)> kFormulas = {
      {"complex", ComplEx},
      {"conve", ConvE},
      {"distmult", DistMult},
      {"hole", HolE},
      {"kg2e", Kg2e},
      {"nam-dnn", Nam},
      {"nam-rmnn", Nam},
      {"protate", PRotatE},
      {"rescal", Rescal},
      {"rotate", RotatE},
      {"simple", SimplE},
      {"stranse", TransR},
      {"toruse", TorusE},
      {"transd", TransD},
      {"transe", TransE},
      {"transh", TransH},
      {"transr", TransR},
      {"tucker", TuckER},
      {"tucker-linear", LinearTuckER}};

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
