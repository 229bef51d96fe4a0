// TuckER (Balažević et al., 2019): score = BN(BN(h) M) · t, where M = Σ r[j] W[j] mixes the slices
// of a core tensor W that all relations share.
//
// The dense weights are W (relation_dim × dim × dim), then the two batch norms'. Only tail queries
// are defined, so the model needs reciprocal relations.

#include <algorithm>
#include <memory>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"
#include "core/models/layers.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

enum Slot { kInputNorm, kOutputNorm, kInputs, kInputGradient, kRelations, kMixed };

class TuckER : public Model {
 public:
  // The core comes first, so `allot` has it already.
  TuckER(const ModelSpec& spec, Allotment allot)
      : Model({.entity_width = spec.dim,
               .relation_width = spec.relation_dim,
               .query_width = spec.dim,
               .dense_size = allot.dense + 4 * spec.dim,
               .statistics_size = 4 * spec.dim}),
        dim_(spec.dim),
        core_size_(allot.dense),
        input_norm_(dim_, kInputNorm, allot),
        output_norm_(dim_, kOutputNorm, allot),
        input_dropout_{spec.input_dropout, 0},
        hidden_dropout_{spec.hidden_dropout, 1},
        output_dropout_{spec.output_dropout, 2} {}

  void InitDense(Row dense, Row statistics, Rng& rng) const override {
    rng.FillSymmetric(dense.first(core_size_), 1);
    input_norm_.Init(dense, statistics);
    output_norm_.Init(dense, statistics);
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    const MatrixView inputs = pass.tape[kInputs].Resize(queries.rows, dim_).view();
    input_norm_.Forward(pass, pass.anchors, inputs);
    input_dropout_.Apply(pass, inputs);

    // One matrix for each run, not for each query, and all of them from a single product.
    const int runs = static_cast<int>(pass.runs.size());
    const MatrixView relations = pass.tape[kRelations].Resize(runs, layout().relation_width).view();
    const MatrixView mixed = pass.tape[kMixed].Resize(runs, dim_ * dim_).view();
    for (int i = 0; i < runs; ++i) Convert(pass.runs[i].relation, relations[i]);
    Multiply(relations, Core(pass.dense), Transpose::kNeither, mixed);
    hidden_dropout_.Apply(pass, mixed);

    for (int i = 0; i < runs; ++i) {
      const Run& run = pass.runs[i];
      Multiply(run.Of(inputs), Reshape(mixed[i], dim_), Transpose::kNeither, run.Of(queries));
    }
    output_norm_.Forward(pass, queries, queries);
    output_dropout_.Apply(pass, queries);
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    output_dropout_.Apply(pass, d_queries);
    output_norm_.Backward(pass, d_queries, d.dense);

    // Each matrix is replaced by its gradient as soon as it has been used.
    const MatrixView inputs = pass.tape[kInputs].view();
    const MatrixView d_inputs = pass.tape[kInputGradient].Resize(inputs.rows, dim_).view();
    const MatrixView mixed = pass.tape[kMixed].view();
    for (int i = 0; i < mixed.rows; ++i) {
      const Run& run = pass.runs[i];
      const MatrixView matrix = Reshape(mixed[i], dim_);
      Multiply(run.Of(d_queries), matrix, Transpose::kSecond, run.Of(d_inputs));
      Multiply(run.Of(inputs), run.Of(d_queries), Transpose::kFirst, matrix);
    }
    hidden_dropout_.Apply(pass, mixed);

    const MatrixView relations = pass.tape[kRelations].view();
    MultiplyAdd(relations, mixed, Transpose::kFirst, Core(d.dense));
    Multiply(mixed, Core(pass.dense), Transpose::kSecond, relations);
    for (int i = 0; i < mixed.rows; ++i) AddScaled(1, relations[i], pass.runs[i].d_relation);

    input_dropout_.Apply(pass, d_inputs);
    input_norm_.Backward(pass, d_inputs, d.dense);
    for (int i = 0; i < d_inputs.rows; ++i) AddScaled(1, d_inputs[i], d.anchors[i]);
  }

 private:
  // A row for each slice.
  template <typename T>
  View<T> Core(std::span<T> dense) const {
    return Reshape(dense.first(core_size_), layout().relation_width);
  }

  int dim_;
  int core_size_;
  BatchNorm input_norm_;
  BatchNorm output_norm_;
  DropoutLayer input_dropout_;
  DropoutLayer hidden_dropout_;
  DropoutLayer output_dropout_;
};

}  // namespace

ModelOr MakeTuckER(const ModelSpec& spec) {
  return std::make_unique<TuckER>(spec,
                                  Allotment{.dense = spec.relation_dim * spec.dim * spec.dim});
}

}  // namespace kgserve
