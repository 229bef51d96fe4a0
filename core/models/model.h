// Every model is an encoder and a metric:
//
//   query     = Encode(anchor row, relation row, side)
//   candidate = the entity row, or its Projection for the relation
//   score     = metric(query, candidate)
//
// Training, evaluation and search see nothing else. A model takes gathered rows and adds to their
// gradients; it never indexes a table. It is immutable, and so thread-safe.

#ifndef KGSERVE_CORE_MODELS_MODEL_H_
#define KGSERVE_CORE_MODELS_MODEL_H_

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"
#include "core/base/random.h"
#include "core/graph/triple.h"
#include "core/kernels/metric.h"

namespace kgserve {

// The choices that fix a model's formula and shape.
struct ModelSpec {
  std::string name;
  int dim = 0;
  int relation_dim = 0;       // For models whose relations have a size of their own.
  bool reciprocal = false;    // (?, r, t) is asked as (t, r + R, ?), of a second row for r.
  std::string distance = {};  // For models that come with several; empty means the first.
  // Inside the encoder, while training.
  float input_dropout = 0;
  float hidden_dropout = 0;
  float output_dropout = 0;
};

// Sizes are in floats.
struct Layout {
  Metric metric = Metric::kDot;
  int entity_width = 0;
  int relation_width = 0;
  int query_width = 0;
  int entity_extras = 0;    // Values at the end of an entity row that are not part of its vector.
  int dense_size = 0;       // Trained weights that belong to no entity or relation.
  int statistics_size = 0;  // Running averages, which are observed rather than trained.
  bool complex_entities = false;  // Real parts, then imaginary parts. Penalties take moduli.
  bool complex_relations = false;
  float relation_rate = 1;  // Multiplies the learning rate of relations that are in other units.
};

// Consecutive queries that share a relation row and a side.
struct Run {
  int first = 0;
  int count = 0;
  Side side = Side::kTail;
  ConstRow relation = {};
  Row d_relation = {};  // Only when training.

  int end() const { return first + count; }
  template <typename T>
  View<T> Of(View<T> batch) const {
    return batch.Rows(first, count);
  }
};

// Adds one query to the end of `runs`, and returns the run that it is in.
inline Run& ExtendRuns(ConstRow relation, Side side, std::vector<Run>& runs) {
  if (runs.empty() || runs.back().relation.data() != relation.data() || runs.back().side != side) {
    runs.push_back(
        {.first = runs.empty() ? 0 : runs.back().end(), .side = side, .relation = relation});
  }
  ++runs.back().count;
  return runs.back();
}

// The inputs of one call to Encode, and what it leaves for Backward. One thread uses it at a time.
struct Pass {
  ConstMatrixView anchors;
  std::span<const Run> runs;  // Cover the anchors, in order.
  ConstRow dense;
  ConstRow statistics;  // If empty, batch norm uses those of the batch.

  std::optional<uint64_t> seed;  // Of the dropout masks. Set only when training.
  Row new_statistics;            // If not empty, running averages that this batch should move.

  std::array<Matrix, 12> tape;  // Intermediate results, in slots that the model names.

  bool training() const { return seed.has_value(); }
};

// Where Backward adds gradients. Those of relations go to Run::d_relation.
struct Gradients {
  MatrixView anchors;
  Row dense;
};

// A map from entity rows into the space of one relation and side, where the metric is kSquaredL2.
//
// Search needs no projected table, because -‖q - P(e)‖² = 2 Pᵀ(q)·e - ‖P(e)‖² - ‖q‖²: a dot product
// on the shared table, and a bias for each relation. If P is not linear in the entity's row, it
// must be linear in some features of the row that do not depend on the relation.
class Projection {
 public:
  virtual ~Projection() = default;

  virtual void Project(const Run& run, ConstMatrixView entities, MatrixView out) const = 0;
  // Adds to `d_entities` and run.d_relation.
  virtual void ProjectBackward(const Run& run, ConstMatrixView entities, ConstMatrixView d_out,
                               MatrixView d_entities) const = 0;
  // Empty if the features are the rows themselves.
  virtual Matrix Features(ConstMatrixView /*entities*/) const { return {}; }
  // Pᵀ: for each query q, the row whose dot product with the features of any entity e is q·P(e).
  virtual void PullBack(const Run& run, ConstMatrixView queries, MatrixView out) const = 0;
};

class Model {
 public:
  virtual ~Model() = default;

  const Layout& layout() const { return layout_; }

  virtual void Encode(Pass& pass, MatrixView queries) const = 0;
  // Follows Encode on the same pass. May overwrite `d_queries`.
  virtual void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const = 0;

  // Null if candidates are the entity rows themselves.
  virtual const Projection* projection() const { return nullptr; }

  // Rows arrive filled with small random values, and the rest with zeros.
  virtual void InitEntity(Row /*entity*/, Rng& /*rng*/) const {}
  virtual void InitRelation(Row /*relation*/, Rng& /*rng*/) const {}
  virtual void InitDense(Row /*dense*/, Row /*statistics*/, Rng& /*rng*/) const {}

  // Move a row to the nearest one that the model allows, at the start and after each update.
  virtual void ConstrainEntity(Row /*entity*/) const {}
  virtual void ConstrainRelation(Row /*relation*/) const {}

 protected:
  explicit Model(const Layout& layout) : layout_(layout) {}

 private:
  Layout layout_;
};

// INVALID_ARGUMENT, with the reason, if a spec makes no sense for its model.
using ModelOr = absl::StatusOr<std::unique_ptr<Model>>;

// Everything that training learns.
struct Weights {
  Matrix entities;
  Matrix relations;
  Matrix dense;       // One row.
  Matrix statistics;  // One row.

  bool operator==(const Weights&) const = default;
};

inline constexpr std::array kWeightParts = {&Weights::entities, &Weights::relations,
                                            &Weights::dense, &Weights::statistics};

// The relation row that answers a question, and the side to encode it with.
struct DirectedRelation {
  int row;
  Side side;

  auto operator<=>(const DirectedRelation&) const = default;
};

inline DirectedRelation Direct(const Question& question, bool reciprocal, int relation_rows) {
  if (!reciprocal || question.side == Side::kTail) return {question.relation, question.side};
  return {question.relation + relation_rows / 2, Side::kTail};
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_MODEL_H_
