#include "core/models/layers.h"

#include <cmath>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"
#include "core/models/arrays.h"

namespace kgserve {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kMomentum = 0.1F;

template <typename T>
auto PairAt(std::span<T> values, int offset, size_t channels) {
  return Halves(values.subspan(offset, 2 * channels));
}

// From a value for each channel to one for each column, and back by summing. Between the two, all
// work is on whole rows, however few the channels.
RowArray Spread(const RowArray& by_channel, int columns) {
  RowArray by_column(columns);
  by_column.reshaped(by_channel.size(), Eigen::AutoSize).colwise() = by_channel.transpose();
  return by_column;
}

RowArray Fold(const RowArray& by_column, int channels) {
  return Eigen::Map<const Eigen::ArrayXXf>(by_column.data(), channels, by_column.size() / channels)
      .rowwise()
      .sum();
}

}  // namespace

void Linear::Init(Row dense, Rng& rng) const {
  const float bound = std::sqrt(6 / static_cast<float>(inputs_ + outputs_));
  for (int i = 0; i < inputs_; ++i) rng.FillSymmetric(WeightsIn(dense)[i], bound);
}

void Linear::Forward(const Pass& pass, ConstMatrixView in, MatrixView out) const {
  Multiply(in, WeightsIn(pass.dense), Transpose::kNeither, out);
  for (int i = 0; biased_ && i < out.rows; ++i) AddScaled(1, BiasIn(pass.dense), out[i]);
}

void Linear::Backward(const Pass& pass, ConstMatrixView in, ConstMatrixView d_out, Row d_dense,
                      MatrixView d_in) const {
  MultiplyAdd(in, d_out, Transpose::kFirst, WeightsIn(d_dense));
  for (int i = 0; biased_ && i < d_out.rows; ++i) AddScaled(1, d_out[i], BiasIn(d_dense));
  Multiply(d_out, WeightsIn(pass.dense), Transpose::kSecond, d_in);
}

void BatchNorm::Init(Row dense, Row statistics) const {
  PairAt(dense, weights_at_, channels_).first.setOnes();
  PairAt(statistics, statistics_at_, channels_).second.setOnes();
}

void BatchNorm::Forward(Pass& pass, ConstMatrixView in, MatrixView out) const {
  RowArray mean;
  RowArray variance;
  if (pass.statistics.empty()) {
    const float share = static_cast<float>(channels_) / static_cast<float>(in.rows * in.cols);
    RowArray sums = RowArray::Zero(in.cols);
    for (int i = 0; i < in.rows; ++i) sums += Array(in[i]);
    mean = share * Fold(sums, channels_);
    const RowArray centre = Spread(mean, in.cols);
    sums.setZero();
    for (int i = 0; i < in.rows; ++i) sums += (Array(in[i]) - centre).square();
    variance = share * Fold(sums, channels_);
  } else {
    std::tie(mean, variance) = PairAt(pass.statistics, statistics_at_, channels_);
  }
  if (!pass.new_statistics.empty()) {
    auto [running_mean, running_variance] = PairAt(pass.new_statistics, statistics_at_, channels_);
    running_mean += kMomentum * (mean - running_mean);
    running_variance += kMomentum * (variance - running_variance);
  }

  const auto [gain, shift] = PairAt(pass.dense, weights_at_, channels_);
  const RowArray scale = (variance + kEpsilon).sqrt().inverse();
  if (pass.training()) {
    // The tape gets the inputs, and after them a row of the means and one of the scales.
    Matrix& saved = pass.tape[slot_].Resize(in.rows + 2, in.cols);
    for (int i = 0; i < in.rows; ++i) Convert(in[i], saved[i]);
    Array(saved[in.rows].first(channels_)) = mean;
    Array(saved[in.rows + 1].first(channels_)) = scale;
  }
  const RowArray slope = Spread(gain * scale, in.cols);
  const RowArray intercept = Spread(shift - gain * scale * mean, in.cols);
  for (int i = 0; i < in.rows; ++i) Array(out[i]) = Array(in[i]) * slope + intercept;
}

