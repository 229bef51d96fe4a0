// Layers for encoders that have dense weights.

#ifndef KGSERVE_CORE_MODELS_LAYERS_H_
#define KGSERVE_CORE_MODELS_LAYERS_H_

#include "core/base/matrix.h"
#include "core/models/model.h"

namespace kgserve {

// Normalises each column over the batch when training, and by running averages otherwise.
struct BatchNorm {
  int columns;
  int weights_at;     // Offset in the dense weights of a gain, then a shift, for each column.
  int statistics_at;  // Offset in the statistics of a mean, then a variance, for each column.
  int slot;           // On the tape.

  void Init(Row dense, Row statistics) const;
  // `out` may be `in`.
  void Forward(Pass& pass, ConstMatrixView in, MatrixView out) const;
  // Turns the gradient of the output into that of the input, in place.
  void Backward(const Pass& pass, MatrixView d, Row d_dense) const;
};

// Does nothing unless training.
struct DropoutLayer {
  float rate;
  int slot;  // Of its seed.

  // Draws the masks for one pass.
  void Draw(Pass& pass) const;
  bool Active(const Pass& pass) const { return pass.training() && rate > 0; }
  // Applies the mask of one example in place, to values or to their gradients.
  void Apply(const Pass& pass, int example, Row x) const;
  // The same, with a row for each example.
  void Apply(const Pass& pass, MatrixView x) const;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_LAYERS_H_
