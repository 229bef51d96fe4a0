// TuckER (Balažević et al., 2019): score = h M t, where M = Σ r[j] W[j] mixes the slices of a core
// tensor W that all relations share.
//
// The linear form is just that, and its dense weights are W (relation_dim × dim × dim). The paper's
// form is BN(BN(h) M) · t, and the two batch norms' weights follow W. It has only tail queries, so
// it needs reciprocal relations.

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"
#include "core/models/layers.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

enum Slot { kInputNorm, kOutputNorm, kInputs, kInputGradient, kRelations, kMixed };

// The layer that takes each row through its relation's M. Its weights are the first dense ones.
class Core {
 public:
  explicit Core(const ModelSpec& spec)
      : dim_(spec.dim), slices_(spec.relation_dim), dropout_{spec.hidden_dropout, 1} {}

  int size() const { return slices_ * dim_ * dim_; }

  void Forward(Pass& pass, ConstMatrixView in, MatrixView out) const {
    // One matrix for each run, not for each query, and all of them from a single product.
    const int runs = static_cast<int>(pass.runs.size());
    const MatrixView relations = pass.tape[kRelations].Resize(runs, slices_).view();
    const MatrixView mixed = pass.tape[kMixed].Resize(runs, dim_ * dim_).view();
    for (int i = 0; i < runs; ++i) Convert(pass.runs[i].relation, relations[i]);
    Multiply(relations, SlicesIn(pass.dense), Transpose::kNeither, mixed);
    dropout_.Apply(pass, mixed);

    for (int i = 0; i < runs; ++i) Carry(pass.runs[i], in, Reshape(mixed[i], dim_), out);
  }

  // Adds to `d_dense`, `d_in` and the gradients of the runs.
  void Backward(Pass& pass, ConstMatrixView in, ConstMatrixView d_out, Row d_dense,
                MatrixView d_in) const {
    // Each matrix is replaced by its gradient as soon as it has been used.
    const MatrixView mixed = pass.tape[kMixed].view();
    for (int i = 0; i < mixed.rows; ++i) {
      const MatrixView matrix = Reshape(mixed[i], dim_);
      CarryBackward(pass.runs[i], matrix, d_out, d_in);
      std::ranges::fill(mixed[i], 0);
      CarryBackwardToMatrix(pass.runs[i], in, d_out, matrix);
    }
    dropout_.Apply(pass, mixed);

    const MatrixView relations = pass.tape[kRelations].view();
    MultiplyAdd(relations, mixed, Transpose::kFirst, SlicesIn(d_dense));
    Multiply(mixed, SlicesIn(pass.dense), Transpose::kSecond, relations);
    for (int i = 0; i < mixed.rows; ++i) AddScaled(1, relations[i], pass.runs[i].d_relation);
  }

 private:
  // A row for each slice.
  template <typename T>
  View<T> SlicesIn(std::span<T> dense) const {
    return Reshape(dense.first(size()), slices_);
  }

  int dim_;
  int slices_;
  DropoutLayer dropout_;
};

Layout LayoutOf(const ModelSpec& spec, int norm_size) {
  return {.entity_width = spec.dim,
          .relation_width = spec.relation_dim,
          .query_width = spec.dim,
          .dense_size = Core(spec).size() + norm_size,
          .statistics_size = norm_size};
}

class LinearTuckER : public Model {
 public:
  explicit LinearTuckER(const ModelSpec& spec) : Model(LayoutOf(spec, 0)), core_(spec) {}

  // The values of M then have the variance of those of r.
  void InitDense(Row dense, Row /*statistics*/, Rng& rng) const override {
    rng.FillSymmetric(dense, std::sqrt(3 / static_cast<float>(layout().relation_width)));
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    core_.Forward(pass, pass.anchors, queries);
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    core_.Backward(pass, pass.anchors, d_queries, d.dense, d.anchors);
  }

 private:
  Core core_;
};

class TuckER : public Model {
 public:
  // The core comes first, so `allot` has it already.
  TuckER(const ModelSpec& spec, Allotment allot)
      : Model(LayoutOf(spec, 4 * spec.dim)),
        core_(spec),
        input_norm_(spec.dim, kInputNorm, allot),
        output_norm_(spec.dim, kOutputNorm, allot),
        input_dropout_{spec.input_dropout, 0},
        output_dropout_{spec.output_dropout, 2} {}

  void InitDense(Row dense, Row statistics, Rng& rng) const override {
    rng.FillSymmetric(dense.first(core_.size()), 1);
    input_norm_.Init(dense, statistics);
    output_norm_.Init(dense, statistics);
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    const MatrixView inputs = pass.tape[kInputs].Resize(queries.rows, queries.cols).view();
    input_norm_.Forward(pass, pass.anchors, inputs);
    input_dropout_.Apply(pass, inputs);
    core_.Forward(pass, inputs, queries);
    output_norm_.Forward(pass, queries, queries);
    output_dropout_.Apply(pass, queries);
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    output_dropout_.Apply(pass, d_queries);
    output_norm_.Backward(pass, d_queries, d.dense);
    const MatrixView d_inputs =
        pass.tape[kInputGradient].Resize(d_queries.rows, d_queries.cols).Zero().view();
    core_.Backward(pass, pass.tape[kInputs].view(), d_queries, d.dense, d_inputs);
    input_dropout_.Apply(pass, d_inputs);
    input_norm_.Backward(pass, d_inputs, d.dense);
    for (int i = 0; i < d_inputs.rows; ++i) AddScaled(1, d_inputs[i], d.anchors[i]);
  }

 private:
  Core core_;
  BatchNorm input_norm_;
  BatchNorm output_norm_;
  DropoutLayer input_dropout_;
  DropoutLayer output_dropout_;
};

}  // namespace

ModelOr MakeLinearTuckER(const ModelSpec& spec) { return std::make_unique<LinearTuckER>(spec); }

ModelOr MakeTuckER(const ModelSpec& spec) {
  return std::make_unique<TuckER>(spec, Allotment{.dense = Core(spec).size()});
}

}  // namespace kgserve
