#include "core/models/layers.h"

#include "core/kernels/rows.h"
#include "core/models/arrays.h"

namespace kgserve {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kMomentum = 0.1F;

template <typename T>
auto PairAt(std::span<T> values, int offset, size_t columns) {
  return Halves(values.subspan(offset, 2 * columns));
}

}  // namespace

void BatchNorm::Init(Row dense, Row statistics) const {
  PairAt(dense, weights_at, columns).first.setOnes();
  PairAt(statistics, statistics_at, columns).second.setOnes();
}

void BatchNorm::Forward(Pass& pass, ConstMatrixView in, MatrixView out) const {
  RowArray mean = RowArray::Zero(columns);
  RowArray variance = RowArray::Zero(columns);
  if (pass.training()) {
    const float share = 1 / static_cast<float>(in.rows);
    for (int i = 0; i < in.rows; ++i) mean += share * Array(in[i]);
    for (int i = 0; i < in.rows; ++i) variance += share * (Array(in[i]) - mean).square();
  } else {
    std::tie(mean, variance) = PairAt(pass.statistics, statistics_at, columns);
  }
  if (!pass.new_statistics.empty()) {
    auto [running_mean, running_variance] = PairAt(pass.new_statistics, statistics_at, columns);
    running_mean += kMomentum * (mean - running_mean);
    running_variance += kMomentum * (variance - running_variance);
  }

  // The tape gets the normalised rows, and after them the scale that normalised them.
  Matrix& saved = pass.tape[slot].Resize(in.rows + 1, columns);
  auto scale = Array(saved[in.rows]);
  scale = (variance + kEpsilon).sqrt().inverse();
  const auto [gain, shift] = PairAt(pass.dense, weights_at, columns);
  for (int i = 0; i < in.rows; ++i) {
    Array(saved[i]) = (Array(in[i]) - mean) * scale;
    Array(out[i]) = Array(saved[i]) * gain + shift;
  }
}

void BatchNorm::Backward(const Pass& pass, MatrixView d, Row d_dense) const {
  const Matrix& saved = pass.tape[slot];
  RowArray d_gain = RowArray::Zero(columns);
  RowArray d_shift = RowArray::Zero(columns);
  for (int i = 0; i < d.rows; ++i) {
    d_gain += Array(d[i]) * Array(saved[i]);
    d_shift += Array(d[i]);
  }
  PairAt(d_dense, weights_at, columns).first += d_gain;
  PairAt(d_dense, weights_at, columns).second += d_shift;

  // Each row also moved the batch's mean and variance.
  const RowArray scale = PairAt(pass.dense, weights_at, columns).first * Array(saved[d.rows]);
  const float share = 1 / static_cast<float>(d.rows);
  for (int i = 0; i < d.rows; ++i) {
    Array(d[i]) = scale * (Array(d[i]) - share * (d_shift + Array(saved[i]) * d_gain));
  }
}

void DropoutLayer::Draw(Pass& pass) const {
  if (Active(pass)) pass.seeds[slot] = pass.rng->Next();
}

void DropoutLayer::Apply(const Pass& pass, int example, Row x) const {
  if (Active(pass)) Dropout(rate, Rng(pass.seeds[slot]).Fork(example).Next(), x);
}

void DropoutLayer::Apply(const Pass& pass, MatrixView x) const {
  for (int i = 0; i < x.rows; ++i) Apply(pass, i, x[i]);
}

}  // namespace kgserve
