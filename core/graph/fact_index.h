#ifndef KGSERVE_CORE_GRAPH_FACT_INDEX_H_
#define KGSERVE_CORE_GRAPH_FACT_INDEX_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "core/graph/triple.h"

namespace kgserve {

// A fact between a head and a tail.
struct Link {
  int relation;
  bool reversed;  // Whether it runs from the tail to the head.

  bool operator==(const Link&) const = default;
};

// A set of facts, looked up from either end. Immutable; 16 bytes a fact and 16 an entity.
class FactIndex {
 public:
  // The union of `parts`, less any triple with an unknown label.
  FactIndex(int entities, int relations, std::initializer_list<std::span<const Triple>> parts,
            ThreadPool& pool);

  int entities() const { return static_cast<int>(sides_[0].starts.size()) - 1; }
  int relations() const { return static_cast<int>(self_loops_.size()); }
  int64_t size() const { return std::ssize(sides_[0].answers); }

  // In increasing order.
  std::span<const int> Answers(const Question& question) const;
  bool Contains(const Triple& triple) const;
  // The facts that have `entity` at an end, counting a self-loop twice.
  int64_t Degree(int entity) const;
  int64_t SizeOf(int relation) const { return sizes_[relation]; }
  // Takes time as the lesser of the two degrees.
  std::vector<Link> Links(int head, int tail) const;
  // The entities that share a fact with this one, in increasing order.
  std::vector<int> Neighbours(int entity) const;
  bool HasSelfLoops(int relation) const { return self_loops_[relation]; }
  // False for a self-loop of a relation that has none.
  bool Admits(const Triple& triple) const {
    return triple.head != triple.tail || HasSelfLoops(triple.relation);
  }

  // All the facts that have an anchor at the other end, in order of relation and then answer.
  struct Edges {
    std::span<const int> relations;
    std::span<const int> answers;
  };
  Edges EdgesOf(int anchor, Side side) const {
    const std::span<const int> answers = Of(side).AnswersOf(anchor);
    return {std::span(Of(side).relations).subspan(Of(side).starts[anchor], answers.size()),
            answers};
  }

  // Call visit(question, answers) for each question of `side` that has an answer.
  using Visitor = absl::FunctionRef<void(const Question&, std::span<const int>)>;
  void ForEachQuestion(Side side, Visitor visit) const;

  void ForEachQuestionOf(int anchor, Side side, Visitor visit) const;

 private:
  // The edges of anchor a are [starts[a], starts[a + 1]), sorted by relation, then answer.
  struct Adjacency {
    std::vector<int64_t> starts;
    Buffer<int> relations;
    Buffer<int> answers;

    std::span<const int> AnswersOf(int anchor) const {
      return std::span(answers).subspan(starts[anchor], starts[anchor + 1] - starts[anchor]);
    }
  };

  static Adjacency Gather(int entities, std::initializer_list<std::span<const Triple>> parts,
                          Side side);
  const Adjacency& Of(Side side) const { return sides_[static_cast<int>(side)]; }

  std::array<Adjacency, 2> sides_;
  std::vector<bool> self_loops_;
  std::vector<int64_t> sizes_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_FACT_INDEX_H_
