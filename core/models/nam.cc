// Neural association models (Liu et al., 2016): a two-layer ReLU network maps z₀ = (h, r) to z₂.
//
//   DNN    z = ReLU(z' W + b)      score = z₂ · t
//   RMNN   z = ReLU((z', r) W)     score = z₂ · t + u · r, so the relation modulates every layer
//
// The dense weights are the first layer's, the second's, then RMNN's u. Its entity rows end with a
// constant 1, and its queries with u · r.

#include <memory>

#include "core/kernels/rows.h"
#include "core/models/layers.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

struct Layers {
  Layers(const ModelSpec& spec, bool modulated)
      : hidden_width(2 * spec.dim),
        modulation_width(modulated ? spec.relation_dim : 0),
        first(spec.dim + spec.relation_dim, hidden_width, !modulated, size),
        second(hidden_width + modulation_width, spec.dim, !modulated, size),
        offset_at(size.Dense(modulation_width)) {}

  int hidden_width;
  int modulation_width;
  Allotment size;
  Linear first;
  Linear second;
  int offset_at;
};

class Nam : public Model {
 public:
  Nam(const ModelSpec& spec, bool modulated, const Layers& layers)
      : Model({.entity_width = spec.dim + (modulated ? 1 : 0),
               .relation_width = spec.relation_dim,
               .query_width = spec.dim + (modulated ? 1 : 0),
               .entity_extras = modulated ? 1 : 0,
               .dense_size = layers.size.dense}),
        dim_(spec.dim),
        modulated_(modulated),
        layers_(layers),
        input_dropout_{spec.input_dropout, 0},
        hidden_dropout_{spec.hidden_dropout, 1},
        output_dropout_{spec.output_dropout, 2} {}

  void InitDense(Row dense, Row /*statistics*/, Rng& rng) const override {
    layers_.first.Init(dense, rng);
    layers_.second.Init(dense, rng);
  }

  void ConstrainEntity(Row entity) const override {
    if (modulated_) entity.back() = 1;
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    const int rows = queries.rows;
    const MatrixView inputs =
        pass.tape[kInputs].Resize(rows, dim_ + layout().relation_width).view();
    Concatenate(pass, dim_, inputs);
    input_dropout_.Apply(pass, inputs.Cols(0, dim_));

    // The second layer's input: the hidden units, then the relation if it modulates.
    const MatrixView middle =
        pass.tape[kMiddle].Resize(rows, layers_.hidden_width + layers_.modulation_width).view();
    const MatrixView hidden = middle.Cols(0, layers_.hidden_width);
    layers_.first.Forward(pass, inputs, hidden);
    Relu(hidden);
    hidden_dropout_.Apply(pass, hidden);
    for (int i = 0; i < rows; ++i) Convert(Modulation(inputs[i]), Modulation(middle[i]));

    const MatrixView outputs = pass.tape[kOutputs].Resize(rows, dim_).view();
    layers_.second.Forward(pass, middle, outputs);
    Relu(outputs);
    output_dropout_.Apply(pass, outputs);
    for (int i = 0; i < rows; ++i) {
      Convert(outputs[i], queries[i]);
      if (modulated_) queries[i].back() = Dot(Offset(pass.dense), Modulation(inputs[i]));
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    const MatrixView d_outputs = d_queries.Cols(0, dim_);
    output_dropout_.Apply(pass, d_outputs);
    ReluBackward(pass.tape[kOutputs].view(), d_outputs);

    const MatrixView middle = pass.tape[kMiddle].view();
    const MatrixView d_middle = pass.tape[kMiddleGradient].Resize(middle.rows, middle.cols).view();
    layers_.second.Backward(pass, middle, d_outputs, d.dense, d_middle);
    const MatrixView d_hidden = d_middle.Cols(0, layers_.hidden_width);
    hidden_dropout_.Apply(pass, d_hidden);
    ReluBackward(middle.Cols(0, layers_.hidden_width), d_hidden);

    // The inputs make way for their gradients.
    const MatrixView inputs = pass.tape[kInputs].view();
    layers_.first.Backward(pass, inputs, d_hidden, d.dense, inputs);
    input_dropout_.Apply(pass, inputs.Cols(0, dim_));
    for (int i = 0; modulated_ && i < inputs.rows; ++i) {
      AddScaled(1, Modulation(d_middle[i]), Modulation(inputs[i]));
      AddScaled(d_queries[i].back(), Offset(pass.dense), Modulation(inputs[i]));
      AddScaled(d_queries[i].back(), Modulation(middle[i]), Offset(d.dense));
    }
    ConcatenateBackward(pass, dim_, inputs, d.anchors);
  }

 private:
  enum Slot { kInputs, kMiddle, kMiddleGradient, kOutputs };

  Row Modulation(Row layer_input) const { return layer_input.last(layers_.modulation_width); }
  template <typename T>
  std::span<T> Offset(std::span<T> dense) const {
    return dense.subspan(layers_.offset_at);
  }

  int dim_;
  bool modulated_;
  Layers layers_;
  DropoutLayer input_dropout_;
  DropoutLayer hidden_dropout_;
  DropoutLayer output_dropout_;
};

}  // namespace

ModelOr MakeNamDnn(const ModelSpec& spec) {
  return std::make_unique<Nam>(spec, false, Layers(spec, false));
}
ModelOr MakeNamRmnn(const ModelSpec& spec) {
  return std::make_unique<Nam>(spec, true, Layers(spec, true));
}

}  // namespace kgserve
