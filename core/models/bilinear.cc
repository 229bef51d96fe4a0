// Models that score h M t for a matrix M made from the relation. They differ in the form of M.

#include <memory>

#include "core/models/arrays.h"
#include "core/models/layers.h"
#include "core/models/row_model.h"

namespace kgserve {
namespace {

Layout EqualWidths(int width, bool complex) {
  return {.entity_width = width,
          .relation_width = width,
          .query_width = width,
          .complex_entities = complex,
          .complex_relations = complex};
}

// DistMult (Yang et al., 2015): score = Σ h r t.
class DistMult : public RowModel {
 public:
  explicit DistMult(int dim) : RowModel(EqualWidths(dim, false)) {}

 private:
  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    Array(query) = Array(anchor) * Array(run.relation);
  }

  void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query, Row d_anchor) const override {
    Array(d_anchor) += Array(d_query) * Array(run.relation);
    Array(run.d_relation) += Array(d_query) * Array(anchor);
  }
};

// ComplEx (Trouillon et al., 2016): score = Re Σ h r conj(t), which is the real dot product of h r
// with t, or of t conj(r) with h.
class ComplEx : public RowModel {
 public:
  explicit ComplEx(int dim) : RowModel(EqualWidths(2 * dim, true)) {}

 protected:
  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    AddComplexProduct(anchor, run.relation, Direction(run.side), query);
  }

  void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query, Row d_anchor) const override {
    ComplexProductBackward(anchor, run.relation, run.side, d_query, d_anchor, run.d_relation);
  }
};

// HolE (Nickel et al., 2016): score = r · (h ⋆ t), where ⋆ is circular correlation.
//
// Rows hold the spectra of those real vectors, where the score is ComplEx's, so no FFT is needed.
// A spectrum is dim / 2 complex numbers, except that its lowest and highest frequencies are real.
// Those two share the first place, and multiply separately.
class HolE : public ComplEx {
 public:
  explicit HolE(int dim) : ComplEx(dim / 2), real_pair_{0, dim / 2} {}

 private:
  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    ComplEx::EncodeRow(anchor, run, query);
    for (const int i : real_pair_) query[i] = anchor[i] * run.relation[i];
  }

  void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query, Row d_anchor) const override {
    const auto add_slopes = [&](int i) {
      return std::pair(d_anchor[i] + d_query[i] * run.relation[i],
                       run.d_relation[i] + d_query[i] * anchor[i]);
    };
    const auto [low, high] = real_pair_;
    const std::pair sums = {add_slopes(low), add_slopes(high)};
    ComplEx::BackwardRow(anchor, run, d_query, d_anchor);
    std::tie(d_anchor[low], run.d_relation[low]) = sums.first;
    std::tie(d_anchor[high], run.d_relation[high]) = sums.second;
  }

  std::array<int, 2> real_pair_;
};

// SimplE (Kazemi and Poole, 2018): an entity is (a, b), for its roles as head and as tail, and a
// relation is (r, r'). score = ½ Σ a_h r b_t + ½ Σ a_t r' b_h.
class SimplE : public RowModel {
 public:
  explicit SimplE(int dim) : RowModel(EqualWidths(2 * dim, false)) {}

 private:
  // The halves of a relation that carry the anchor's a, and its b.
  template <typename T>
  static auto Carriers(std::span<T> relation, Side side) {
    const auto [forward, backward] = Halves(relation);
    return side == Side::kTail ? std::pair(forward, backward) : std::pair(backward, forward);
  }

  void EncodeRow(ConstRow anchor, const Run& run, Row query) const override {
    const auto [a, b] = Halves(anchor);
    const auto [with_a, with_b] = Carriers(run.relation, run.side);
    auto [for_a, for_b] = Halves(query);
    for_a = 0.5F * b * with_b;
    for_b = 0.5F * a * with_a;
  }

  void BackwardRow(ConstRow anchor, const Run& run, ConstRow d_query, Row d_anchor) const override {
    const auto [a, b] = Halves(anchor);
    const auto [with_a, with_b] = Carriers(run.relation, run.side);
    const auto [d_for_a, d_for_b] = Halves(d_query);
    auto [d_a, d_b] = Halves(d_anchor);
    auto [d_with_a, d_with_b] = Carriers(run.d_relation, run.side);
    d_a += 0.5F * d_for_b * with_a;
    d_b += 0.5F * d_for_a * with_b;
    d_with_a += 0.5F * d_for_b * a;
    d_with_b += 0.5F * d_for_a * b;
  }
};

// RESCAL (Nickel et al., 2011): the relation row is M itself.
class Rescal : public Model {
 public:
  explicit Rescal(int dim)
      : Model({.entity_width = dim, .relation_width = dim * dim, .query_width = dim}) {}

  void Encode(Pass& pass, MatrixView queries) const override {
    for (const Run& run : pass.runs)
      Carry(run, pass.anchors, Reshape(run.relation, queries.cols), queries);
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    for (const Run& run : pass.runs) {
      CarryBackward(run, Reshape(run.relation, d_queries.cols), d_queries, d.anchors);
      CarryBackwardToMatrix(run, pass.anchors, d_queries, Reshape(run.d_relation, d_queries.cols));
    }
  }
};

}  // namespace

ModelOr MakeDistMult(const ModelSpec& spec) { return std::make_unique<DistMult>(spec.dim); }
ModelOr MakeComplEx(const ModelSpec& spec) { return std::make_unique<ComplEx>(spec.dim); }
ModelOr MakeSimplE(const ModelSpec& spec) { return std::make_unique<SimplE>(spec.dim); }
ModelOr MakeRescal(const ModelSpec& spec) { return std::make_unique<Rescal>(spec.dim); }

ModelOr MakeHolE(const ModelSpec& spec) {
  if (spec.dim % 2 != 0) return absl::InvalidArgumentError("hole needs an even dim");
  return std::make_unique<HolE>(spec.dim);
}

}  // namespace kgserve