void BatchNorm::Backward(const Pass& pass, MatrixView d, Row d_dense) const {
  const Matrix& saved = pass.tape[slot_];
  const auto mean = Array(saved[d.rows].first(channels_));
  const auto scale = Array(saved[d.rows + 1].first(channels_));
  const RowArray centre = Spread(mean, d.cols);
  RowArray sums = RowArray::Zero(d.cols);
  RowArray moments = RowArray::Zero(d.cols);
  for (int i = 0; i < d.rows; ++i) {
    sums += Array(d[i]);
    moments += Array(d[i]) * (Array(saved[i]) - centre);
  }
  const RowArray d_gain = Fold(moments, channels_) * scale;
  const RowArray d_shift = Fold(sums, channels_);
  PairAt(d_dense, weights_at_, channels_).first += d_gain;
  PairAt(d_dense, weights_at_, channels_).second += d_shift;

  // If the mean and variance were the batch's own, each input moved them too.
  const float share = pass.statistics.empty()
                          ? static_cast<float>(channels_) / static_cast<float>(d.rows * d.cols)
                          : 0;
  const RowArray slope = Spread(PairAt(pass.dense, weights_at_, channels_).first * scale, d.cols);
  const RowArray by_mean = Spread(share * d_shift, d.cols);
  const RowArray by_variance = Spread(share * d_gain * scale, d.cols);
  for (int i = 0; i < d.rows; ++i) {
    Array(d[i]) = slope * (Array(d[i]) - by_mean - by_variance * (Array(saved[i]) - centre));
  }
}

void Carry(const Run& run, ConstMatrixView in, ConstMatrixView matrix, MatrixView out) {
  Multiply(run.Of(in), matrix, run.side == Side::kTail ? Transpose::kNeither : Transpose::kSecond,
           run.Of(out));
}

void CarryBackward(const Run& run, ConstMatrixView matrix, ConstMatrixView d_out, MatrixView d_in) {
  MultiplyAdd(run.Of(d_out), matrix,
              run.side == Side::kTail ? Transpose::kSecond : Transpose::kNeither, run.Of(d_in));
}

void CarryBackwardToMatrix(const Run& run, ConstMatrixView in, ConstMatrixView d_out,
                           MatrixView d_matrix) {
  const auto [left, right] = run.side == Side::kTail ? std::pair(in, d_out) : std::pair(d_out, in);
  MultiplyAdd(run.Of(left), run.Of(right), Transpose::kFirst, d_matrix);
}

void Concatenate(const Pass& pass, int dim, MatrixView out) {
  for (const Run& run : pass.runs) {
    for (int i = run.first; i < run.end(); ++i) {
      Convert(pass.anchors[i].first(dim), out[i]);
      Convert(run.relation, out[i].subspan(dim));
    }
  }
}

void ConcatenateBackward(const Pass& pass, int dim, ConstMatrixView d_out, MatrixView d_anchors) {
  for (const Run& run : pass.runs) {
    for (int i = run.first; i < run.end(); ++i) {
      AddScaled(1, d_out[i].first(dim), d_anchors[i]);
      AddScaled(1, d_out[i].subspan(dim), run.d_relation);
    }
  }
}

void Relu(MatrixView x) {
  for (int i = 0; i < x.rows; ++i) Array(x[i]) = Array(x[i]).max(0);
}

void ReluBackward(ConstMatrixView output, MatrixView d) {
  for (int i = 0; i < d.rows; ++i) {
    const ConstRow active = output[i];
    const Row slopes = d[i];
    for (size_t j = 0; j < slopes.size(); ++j) slopes[j] = active[j] > 0 ? slopes[j] : 0;
  }
}

void DropoutLayer::Apply(const Pass& pass, MatrixView x) const {
  if (!pass.training()) return;
  for (int i = 0; i < x.rows; ++i) Dropout(rate, *pass.seed + number, i, x[i]);
}

void DropoutLayer::ApplyToChannels(const Pass& pass, int channels, MatrixView x) const {
  if (!pass.training() || rate == 0) return;
  Matrix masks(x.rows, channels);
  Array(masks.values()).setOnes();
  Apply(pass, masks.view());
  for (int i = 0; i < x.rows; ++i) {
    Eigen::Map<Eigen::ArrayXXf>(x[i].data(), channels, x.cols / channels).colwise() *=
        Array(masks[i]).transpose();
  }
}

}  // namespace kgserve
