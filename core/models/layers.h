// Layers for encoders that have dense weights. A layer knows where its weights are, not what.

#ifndef KGSERVE_CORE_MODELS_LAYERS_H_
#define KGSERVE_CORE_MODELS_LAYERS_H_

#include <utility>

#include "core/base/matrix.h"
#include "core/models/model.h"

namespace kgserve {

// Hands out consecutive parts of the dense weights and the statistics, in the order of the calls.
struct Allotment {
  int dense = 0;
  int statistics = 0;

  int Dense(int size) { return std::exchange(dense, dense + size); }
  int Statistics(int size) { return std::exchange(statistics, statistics + size); }
};

// out = in W + b. Its weights are W (inputs × outputs), then b if it has one.
class Linear {
 public:
  Linear(int inputs, int outputs, bool biased, Allotment& allot)
      : inputs_(inputs),
        outputs_(outputs),
        biased_(biased),
        at_(allot.Dense((inputs + (biased ? 1 : 0)) * outputs)) {}

  // Glorot's uniform.
  void Init(Row dense, Rng& rng) const;
  void Forward(const Pass& pass, ConstMatrixView in, MatrixView out) const;
  // Adds to `d_dense`, and sets `d_in`, which may be `in`.
  void Backward(const Pass& pass, ConstMatrixView in, ConstMatrixView d_out, Row d_dense,
                MatrixView d_in) const;

 private:
  template <typename T>
  View<T> WeightsIn(std::span<T> dense) const {
    return {dense.data() + at_, inputs_, outputs_, outputs_};
  }
  template <typename T>
  std::span<T> BiasIn(std::span<T> dense) const {
    return dense.subspan(at_ + inputs_ * outputs_, biased_ ? outputs_ : 0);
  }

  int inputs_;
  int outputs_;
  bool biased_;
  int at_;
};

// Normalises each channel over the batch, or by Pass::statistics if there are any. Column j belongs
// to channel j % channels. Its weights are the gains, then the shifts; its statistics are the
// means, then the variances.
class BatchNorm {
 public:
  BatchNorm(int channels, int tape_slot, Allotment& allot)
      : channels_(channels),
        slot_(tape_slot),
        weights_at_(allot.Dense(2 * channels)),
        statistics_at_(allot.Statistics(2 * channels)) {}

  void Init(Row dense, Row statistics) const;
  // `out` may be `in`.
  void Forward(Pass& pass, ConstMatrixView in, MatrixView out) const;
  // Turns the gradient of the output into that of the input, in place.
  void Backward(const Pass& pass, MatrixView d, Row d_dense) const;

 private:
  int channels_;
  int slot_;
  int weights_at_;
  int statistics_at_;
};

// A run's rows through a square matrix M, which takes a head h to h M, and a tail t to M t.
void Carry(const Run& run, ConstMatrixView in, ConstMatrixView matrix, MatrixView out);
// Add to the gradient of the rows, and to that of the matrix.
void CarryBackward(const Run& run, ConstMatrixView matrix, ConstMatrixView d_out, MatrixView d_in);
void CarryBackwardToMatrix(const Run& run, ConstMatrixView in, ConstMatrixView d_out,
                           MatrixView d_matrix);

// Each row of `out` gets the first `dim` values of its anchor, then its relation.
void Concatenate(const Pass& pass, int dim, MatrixView out);
void ConcatenateBackward(const Pass& pass, int dim, ConstMatrixView d_out, MatrixView d_anchors);

void Relu(MatrixView x);
// Zeroes the gradient wherever the layer's output was not positive.
void ReluBackward(ConstMatrixView output, MatrixView d);

// Applies to values or to their gradients, with a mask for each row. Does nothing unless training.
struct DropoutLayer {
  float rate;
  int number;  // Sets its masks apart from those of the model's other layers.

  void Apply(const Pass& pass, MatrixView x) const;
  // Drops whole channels, where column j belongs to channel j % channels.
  void ApplyToChannels(const Pass& pass, int channels, MatrixView x) const;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_LAYERS_H_
